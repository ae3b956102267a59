package sched

import (
	"time"

	"github.com/bits-and-blooms/bitset"

	"github.com/sluice-hpc/sluice/ctld/internal/place"
	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// horizon is how far ahead a start is worth telling. Later ones wait on jobs with no time limit.
const horizon = 365 * 24 * time.Hour

// prediction is the earliest placement of a demand if every running job uses its whole limit.
type prediction struct {
	start   time.Time
	placed  []place.Placed // Nil if the nodes in service can never hold it.
	ledgers place.Ledgers  // The nodes as they will be at start.
}

// forecast ends running jobs, on copies of the ledgers, until the demand fits.
// It leaves out the jobs that are waiting.
func forecast(now time.Time, b *Binding, c Cluster) prediction {
	later := map[*place.Node]*place.Node{}
	p := prediction{start: now, ledgers: func(n *place.Node) *place.Node {
		if !c.InService(n) {
			return nil
		}
		if ledger, ok := later[n]; ok {
			return ledger
		}
		return n
	}}
	// Counting the nodes that could take a part spares most of the attempts to fit the whole.
	var usable bitset.BitSet
	fits := func() bool {
		if usable.Count() >= b.Demand.LeastDistinct() {
			p.placed = b.Demand.Fit(p.ledgers)
		}
		return p.placed != nil
	}
	for _, n := range b.Partition.Members {
		usable.SetTo(n.Index, c.InService(n) && b.Demand.CanUse(n))
	}
	if fits() {
		return p
	}
	for r := range c.Releases() {
		if !b.Demand.Reach.Test(r.On.Index) || !c.InService(r.On) {
			continue
		}
		if later[r.On] == nil {
			later[r.On] = r.On.Clone()
		}
		later[r.On].Give(r.Replica, r.Tenant)
		if r.At.After(p.start) {
			p.start = r.At
		}
		if b.Demand.CanUse(later[r.On]) {
			if usable.Set(r.On.Index); fits() {
				break
			}
		}
	}
	return p
}

// Estimate returns when and where a job would start if no other were waiting.
// The placement is nil if the nodes in service can never hold it.
func Estimate(now time.Time, b *Binding, c Cluster) (time.Time, []place.Placed) {
	p := forecast(now, b, c)
	if latest := now.Add(horizon); p.start.After(latest) {
		return latest, p.placed
	}
	return p.start, p.placed
}

// NodeList returns the nodes of a placement as a host list.
func NodeList(placed []place.Placed) string {
	names := make([]string, len(placed))
	for i, r := range placed {
		names[i] = r.Node
	}
	return hostlist.Compress(names)
}
