// Package scontrol views and changes jobs, nodes, partitions and reservations.
//
// A command with several targets tries them all, reports each failure, and then
// fails. One with a bad word changes nothing.
package scontrol

import (
	"context"
	"fmt"

	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/cli/internal/converse"
	"github.com/sluice-hpc/sluice/cli/internal/getopt"
	"github.com/sluice-hpc/sluice/cli/internal/listing"
	"github.com/sluice-hpc/sluice/cli/internal/scontrol/show"
	"github.com/sluice-hpc/sluice/cli/internal/target"
)

// scontrol is one run of the command, which may carry out many commands.
type scontrol struct {
	env            *command.Env
	table          *getopt.Table[scontrol]
	view           show.Options
	clusters       string
	quiet, verbose bool
	done           bool // exit or quit was read.
}

// errReported ends a command whose failures have been printed.
func errReported() error { return &command.Exit{Status: 1} }

// failf ends a command with a line that has no prefix, as most of Slurm's scontrol's have none.
func failf(format string, args ...any) error { return command.Exitf(1, format, args...) }

// Run is the scontrol command.
func Run(ctx context.Context, env *command.Env, args []string) error {
	s := &scontrol{env: env, table: newTable(env)}
	words, err := listing.Parse(s.table, s, args)
	if err != nil {
		return err
	}
	if err := target.Cluster(ctx, env, s.clusters); err != nil {
		return err
	}
	if len(words) == 0 {
		return converse.Run(ctx, env, converse.Lines(env.Stdin), func(words []string) error {
			if err := s.execute(ctx, words); !s.done {
				return err
			}
			return converse.ErrQuit
		})
	}
	return s.execute(ctx, words)
}

func newTable(env *command.Env) *getopt.Table[scontrol] {
	table := &getopt.Table[scontrol]{
		Command:  "scontrol",
		Operands: "[COMMAND [WORD...]]",
		Summary: "View or change jobs, nodes, partitions and reservations. Without a command, read commands from standard input. " +
			"Commands and field names may be in any case, and abbreviated.",
		Options: []getopt.Option[scontrol]{
			listing.FromEnv("SCONTROL_ALL", listing.Flag('a', "all", "show hidden partitions and their jobs too",
				func(s *scontrol) { s.view.All = true })),
			listing.FromEnv("SLURM_CLUSTERS", listing.Also("cluster", listing.Value('M', "clusters", "NAME",
				"act on the named cluster, which must be this one", func(s *scontrol, name string) { s.clusters = name }))),
			listing.Flag('d', "details", "show more of each job and node", func(s *scontrol) { s.view.Details = true }),
			listing.Flag('F', "future", "show nodes in the state FUTURE too; no node is in it", func(*scontrol) {}),
			listing.Flag(0, "hide", "leave hidden partitions out, which is the default", func(s *scontrol) { s.view.All = false }),
			listing.Flag('o', "oneliner", "show each record on one line", func(s *scontrol) { s.view.OneLiner = true }),
			listing.Flag('Q', "quiet", "do not name the jobs that a command fails for", func(s *scontrol) { s.quiet, s.verbose = true, false }),
			{Long: "sibling", Refused: "there is no federation"},
			{Short: 'u', Long: "uid", Arg: getopt.Required, Refused: "a request is made as the user who runs the command"},
			listing.Flag('v', "verbose", "add the controller's cause to each error", func(s *scontrol) { s.quiet, s.verbose = false, true }),
		},
	}
	listing.AddStandard(table, env, 'h')
	for i := range table.Options {
		if table.Options[i].Long == "help" {
			table.Options[i].Set = func(s *scontrol, _ string) error {
				s.printHelp()
				return &command.Exit{}
			}
		}
	}
	return table
}

// execute carries out one command.
func (s *scontrol) execute(ctx context.Context, words []string) error {
	v, ok := find(verbs(), words[0])
	switch args := words[1:]; {
	case !ok:
		return failf("invalid keyword: %s", words[0])
	case v.refused != "":
		return fmt.Errorf("%s is not supported: %s", v.name, v.refused)
	case len(args) < v.least && (v.name == "update" || v.name == "delete" || v.name == "create"):
		return failf("too few arguments for %s keyword", words[0])
	case len(args) < v.least:
		return failf("too few arguments for keyword:%s", words[0])
	case v.most != many && len(args) > v.most:
		return failf("too many arguments for keyword:%s", words[0])
	default:
		return v.run(s, ctx, args)
	}
}
