package cluster

import (
	"cmp"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/sluice-hpc/sluice/ctld/internal/calendar"
	"github.com/sluice-hpc/sluice/ctld/internal/place"
	"github.com/sluice-hpc/sluice/internal/feature"
	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// chooseNodes gives a reservation the nodes that the edit names or counts, and prepares it.
func (in Reserve) chooseNodes(c *Cluster, draft api.Reservation) (*calendar.Reservation, error) {
	if in.Nodes == nil && in.NodeCount == nil {
		return c.prepare(draft), nil
	}
	draft.Flags = slices.DeleteFunc(slices.Clone(draft.Flags), func(f api.ReservationFlag) bool {
		return f == api.ReserveAllNodes || (f == api.ReserveNamedNodes && in.Nodes != nil)
	})
	var list string
	set(&list, in.Nodes)
	if list == allNodes && in.NodeCount == nil {
		if draft.Flags = append(draft.Flags, api.ReserveNamedNodes); !draft.Has(api.ReservePartNodes) {
			draft.Flags = append(draft.Flags, api.ReserveAllNodes)
		}
		if p := c.partition(draft.Partition); p != nil {
			draft.Nodes = p.Nodes
		}
		return c.prepare(draft), nil
	}
	draft.Flags = slices.DeleteFunc(draft.Flags, func(f api.ReservationFlag) bool { return f == api.ReservePartNodes })
	if in.Nodes != nil && list != allNodes {
		names, err := c.expand(list)
		if err != nil {
			return nil, err
		}
		if draft.Nodes = hostlist.Compress(names); len(names) > 0 {
			draft.Flags = append(draft.Flags, api.ReserveNamedNodes)
		}
	}
	if in.NodeCount == nil {
		return c.prepare(draft), nil
	}
	if at := slices.IndexFunc(c.partitions, func(p api.Partition) bool { return p.Default }); at >= 0 && in.Nodes == nil {
		draft.Partition = cmp.Or(draft.Partition, c.partitions[at].Name)
	}
	r := c.prepare(draft)
	had := r.Members.Clone()
	if r.Members.ClearAll(); in.Nodes == nil { // Those that it has stay, as far as they are wanted.
		c.fill(r, *in.NodeCount, had)
	}
	candidates := c.reservable(r)
	if in.Nodes != nil && list != allNodes {
		candidates.InPlaceIntersection(had)
	}
	if c.fill(r, *in.NodeCount, candidates); int(r.Members.Count()) < *in.NodeCount {
		return nil, api.Errorf(api.ErrNodesBusy, "%d nodes are asked for, and %d will be free", *in.NodeCount, r.Members.Count())
	}
	return r, nil
}

// reservable returns the nodes that could be chosen for a reservation.
func (c *Cluster) reservable(r *calendar.Reservation) *bitset.BitSet {
	constraint, _ := feature.Parse(r.Features) // It was checked when it was set.
	nodes, among := new(bitset.BitSet), c.ledgers()
	if pool := c.pools[r.Partition]; pool != nil {
		among = pool.Members
	}
	for _, n := range among {
		suits := slices.ContainsFunc(constraint.Alternatives(), func(a feature.Alternative) bool { return a.Every.Matches(n.Spec.Features) })
		nodes.SetTo(n.Index, suits && (c.machines[n.Index].inService || r.Has(api.ReserveMaintenance)))
	}
	for _, other := range c.rivals(r) {
		if !r.Overlays() {
			nodes.InPlaceDifference(&other.Members)
		}
	}
	if !r.Has(api.ReserveIgnoreJobs) {
		nodes.InPlaceDifference(c.busyAt(r))
	}
	return nodes
}

// fill adds candidates to a reservation that is being made until it has that many nodes, the least busy first.
func (c *Cluster) fill(r *calendar.Reservation, count int, candidates *bitset.BitSet) {
	jobs := map[*place.Node]int{}
	nodes := slices.DeleteFunc(c.ledgers(), func(n *place.Node) bool { return !candidates.Test(n.Index) || r.Members.Test(n.Index) })
	for _, n := range nodes {
		jobs[n] = len(c.runsOn(n.Spec.Name))
	}
	slices.SortStableFunc(nodes, func(a, b *place.Node) int { return cmp.Compare(jobs[a], jobs[b]) })
	for _, n := range nodes[:min(len(nodes), max(0, count-int(r.Members.Count())))] {
		r.Members.Set(n.Index)
	}
	r.Nodes = c.hostList(&r.Members)
}

func (c *Cluster) hostList(nodes *bitset.BitSet) string {
	var names []string
	for i := range nodes.EachSet() {
		names = append(names, c.machines[i].name)
	}
	return hostlist.Compress(names)
}

// replaceReservedNodes swaps the failed nodes of a reservation that only asked for a number of them, as far as others are to be had.
func (c *Cluster) replaceReservedNodes() {
	c.shortOfNodes = false
	for _, old := range c.reservations {
		if old.Has(api.ReserveNamedNodes) || old.Has(api.ReserveStatic) || old.Has(api.ReserveMaintenance) {
			continue
		}
		r, failed, count := c.prepare(*old.Reservation), new(bitset.BitSet), int(old.Members.Count())
		for i := range old.Members.EachSet() {
			failed.SetTo(i, !c.machines[i].inService)
		}
		if failed.None() {
			continue
		}
		r.Members.InPlaceDifference(failed)
		c.fill(r, count, c.reservable(r))
		c.shortOfNodes = c.shortOfNodes || int(r.Members.Count()) < count
		if c.fill(r, count, failed); r.Nodes != old.Nodes {
			c.putReservation(r.Name, r)
		}
	}
}
