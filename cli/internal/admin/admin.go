// Package admin has the commands that manage hosts and tokens, and that recover a cluster.
package admin

import (
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/client"
)

// Commands returns them.
func Commands(env *command.Env) []*cli.Command {
	a := admin{env}
	return []*cli.Command{
		{Name: "host", Usage: "let hosts join the cluster, and remove them", Subcommands: []*cli.Command{
			{
				Name: "invite", Usage: "print a token with which one host can join", ArgsUsage: "NAME", Action: a.with(1, 1, a.invite),
				Flags: []cli.Flag{
					&cli.BoolFlag{Name: "login", Usage: "the host runs no jobs, and speaks for any ordinary user"},
					&cli.BoolFlag{Name: "admin", Usage: "root and the administrators may act as such from the host"},
					&cli.DurationFlag{Name: "valid", Value: time.Hour, Usage: "how long the token can be used"},
				},
			},
			{Name: "list", Usage: "list the hosts that have joined or been invited", Action: a.with(0, 0, a.list)},
			{
				Name: "revoke", Usage: "end a host's key, and disconnect it", ArgsUsage: "NAME",
				Action: a.with(1, 1, func(c *cli.Context, cluster *client.Client) error {
					return cluster.RevokeMember(c.Context, c.Args().First())
				}),
			},
		}},
		{Name: "token", Usage: `manage the tokens that "scontrol token" issues`, Subcommands: []*cli.Command{{
			Name: "revoke", Usage: "end every token issued so far to you, or to another user", ArgsUsage: "[USER]",
			Action: a.with(0, 1, func(c *cli.Context, cluster *client.Client) error {
				return cluster.RevokeTokens(c.Context, api.Revocation{User: c.Args().First()})
			}),
		}}},
		{
			Name: "accept-loss", Usage: "run on from a database that went back in time, giving up what it lost",
			Action: a.with(0, 0, func(c *cli.Context, cluster *client.Client) error { return cluster.AcceptLoss(c.Context) }),
		},
	}
}

type admin struct{ *command.Env }

// with makes an action that takes some arguments and a connection. Refusals
// keep the controller's own words, since no tool expects Slurm's here.
func (a admin) with(least, most int, action func(*cli.Context, *client.Client) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if c.NArg() < least || c.NArg() > most {
			return fmt.Errorf("usage: %s [options] %s", c.Command.HelpName, c.Command.ArgsUsage)
		}
		cluster, err := a.Client()
		if err == nil {
			err = action(c, cluster)
		}
		if api.CodeOf(err) == api.ErrDenied {
			return errors.New(err.Error())
		}
		return err
	}
}

func (a admin) invite(c *cli.Context, cluster *client.Client) error {
	if c.Duration("valid") < time.Second {
		return fmt.Errorf("--valid=%v is less than a second", c.Duration("valid"))
	}
	invitation := api.Invitation{Name: c.Args().First(), Role: api.RoleWorker, Admin: c.Bool("admin"), Seconds: int64(c.Duration("valid").Seconds())}
	if c.Bool("login") {
		invitation.Role = api.RoleLogin
	}
	token, err := cluster.Invite(c.Context, invitation)
	if err == nil {
		fmt.Fprintln(a.Stdout, token.Token)
	}
	return err
}

func (a admin) list(c *cli.Context, cluster *client.Client) error {
	members, err := cluster.Members(c.Context)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(a.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOST\tROLE\tADMIN\tJOINED")
	for _, m := range members {
		joined, admin := "invited", "no"
		if !m.Joined.IsZero() {
			joined = slurmtext.FormatTime(m.Joined)
		}
		if m.Admin {
			admin = "yes"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", m.Name, m.Role, admin, joined)
	}
	return table.Flush()
}
