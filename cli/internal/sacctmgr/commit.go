package sacctmgr

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/pkg/api"
)

const secondsToDecide = 30

// A change is the edits of one command, and their description.
type change struct {
	edits []api.AccountEdit
	text  strings.Builder
	// unconditional marks a modify that reaches everything of its kind.
	unconditional bool
	// locate, if set, says where in a file a refusal lies.
	locate func(error) error
}

func (c *change) sayf(format string, args ...any) { fmt.Fprintf(&c.text, format+"\n", args...) }

// sayList writes a heading and its items, if there are any.
func (c *change) sayList(heading string, items []string) {
	if len(items) > 0 {
		c.sayf(" %s\n  %s", heading, strings.Join(items, "\n  "))
	}
}

func (c *change) saySettings(heading string, width int, settings []api.Setting) {
	c.sayList(heading, settingLines(width, settings))
}

func settingLines(width int, settings []api.Setting) (lines []string) {
	for _, s := range slices.SortedStableFunc(slices.Values(settings), func(a, b api.Setting) int { return cmp.Compare(a.Key, b.Key) }) {
		lines = append(lines, fmt.Sprintf("%-*s = %s", width, s.Key, s.Value))
	}
	return lines
}

// describe names an association in a list, with the account in a column of the given width.
func (m *manager) describe(k api.AssociationKey, width int) string {
	text := fmt.Sprintf("C = %-10s A = %-*s", m.cluster.Name, width, k.Account)
	if k.User != "" {
		text += fmt.Sprintf(" U = %-9s", k.User)
	}
	if k.Partition != "" {
		text += " P = " + k.Partition
	}
	return text
}

// commit sends a change. Without -i it is described first, so that the user can
// decide; with it, afterwards, so that only what happened is described.
func (m *manager) commit(ctx context.Context, c *change) error {
	if !m.immediate {
		if c.unconditional {
			m.env.Stdout.WriteString("You didn't set any conditions with 'WHERE'.\n")
		}
		m.env.Stdout.WriteString(c.text.String())
		if agreed, err := m.ask(ctx); err != nil || !agreed {
			m.env.Stdout.WriteString(" Changes Discarded\n")
			return err
		}
	}
	if err := m.client.EditAccounts(ctx, c.edits...); err != nil {
		if c.locate != nil {
			return c.locate(err)
		}
		if api.CodeOf(err) == api.ErrDenied { // Slurm's words do not say why.
			m.env.Errorf("%v", err)
		}
		return failf(" Error with request: %s", command.Explain(err))
	}
	if m.immediate && !m.quiet {
		m.env.Stdout.WriteString(c.text.String())
	}
	return nil
}

func (m *manager) ask(ctx context.Context) (agreed bool, err error) {
	fmt.Fprintf(m.env.Stdout, "Would you like to commit changes? (You have %d seconds to decide)\n(N/y): ", secondsToDecide)
	if err := m.env.Stdout.Flush(); err != nil {
		return false, err
	}
	answer, lines := make(chan bool, 1), m.input
	m.input = nil
	go func() {
		answer <- lines.Scan() && strings.HasPrefix(strings.ToLower(strings.TrimSpace(lines.Text())), "y")
	}()
	select {
	case agreed = <-answer:
		m.input = lines
	case <-time.After(secondsToDecide * time.Second):
		m.env.Stdout.WriteString("timeout")
	case <-ctx.Done():
		err = ctx.Err()
	}
	m.env.Stdout.WriteByte('\n')
	return agreed, err
}
