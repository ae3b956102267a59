package sched

import (
	"iter"
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"github.com/sluice-hpc/sluice/ctld/internal/place"
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// Cluster is what a pass asks of the state around it.
type Cluster interface {
	// Bind applies the configuration to a bucket, given one of its jobs.
	Bind(key Key, job api.JobID) *Binding
	// Admit returns what forbids the bucket's first job to start just now, or no reason.
	Admit(key Key, job api.JobID) api.Reason
	// InService reports whether a node is expected to take work, and Ready whether it can just now.
	InService(n *place.Node) bool
	Ready(n *place.Node) bool
	// Releases yields what running jobs hold, in the order in which their limits free it.
	Releases() iter.Seq[Release]
	// Start gives the job, or its first task, those replicas. It enters them in
	// the ledgers and takes the job out of the queue.
	Start(job api.JobID, b *Binding, limit api.Minutes, placed []place.Placed)
}

// Binding is what follows from a bucket's key and the configuration.
type Binding struct {
	Tier int
	// Refusal is why the bucket cannot start until the configuration changes.
	// The fields below count only without one.
	Refusal api.Reason

	Partition  *place.Partition
	Demand     *place.Demand
	NamesNodes bool // It asks for nodes by name.
	// Limit is the time limit that its jobs want, and LeastLimit the one that they would settle for.
	Limit, LeastLimit api.Minutes
}

// Release is a replica and when its job's limit will free it.
type Release struct {
	At      time.Time
	On      *place.Node
	Replica api.Replica
	Tenant  place.Tenant
}

// passBudget is the most jobs that one pass starts, so that a large array does
// not hold up a commit. The queue stays due if the budget ran out.
const passBudget = 256

// pass is one walk down the queue. The first bucket that cannot start on a set
// of nodes is promised the earliest start there, and those behind it may start
// only if that promise still holds.
type pass struct {
	cluster Cluster
	now     time.Time
	freed   []*place.Node

	waiting []*Bucket // Those that hold a promise.
	claims  map[*place.Node]claim
	// closed has the nodes that nothing behind may use, where backfill is off.
	closed bitset.BitSet
}

// claim is a promise of part of one node.
type claim struct {
	from   time.Time
	ledger *place.Node // The node as it will be then, with the promised job on it.
}

// Pass starts what can start, in order, and records why the rest cannot.
func (q *Queue) Pass(now time.Time, c Cluster) {
	p := &pass{cluster: c, now: now, freed: q.freed, claims: map[*place.Node]claim{}}
	line := q.line(c)
	for started := 0; line.Len() > 0 && started < passBudget; {
		next, _ := line.PopMin()
		b := next.bucket
		if b.head() != next.first { // Its first job has started in another of its partitions.
			if b.tickets.Len() > 0 {
				line.Set(turn{b, b.head()})
			}
			continue
		}
		verdict, ok := p.try(b)
		if old, _ := q.verdicts.Get(b.id); old != verdict {
			q.verdicts.Set(b.id, verdict)
		}
		if ok {
			started++
		}
		if ok && b.tickets.Len() > 0 {
			line.Set(turn{b, b.head()})
		}
	}
	if q.due = line.Len() > 0; !q.due {
		q.freed = q.freed[len(p.freed):]
	}
}

// try starts the bucket's first job, or says why not.
func (p *pass) try(b *Bucket) (Verdict, bool) {
	verdict := Verdict{Head: b.head().Job, Reason: b.binding.Refusal}
	if verdict.Reason.Code == "" {
		verdict.Reason = p.cluster.Admit(b.key, verdict.Head)
	}
	demand := b.binding.Demand
	// What was freed counts only if the buckets ahead have left some of it.
	b.starved = b.starved && !slices.ContainsFunc(p.freed, demand.CanUse)
	if verdict.Reason.Code != "" {
		return verdict, false
	}
	ahead := slices.IndexFunc(p.waiting, func(w *Bucket) bool {
		return w.binding.Demand.Reach.IntersectionCardinality(&demand.Reach) > 0
	})
	if !b.starved {
		if limit, placed := p.fit(b.binding); placed != nil {
			p.cluster.Start(verdict.Head, b.binding, limit, placed)
			return Verdict{}, true
		}
		b.starved = ahead < 0 || demand.Fit(p.ready) == nil
	}
	switch outage := p.outage(b); {
	case outage != nil:
		verdict.Reason = *outage
	case ahead >= 0:
		verdict.Reason = api.Reason{Code: api.ReasonPriority}
	default:
		verdict.Reason, verdict.Expected = api.Reason{Code: api.ReasonResources}, p.promise(b)
	}
	return verdict, false
}

// fit places a job now, for its whole limit or else for as long as no promise is
// in the way, and enters it in the forecasts that it will outlast.
func (p *pass) fit(b *Binding) (api.Minutes, []place.Placed) {
	limit := b.Limit
	placed := b.Demand.Fit(p.ledgersFor(limit))
	if placed == nil && b.LeastLimit < limit && len(p.claims) > 0 {
		placed = b.Demand.Fit(p.ledgersFor(b.LeastLimit))
		for _, r := range placed {
			if c, claimed := p.claims[r.On]; claimed {
				limit = min(limit, max(b.LeastLimit, api.Minutes((c.from.Unix()-p.now.Unix()-1)/60)))
			}
		}
	}
	for _, r := range placed {
		if c, claimed := p.claims[r.On]; claimed && model.After(p.now, limit).After(c.from) {
			c.ledger.Take(r.Replica, b.Demand.Tenant(r.Component))
		}
	}
	return limit, placed
}

// ready returns a node as it is, whatever has been promised of it.
func (p *pass) ready(n *place.Node) *place.Node {
	if !p.cluster.Ready(n) {
		return nil
	}
	return n
}

// ledgersFor returns what a job with that time limit may have of each node.
func (p *pass) ledgersFor(limit api.Minutes) place.Ledgers {
	end := model.After(p.now, limit)
	return func(n *place.Node) *place.Node {
		if p.closed.Test(n.Index) || !p.cluster.Ready(n) {
			return nil
		}
		if c, claimed := p.claims[n]; claimed && end.After(c.from) {
			return n.Within(c.ledger)
		}
		return n
	}
}

// promise keeps the bucket's earliest start for it.
func (p *pass) promise(b *Bucket) api.Expectation {
	p.waiting = append(p.waiting, b)
	demand := b.binding.Demand
	if !b.binding.Partition.Config.Backfill.Enabled {
		p.closed.InPlaceUnion(&demand.Reach)
	}
	f := forecast(p.now, b.binding, p.cluster)
	for _, r := range f.placed {
		if _, claimed := p.claims[r.On]; !claimed {
			p.claims[r.On] = claim{f.start, f.ledgers(r.On).Clone()}
		}
		p.claims[r.On].ledger.Take(r.Replica, demand.Tenant(r.Component))
	}
	if !f.start.After(p.now) || f.start.After(p.now.Add(horizon)) {
		return api.Expectation{}
	}
	return api.Expectation{Start: f.start, Nodes: NodeList(f.placed)}
}

// outage returns the reason if nodes that are out of service are what stops the bucket.
func (p *pass) outage(b *Bucket) *api.Reason {
	if b.outageKnown {
		return b.outage
	}
	b.outage, b.outageKnown = nil, true
	var missing []string
	for _, n := range b.binding.Partition.Members {
		if b.binding.Demand.Reach.Test(n.Index) && !p.cluster.InService(n) {
			missing = append(missing, n.Spec.Name)
		}
	}
	idle := func(n *place.Node) *place.Node {
		if !p.cluster.InService(n) {
			return nil
		}
		return n.Empty()
	}
	if len(missing) > 0 && b.binding.Demand.Fit(idle) == nil {
		slices.SortFunc(missing, hostlist.Compare)
		b.outage = &api.Reason{Code: api.ReasonResources, Nodes: hostlist.Compress(missing)}
		if b.binding.NamesNodes {
			b.outage.Code = api.ReasonNodesUnavailable
		}
	}
	return b.outage
}
