// Package sinfo lists partitions and the state of their nodes.
package sinfo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/cli/internal/describe"
	"github.com/sluice-hpc/sluice/cli/internal/format"
	"github.com/sluice-hpc/sluice/cli/internal/listing"
	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/client"
)

// narrowest is the least width of a column that is sized to fit its names.
const narrowest = 9

// Run is the sinfo command.
func Run(ctx context.Context, env *command.Env, args []string) error {
	s, err := parse(env, args)
	if err != nil {
		return err
	}
	r := &report{settings: s, env: env, style: describe.NewStyle()}
	if r.client, err = env.Client(); err != nil {
		return err
	}
	if err := r.prepare(); err != nil {
		return err
	}
	if len(s.clusters) > 0 {
		cluster, err := r.client.Cluster(ctx)
		if err != nil {
			return loadError(err)
		}
		if err := listing.CheckClusters(s.clusters, cluster.Name); err != nil {
			return err
		}
		r.style.SetCluster(cluster)
	}
	return listing.Repeat(ctx, env, s.interval, func() error { return r.print(ctx) })
}

func loadError(err error) error {
	return command.Exitf(1, "slurm_load_partitions: %s", command.Explain(err))
}

type report struct {
	*settings
	env    *command.Env
	client *client.Client
	style  *describe.Style

	fields         format.Fields[*row]
	layout         *format.Layout[*row]
	distinguishing []*format.Field[*row]
	orders         []func(a, b *row) int
}

// prepare reads the format and the order.
func (r *report) prepare() error {
	summed := countFields()
	measures := measureFields()
	r.fields = slices.Concat(partitionFields(), nodeFields(), measures, summed)
	if !r.exact {
		summed = append(summed, measures...)
	}
	r.readFormat()
	r.distinguishing = slices.DeleteFunc(r.layout.Shown(), func(shown *format.Field[*row]) bool {
		return slices.ContainsFunc(summed, func(f format.Field[*row]) bool { return f.Name == shown.Name })
	})

	byDefault := "#P,-t"
	if r.perNode {
		byDefault = "N"
	}
	keys, err := r.fields.ParseSort(cmp.Or(r.sort, byDefault))
	for _, key := range keys {
		if key.Configured && (key.Letter == 'P' || key.Letter == 'R') {
			r.orders = append(r.orders, byPosition(key.Descending))
		} else {
			r.orders = append(r.orders, r.fields.Order(key))
		}
	}
	return err
}

func byPosition(descending bool) func(a, b *row) int {
	if descending {
		return format.By(func(r *row) int { return -r.position })
	}
	return format.By(func(r *row) int { return r.position })
}

func (r *report) readFormat() {
	switch {
	case r.format == nil:
		r.layout = r.fields.Short(r.defaultFormat(narrowest, narrowest))
	case *r.format == "%all" || (r.named && strings.EqualFold(*r.format, "all")):
		var items []string
		for _, letter := range r.fields.Letters() {
			if item := "%" + string(letter); letter >= 'a' {
				items = append(items, item)
			} else {
				items = append(items, item+" ") // As Slurm has it.
			}
		}
		r.layout = r.fields.Short(strings.Join(items, "|"))
	case r.named:
		r.layout = r.fields.Long(*r.format)
		for _, name := range r.layout.Invalid {
			r.env.Errorf("Invalid job format specification: %s", name)
		}
	default:
		r.layout = r.fields.Short(*r.format)
		for _, letter := range r.layout.Invalid {
			fmt.Fprintln(r.env.Stderr, "Invalid node format specification:", letter)
		}
	}
}

func (r *report) print(ctx context.Context) error {
	list, err := r.client.Nodes(ctx)
	if err != nil {
		return loadError(err)
	}
	if r.verbose {
		fmt.Fprintf(r.env.Stderr, "sinfo: the controller sent %d nodes and %d partitions\n", len(list.Nodes), len(list.Partitions))
	}
	partitions := list.Partitions
	if r.partitions != nil {
		partitions = slices.DeleteFunc(partitions, func(p api.Partition) bool { return !slices.Contains(r.partitions, p.Name) })
	} else if !r.all {
		if partitions, err = describe.Visible(ctx, r.client, partitions); err != nil {
			return loadError(err)
		}
	}
	r.style.Now = time.Now()
	out := r.env.Stdout
	if !r.noHeader && (r.long || r.verbose || r.interval > 0) {
		fmt.Fprintln(out, listing.Date(r.style.Now))
	}
	if !r.noHeader && len(r.clusters) > 0 {
		fmt.Fprintln(out, "CLUSTER:", r.style.Cluster)
	}
	if r.reservations {
		return r.printReservations(ctx)
	}
	rows := r.group(list.Nodes, partitions, r.style, r.distinguishing)
	format.Sort(rows, r.orders)
	layout := r.fitted(rows)
	if !r.noHeader {
		layout.Header(out)
	}
	for _, row := range rows {
		layout.Row(out, row)
	}
	return nil
}

// fitted returns the layout, in which a default format has room for every name.
func (r *report) fitted(rows []*row) *format.Layout[*row] {
	if r.format != nil {
		return r.layout
	}
	partition, node := narrowest, narrowest
	for _, row := range rows {
		partition, node = max(partition, len(starredName(row))), max(node, len(row.first().Name))
	}
	return r.fields.Short(r.defaultFormat(partition, node))
}
