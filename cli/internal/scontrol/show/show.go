// Package show is scontrol show: jobs, steps, nodes, partitions, reservations, licences, the configuration and host lists.
package show

import (
	"context"
	"fmt"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/cli/internal/describe"
	"github.com/sluice-hpc/sluice/pkg/client"
)

// Options are the options of scontrol that bear on show.
type Options struct{ OneLiner, Details, All bool }

// view is one use of the command.
type view struct {
	Options
	env    *command.Env
	style  *describe.Style
	client *client.Client // Set for the entities that need the controller.
}

// entity is something that can be shown. Its id is empty if none was given.
type entity struct {
	names    []string
	shortest int // The length of the shortest abbreviation.
	offline  bool
	show     func(v *view, ctx context.Context, id string) error
	refused  string // Why it cannot be shown, if it cannot.
}

// entities is in the order in which abbreviations are tried.
func entities() []entity {
	const noTopology = "the scheduler does not use topology"
	return []entity{
		{names: []string{"aliases"}, shortest: 1, show: (*view).aliases},
		{names: []string{"config"}, shortest: 1, show: (*view).config},
		{names: []string{"completing"}, shortest: 4, show: (*view).completing},
		{names: []string{"hostnames"}, shortest: 5, offline: true, show: (*view).hostNames},
		{names: []string{"hostlist"}, shortest: 5, offline: true, show: (*view).hostList},
		{names: []string{"hostlistsorted"}, shortest: 9, offline: true, show: (*view).sortedHostList},
		{names: []string{"jobs", "jobid"}, shortest: 1, show: (*view).jobs},
		{names: []string{"nodes", "nodename"}, shortest: 1, show: (*view).nodes},
		{names: []string{"partitions", "partitionname"}, shortest: 2, show: (*view).partitions},
		{names: []string{"steps", "stepid"}, shortest: 2, show: (*view).steps},
		{names: []string{"licenses", "licensename"}, shortest: 1, show: (*view).licenses},
		{names: []string{"reservations", "reservationname"}, shortest: 1, show: (*view).reservations},

		{names: []string{"burstbuffer", "bbstat", "federation"}, shortest: 1, offline: true, show: (*view).nothing},
		{names: []string{"dwstat"}, shortest: 2, offline: true, show: (*view).nothing},

		{names: []string{"assoc_mgr", "cache"}, shortest: 2, refused: "use sacctmgr show associations"},
		{names: []string{"daemons"}, shortest: 1, refused: "use scontrol ping and scontrol show nodes"},
		{names: []string{"slurmd"}, shortest: 2, refused: "use scontrol show node"},
		{names: []string{"resources"}, shortest: 4, refused: "use scontrol --details show job"},
		{names: []string{"topology", "topoconf"}, shortest: 1, refused: noTopology},
	}
}

// find returns the entity that a word names or abbreviates, and its full name.
func find(word string) (found entity, name string) {
	for _, e := range entities() {
		for _, name := range e.names {
			if len(word) >= e.shortest && strings.HasPrefix(name, strings.ToLower(word)) {
				return e, name
			}
		}
	}
	return entity{}, ""
}

// Run shows an entity. Its args are the words after "show": "ENTITY [ID]" or "ENTITY=ID".
func Run(ctx context.Context, env *command.Env, options Options, args []string) (err error) {
	if len(args) == 0 {
		return command.Exitf(1, "too few arguments for keyword:show")
	}
	word, id, joined := strings.Cut(args[0], "=")
	e, name := find(word)
	switch {
	case name == "":
		return command.Exitf(1, "invalid entity:%s for keyword:show", args[0])
	case e.refused != "":
		return fmt.Errorf("show %s is not supported: %s", name, e.refused)
	case len(args) > 2 || (joined && len(args) > 1):
		return command.Exitf(1, "too many arguments for keyword:show")
	case len(args) == 2:
		id = args[1]
	}
	v := &view{Options: options, env: env, style: describe.NewStyle()}
	if !e.offline {
		if v.client, err = env.Client(); err != nil {
			return err
		}
	}
	return e.show(v, ctx, id)
}

// loadError words a failed request as Slurm's function for it would.
func loadError(function string, err error) error {
	return command.Exitf(1, "%s error: %s", function, command.Explain(err))
}

// loadCluster lets the style name the cluster and its tracked resources.
func (v *view) loadCluster(ctx context.Context) error {
	cluster, err := v.client.Cluster(ctx)
	v.style.SetCluster(cluster)
	return err
}

// missing says on standard output, as Slurm does, that something was not found.
func (v *view) missing(kind, name string) error {
	fmt.Fprintln(v.env.Stdout, kind, name, "not found")
	return &command.Exit{Status: 1}
}

// nothing is Slurm's answer about a federation or burst buffer where there is none.
func (v *view) nothing(context.Context, string) error { return nil }
