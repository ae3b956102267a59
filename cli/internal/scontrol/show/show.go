// Package show is scontrol show: jobs, nodes, partitions, the configuration and host lists.
package show

import (
	"context"

	"github.com/sluice-hpc/sluice/cli/internal/command"
)

// Options are the options of scontrol that bear on show.
type Options struct{ OneLiner, Details, All bool }

// Run shows an entity. Its args are the words after "show".
func Run(_ context.Context, _ *command.Env, _ Options, args []string) error {
	return command.Exitf(1, "invalid entity:%v for keyword:show", args)
}
