// Package configcheck is sluice config check.
package configcheck

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/internal/slurmconf"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Run reads the configuration in the directory that is its one argument. It
// prints the notes and then a line of totals, or fails with the faults.
func Run(_ context.Context, env *command.Env, args []string) error {
	if len(args) != 1 {
		return errors.New("expected one argument, the directory that holds slurm.conf")
	}
	config, err := slurmconf.Load(args[0])
	if err != nil {
		return command.Exitf(1, "%v", err)
	}
	for _, note := range config.Shown.Notes {
		fmt.Fprintln(env.Stdout, note)
	}
	var cpus, gpus int64
	for _, node := range config.Nodes {
		cpus += int64(node.CPUs)
		gpus += api.Total(node.GRES, api.ResourceGPU).Whole()
	}
	fmt.Fprintf(env.Stdout, "%d nodes, %d partitions, %d CPUs, %d GPUs\n", len(config.Nodes), len(config.Partitions), cpus, gpus)
	return nil
}
