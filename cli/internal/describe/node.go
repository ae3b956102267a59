package describe

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/client"
)

// Node is a node in a report.
type Node struct{ *api.Node }

// BaseState is what a node is doing, apart from its flags. The order is the one that sinfo sorts in.
type BaseState uint8

// The base states.
const (
	Unknown BaseState = iota
	Down
	Idle
	Allocated
	Mixed
)

func (b BaseState) String() string {
	return [...]string{"unknown", "down", "idle", "allocated", "mixed"}[b]
}

// Base returns the node's base state. A job that is completing does not keep a node from being idle.
func (n Node) Base() BaseState {
	switch {
	case n.Down:
		return Down
	case !n.Registered:
		return Unknown
	case n.Jobs == 0 || (n.Completing && n.Jobs == 1):
		return Idle
	case n.UsedCPUs() >= int64(n.CPUs):
		return Allocated
	default:
		return Mixed
	}
}

// Busy reports whether any job has processes on the node.
func (n Node) Busy() bool { return n.Completing || n.Base() >= Allocated }

// Draining reports whether the node has Slurm's DRAIN flag, which a failing node has not.
func (n Node) Draining() bool { return n.Drain && !n.Fail }

// UsedCPUs returns how many CPUs are granted to jobs.
func (n Node) UsedCPUs() int64 { return api.Total(n.Allocated, api.ResourceCPU).Whole() }

// UsedMemory returns how many MiB are granted to jobs.
func (n Node) UsedMemory() int64 { return api.Total(n.Allocated, api.ResourceMemory).Whole() }

// StateWords are sinfo's long and short word for a state.
type StateWords struct{ Long, Short string }

// State returns the words for the node's state.
func (n Node) State() StateWords {
	var long, short string
	base := n.Base()
	switch {
	case n.Maintenance && !n.Draining() && (base == Idle || base == Unknown):
		long, short = "maint", "maint"
	case n.Draining() && n.Busy():
		long, short = "draining", "drng"
	case n.Draining():
		long, short = "drained", "drain"
	case n.Fail && n.Busy():
		long, short = "failing", "failg"
	case n.Fail:
		long, short = "fail", "fail"
	case n.Completing && n.Responding && !n.Maintenance && base == Allocated:
		long, short = "allocated+", "alloc+"
	case n.Completing && base != Down && base != Allocated:
		long, short = "completing", "comp"
	case n.Reservation != "" && n.Responding && base == Idle:
		long, short = "reserved", "resv"
	default:
		long, short = base.String(), [...]string{"unk", "down", "idle", "alloc", "mix"}[base]
	}
	mark := ""
	switch {
	case n.Maintenance && long != "maint" && !n.Fail:
		mark = "$"
	case !n.Responding:
		mark = "*"
	}
	return StateWords{long + mark, short + mark}
}

// FullState writes the base state and every flag: "idle+drain".
func (n Node) FullState() string {
	text := n.Base().String()
	for _, flag := range [...]struct {
		set  bool
		name string
	}{
		{n.Completing, "completing"},
		{n.Draining(), "drain"},
		{n.Dynamic, "dynamic_norm"},
		{n.Fail, "fail"},
		{n.Maintenance, "maintenance"},
		{n.Reservation != "", "reserved"},
		{!n.Responding, "not_responding"},
	} {
		if flag.set {
			text += "+" + flag.name
		}
	}
	return text
}

// HostName returns the name of the node's host.
func (n Node) HostName() string { return cmp.Or(n.Hostname, n.Name) }

// Addr returns the address of the node's host.
func (n Node) Addr() string { return cmp.Or(n.Address, n.HostName()) }

// Gres writes the node's generic resources: "gpu:a100:2".
func (n Node) Gres() string {
	items := make([]string, len(n.GRES))
	for i, r := range n.GRES {
		items[i] = Generic(r)
	}
	return strings.Join(items, ",")
}

// GresUsed writes how much of each generic resource is granted: "gpu:a100:1(IDX:0)".
func (n Node) GresUsed() string {
	items := make([]string, len(n.GRES))
	for i, have := range n.GRES {
		used := api.Resource{Name: have.Name, Type: have.Type}
		if at := slices.IndexFunc(n.Allocated, func(r api.Resource) bool { return r.Name == have.Name && r.Type == have.Type }); at >= 0 {
			used = n.Allocated[at]
		}
		if items[i] = Devices(used); used.Devices.IsZero() && !have.Devices.IsZero() {
			items[i] += "(IDX:N/A)"
		}
	}
	return strings.Join(items, ",")
}

// Generic writes an amount of a generic resource: "gpu:a100:2".
func Generic(r api.Resource) string {
	name, _ := r.Name.Typed(r.Type).GRES()
	return name + ":" + slurmtext.Scale{}.Format(r.Amount.Float(), slurmtext.Plain)
}

// Devices is Generic with the numbers of the devices, if it has any: "gpu:a100:2(IDX:0-1)".
func Devices(r api.Resource) string {
	if r.Devices.IsZero() {
		return Generic(r)
	}
	return Generic(r) + "(IDX:" + slurmtext.FormatIndices(r.Devices) + ")"
}

// PreemptMode writes a partition's mode of preemption.
func PreemptMode(p *api.Partition) string {
	return cmp.Or(slurmtext.FormatPreemptMode(p.PreemptMode), "OFF")
}

// Visible returns the partitions that the caller is shown unasked: all of them
// for an operator, and otherwise those that are neither hidden nor closed to the caller.
func Visible(ctx context.Context, c *client.Client, partitions []api.Partition) ([]api.Partition, error) {
	concealed := func(p api.Partition) bool { return p.Hidden || p.Closed }
	if !slices.ContainsFunc(partitions, concealed) {
		return partitions, nil
	}
	cluster, err := c.Cluster(ctx)
	if err != nil || cluster.Level != api.LevelNone {
		return partitions, err
	}
	return slices.DeleteFunc(slices.Clone(partitions), concealed), nil
}
