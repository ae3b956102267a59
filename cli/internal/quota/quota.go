// Package quota is sluice quota: what each account can count on, and what it uses, borrows and lends.
package quota

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/cli/internal/getopt"
	"github.com/sluice-hpc/sluice/cli/internal/listing"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

type settings struct{ json, noHeader, help bool }

// Run is the command.
func Run(ctx context.Context, env *command.Env, args []string) error {
	options := &getopt.Table[settings]{
		Command: "sluice quota",
		Summary: "Shows the account tree for each resource that has a quota. An account's GUARANTEE is never lent. What it leaves idle " +
			"of its DESERVED amount is LENT, and taken back when it has work. What it uses beyond that is BORROWED, up to its CAP.",
		Options: []getopt.Option[settings]{
			listing.Flag('h', "help", "print this help", func(s *settings) { s.help = true }),
			listing.Flag(0, "json", "print JSON, with memory in MiB", func(s *settings) { s.json = true }),
			listing.Flag('n', "noheader", "print no header", func(s *settings) { s.noHeader = true }),
		},
	}
	var s settings
	switch operands, err := listing.Parse(options, &s, args); {
	case err != nil:
		return err
	case s.help:
		env.Stdout.WriteString(options.Help())
		return nil
	case len(operands) > 0:
		return fmt.Errorf("quota takes no operand such as %q; see sluice quota --help", operands[0])
	}
	c, err := env.Client()
	if err != nil {
		return err
	}
	list, err := c.Quotas(ctx)
	switch {
	case err != nil:
		return err
	case s.json:
		encoder := json.NewEncoder(env.Stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(append([]api.QuotaUse{}, list...))
	case len(list) == 0 && !s.noHeader:
		env.Stdout.WriteString("No account has a quota. To give one GPUs that it lends while they are idle:\n" +
			"  sacctmgr modify account NAME set Guarantee=gres/gpu=2 Deserved=gres/gpu=4\n")
		return nil
	}
	out := tabwriter.NewWriter(env.Stdout, 0, 0, 2, ' ', 0)
	if !s.noHeader {
		fmt.Fprintln(out, "ACCOUNT\tRESOURCE\tGUARANTEE\tDESERVED\tCAP\tUSED\tBORROWED\tLENT")
	}
	for _, use := range list {
		fmt.Fprintf(out, "%s%s\t%s", strings.Repeat("  ", use.Depth), use.Account, use.Resource)
		for _, amount := range []*api.Amount{&use.Guarantee, &use.Deserved, use.Cap, &use.Used, &use.Borrowed, &use.Lent} {
			fmt.Fprint(out, "\t", cell(use.Resource, amount))
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}

func cell(resource api.ResourceName, amount *api.Amount) string {
	switch {
	case amount == nil:
		return "-"
	case resource == api.ResourceMemory:
		return slurmtext.FormatMiB(amount.Whole())
	default:
		return amount.String()
	}
}
