// Package up runs a whole cluster on this host: a controller and its node
// daemons as child processes, each restarted if it dies.
package up

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/pkg/client"
)

// Command returns "sluice up".
func Command(env *command.Env) *cli.Command {
	return &cli.Command{
		Name: "up", Usage: "start a cluster on this host", ArgsUsage: "[-- COMMAND...]",
		Description: "With a COMMAND, runs that against the cluster, stops the cluster and exits with COMMAND's status.\n" +
			"Without one, runs until it is interrupted.",
		Flags: []cli.Flag{
			&cli.PathFlag{Name: "config", Usage: "run a daemon for each node of `DIR`/slurm.conf, in place of one for this host's hardware"},
			&cli.PathFlag{Name: "state", Usage: "keep the database, spool and logs in `DIR`, in place of a temporary directory"},
			&cli.StringFlag{Name: "db", Usage: "use the PostgreSQL database at `URL` in place of the embedded one"},
			&cli.StringFlag{Name: "listen", Usage: "let other hosts connect, over TLS, at `ADDR` such as :6817"},
			&cli.BoolFlag{Name: "keep-jobs", Usage: "leave jobs running when the cluster stops, where they would be ended and requeued; needs --state"},
		},
		Action: func(c *cli.Context) error { return run(c, env) },
	}
}

func run(c *cli.Context, env *command.Env) error {
	if c.Bool("keep-jobs") && c.Path("state") == "" {
		return errors.New("--keep-jobs needs --state, or nothing would find the jobs again")
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	site, err := newSite(c, env.Stderr)
	if err != nil {
		return err
	}
	defer site.stop()
	if err := site.start(signals); err != nil {
		return err
	}
	if c.Args().Present() {
		return runCommand(site, c.Args().Slice(), signals)
	}
	site.advertise(defaultSocket())
	fmt.Fprintf(env.Stderr, "The cluster is up; Ctrl-C stops it. In another shell:\n\n  export SLUICE_ADDR=%s PATH=%s:$PATH\n  sinfo\n\n", site.socket(), site.bin)
	if site.temporary {
		fmt.Fprintln(env.Stderr, "Its jobs and history go when it stops. To keep them, give --state DIR.")
	}
	<-signals
	return nil
}

func defaultSocket() string {
	if os.Getuid() == 0 {
		return client.DefaultSocket
	}
	return client.UserSocket()
}

// runCommand runs the user's command with the cluster's own commands first on its path.
func runCommand(site *site, args []string, signals <-chan os.Signal) error {
	variables := map[string]string{"PATH": site.bin + string(filepath.ListSeparator) + os.Getenv("PATH"), "SLUICE_ADDR": site.socket()}
	if site.config != "" {
		variables["SLURM_CONF"] = filepath.Join(site.config, "slurm.conf")
	}
	for name, value := range variables {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return command.Exitf(127, "sluice: error: %v", err)
	}
	go func() {
		for sig := range signals {
			_ = cmd.Process.Signal(sig) // It may have ended.
		}
	}()
	err := cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
			return &command.Exit{Status: 128 + int(status.Signal())}
		}
		return &command.Exit{Status: exit.ExitCode()}
	}
	return err
}
