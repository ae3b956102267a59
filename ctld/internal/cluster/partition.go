package cluster

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/sluice-hpc/sluice/ctld/internal/place"
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// allNodes is the host list that stands for every node.
const allNodes = "ALL"

func (v *View) partition(name string) *api.Partition {
	if at := slices.IndexFunc(v.partitions, func(p api.Partition) bool { return p.Name == name }); at >= 0 {
		return &v.partitions[at]
	}
	return nil
}

// definePartitions lays the stored edits over the configured partitions and finds
// their members. It is part of define, whose new node entries it fills in.
func (c *Cluster) definePartitions() {
	c.partitions, c.pools = nil, map[string]*place.Partition{}
	for _, p := range c.config.Partitions {
		if edit, ok := c.edits.Get(p.Name); ok {
			editPartition(&p, edit.Edit)
		}
		members := slices.Clone(c.machines)
		if !p.AllNodes {
			names, _ := hostlist.Expand(p.Nodes) // It was checked when it was set.
			members = nil
			for _, name := range names {
				members = append(members, c.byName[name])
			}
		}
		members = slices.DeleteFunc(members, func(m *machine) bool { return m == nil || m.ledger.Spec.CPUs == 0 })
		slices.SortFunc(members, func(a, b *machine) int { return cmp.Compare(a.ledger.Index, b.ledger.Index) })
		pool, names := &place.Partition{Config: c.config}, []string(nil)
		for _, m := range slices.Compact(members) {
			n := c.node(m.name)
			n.partitions = append(n.partitions, p.Name)
			pool.Members, names = append(pool.Members, m.ledger), append(names, m.name)
		}
		slices.SortStableFunc(pool.Members, func(a, b *place.Node) int { return cmp.Compare(a.Spec.Weight, b.Spec.Weight) })
		p.Nodes = hostlist.Compress(names)
		pool.Partition = p
		pool.Defaults = inherit(p.Defaults, c.config.Defaults)
		c.partitions, c.pools[p.Name] = append(c.partitions, p), pool
	}
}

func inherit(own, cluster api.Defaults) api.Defaults {
	return api.Defaults{
		Memory: cmp.Or(own.Memory, cluster.Memory), MaxMemory: cmp.Or(own.MaxMemory, cluster.MaxMemory),
		MemoryPerGPU: cmp.Or(own.MemoryPerGPU, cluster.MemoryPerGPU), CPUsPerGPU: cmp.Or(own.CPUsPerGPU, cluster.CPUsPerGPU),
	}
}

func editPartition(p *api.Partition, u api.PartitionUpdate) {
	if u.Nodes != nil {
		p.Nodes, p.AllNodes = *u.Nodes, *u.Nodes == allNodes
	}
	set(&p.State, u.State)
	set(&p.Default, u.Default)
	set(&p.Hidden, u.Hidden)
	set(&p.AllowGroups, u.AllowGroups)
	set(&p.AllowAccounts, u.AllowAccounts)
	set(&p.DenyAccounts, u.DenyAccounts)
	set(&p.AllowQOS, u.AllowQOS)
	set(&p.DenyQOS, u.DenyQOS)
	set(&p.RootOnly, u.RootOnly)
	set(&p.DisableRootJobs, u.DisableRootJobs)
	set(&p.DefaultTime, u.DefaultTime)
	set(&p.MaxTime, u.MaxTime)
	set(&p.MinNodes, u.MinNodes)
	set(&p.MaxNodes, u.MaxNodes)
	set(&p.Defaults.Memory, u.DefaultMemory)
	set(&p.Defaults.MaxMemory, u.MaxMemory)
	set(&p.Exclusive, u.Exclusive)
	set(&p.LeastLoaded, u.LeastLoaded)
	set(&p.PriorityTier, u.PriorityTier)
	set(&p.PriorityJobFactor, u.PriorityJobFactor)
	set(&p.QOS, u.QOS)
	set(&p.RequireReservation, u.RequireReservation)
	set(&p.PreemptMode, u.PreemptMode)
	set(&p.GraceSeconds, u.GraceSeconds)
	p.MaxTime, p.OverTime = cmp.Or(p.MaxTime, api.Unlimited), cmp.Or(u.OverTime, p.OverTime)
}

// UpdatePartition edits a partition until the configuration is next reloaded.
type UpdatePartition struct {
	Caller Caller
	Name   string
	api.PartitionUpdate
}

func (u UpdatePartition) apply(c *Cluster) (Done, error) {
	if err := c.Require(u.Caller, api.LevelAdmin); err != nil {
		return Done{}, err
	}
	if c.partition(u.Name) == nil {
		return Done{}, api.Errorf(api.ErrPartition, "there is no partition %q", u.Name).About(u.Name)
	}
	if u.QOS != nil && *u.QOS != "" && c.qos(*u.QOS) == nil {
		return Done{}, api.Errorf(api.ErrQOS, "there is no QOS %q", *u.QOS).About(*u.QOS)
	}
	if u.Nodes != nil && *u.Nodes != allNodes {
		if _, err := c.expand(*u.Nodes); err != nil {
			return Done{}, err
		}
	}
	for _, p := range c.partitions {
		if p.Default && u.Default != nil && *u.Default {
			c.addEdit(p.Name, api.PartitionUpdate{Default: new(false)})
		}
	}
	c.addEdit(u.Name, u.PartitionUpdate)
	c.define()
	return Done{}, nil
}

// addEdit merges an update into those made before. Decoding one after the other
// into the same value does that, since a nil field is not encoded.
func (c *Cluster) addEdit(name string, u api.PartitionUpdate) {
	sum := &model.PartitionEdit{Name: name}
	earlier, _ := c.edits.Get(name)
	for _, edit := range []api.PartitionUpdate{cmp.Or(earlier, sum).Edit, u} {
		encoded, err := json.Marshal(edit)
		if err := cmp.Or(err, json.Unmarshal(encoded, &sum.Edit)); err != nil {
			panic(err)
		}
	}
	c.edits.Set(name, sum)
	c.store(sum)
}
