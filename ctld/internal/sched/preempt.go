package sched

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/ctld/internal/place"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Evictor is the part of a Cluster that takes resources back.
type Evictor interface {
	// Candidates returns what one of a bucket's jobs may evict. Reason is the
	// limit that the job is held by, if any; nothing is returned that cannot ease it.
	Candidates(b *Binding, priority int64, reason api.Reason) Field
	// Evictable reports whether a candidate may still go, once those that are supposed gone have.
	Evictable(b *Binding, c Candidate) bool
	// Justified reports whether an allocation leaves the job as good a right to evict as it was thought to have.
	Justified(b *Binding, a Allocation) bool

	// Suppose makes every ledger, book and plan as it would be with a candidate
	// evicted, until undo is called. Suppositions may be undone in any order.
	Suppose(c Candidate) (undo func())
	// SupposeLeft does so for all the jobs that are leaving. SupposeDormant leaves
	// out the CPUs that are kept for jobs that one of the bucket's could have
	// suspended, and the job's own claim, if it has one.
	SupposeLeft() (undo func())
	SupposeDormant(b *Binding, priority int64) (undo func())

	// Claim evicts the victims, and keeps an allocation for the job, or its first
	// task, until they have left. Renounce puts a claimant back among the others.
	Claim(job api.JobID, b *Binding, a Allocation, victims []Candidate)
	Renounce(job api.JobID)
	// Clearing reports whether some job has yet to leave the nodes of a claim, all of which are in service.
	Clearing(claimant api.JobID) bool
}

// Field is what a job could take resources from.
type Field struct {
	// Candidates has the cheapest first. A job is there twice if it could be evicted on two grounds.
	Candidates []Candidate
	// Dormant says that CPUs are kept for some job that it could have suspended.
	Dormant bool
	// More is when another job will have run for its exempt time, if any has yet to.
	More time.Time
	// Work counts the jobs, and kinds of job, that were looked at to find all this. Unsettled
	// counts the jobs that are leaving or suspended, which a search must go through.
	Work, Unsettled int
}

// Candidate is a job that could be evicted.
type Candidate struct {
	Job    api.JobID
	Nodes  []*place.Node
	Action api.PreemptAction
	Cause  api.StopCause
	Grace  time.Duration // How long it may take to go.
}

// What a search costs, in visits to a node, for each of a Field's Work and Candidates.
const (
	visitsPerLook      = 2
	visitsPerCandidate = 50
)

// A search that comes to nothing is not repeated for a time that follows its cost, and
// is longer the more such buckets are ahead. So hopeless jobs take little of the controller's
// time however many they are, and the first in line are still looked after soonest.
const (
	restPerVisit = 3 * time.Microsecond
	shortestRest = 10 * time.Millisecond // Less is none.
	longestRest  = 2 * time.Minute
)

// rest is what a bucket keeps of such a search.
type rest struct {
	until   time.Time
	changes uint64    // The queue's count when it was made.
	more    time.Time // That of its Field.
}

// resting reports whether a search must be put off, and has a pass run when it is worth making.
// With nothing changed it is not, or two resting buckets would wake each other for ever.
func (p *pass) resting(b *Bucket) bool {
	switch r := b.rest; {
	case p.calm[b.turn.first.Job].After(p.clock):
		p.wakeAt(p.calm[b.turn.first.Job])
	case !r.until.After(p.clock):
		return false
	case r.changes != p.changes || (!r.more.IsZero() && r.more.Before(r.until)):
		p.wakeAt(r.until)
	case !r.more.IsZero():
		p.wakeAt(r.more)
	}
	return true
}

// preempt evicts for a bucket's first job, if that would let it start.
func (p *pass) preempt(b *Bucket, reason api.Reason) bool {
	if p.resting(b) {
		p.hopeless++
		return false
	}
	visits := p.visits
	found, more := p.evictions(b.binding, b.turn.priority, reason)
	if found.Placed == nil {
		cost := time.Duration(p.visits-visits) * restPerVisit
		if p.hopeless += min(p.visits-visits, 1); cost*time.Duration(p.hopeless) > shortestRest {
			b.rest = rest{p.clock.Add(min(cost*time.Duration(p.hopeless), longestRest)), p.changes, more}
		}
		return false
	}
	p.cluster.Claim(b.turn.first.Job, b.binding, found.Allocation, found.Victims)
	p.again = true
	return true
}

// evictions returns the allocation that a job would have if some others were evicted,
// none of which could be spared, and when more will have run for their exempt time.
func (p *pass) evictions(b *Binding, priority int64, reason api.Reason) (found Chance, more time.Time) {
	if b.NoPreempt || (!b.Preempts && !b.Draw.MayReclaim() && b.Variants == nil) || p.reserved(b).Code != "" {
		return found, more
	}
	for _, variant := range append([]*Binding{b}, b.Variants...) {
		field := p.cluster.Candidates(variant, priority, reason)
		if !field.More.IsZero() && (more.IsZero() || field.More.Before(more)) {
			more = field.More
			p.wakeAt(more)
		}
		if p.visits += visitsPerLook * field.Work; len(field.Candidates) > 0 || field.Dormant {
			p.visits += visitsPerCandidate * (len(field.Candidates) + field.Unsettled)
			if found = p.choose(variant, priority, field.Candidates); found.Placed != nil {
				break
			}
		}
	}
	return found, more
}

// calmAfterRenouncing keeps a job from claiming and renouncing in a tight loop, should the two tests ever disagree.
const calmAfterRenouncing = time.Second

// redeem starts a claimant once its victims have left. It gives up a claim that their leaving would no longer meet.
func (p *pass) redeem(b *Bucket) (Verdict, bool) {
	var a Allocation
	binding := b.binding
	waits := binding.Refusal.Code == "" && p.cluster.Clearing(b.key.Claimant)
	if binding.Refusal.Code == "" && (!waits || slices.ContainsFunc(p.freed, binding.Demand.CanUse)) {
		undo := p.cluster.SupposeDormant(binding, b.turn.priority)
		if a, _ = p.fit(binding); a.Placed == nil && !waits {
			undoLeft := p.cluster.SupposeLeft()
			later, _ := p.fitOn(binding, p.now, p.cluster.InService)
			waits = later.Placed != nil
			undoLeft()
		}
		undo()
	}
	switch {
	case a.Placed != nil:
		p.cluster.Start(b.key.Claimant, b.binding, a)
	case waits:
		return Verdict{Reason: api.Reason{Code: api.ReasonResources}}, false
	default:
		p.cluster.Renounce(b.key.Claimant)
		maps.DeleteFunc(p.calm, func(_ api.JobID, until time.Time) bool { return !until.After(p.clock) })
		p.calm[b.key.Claimant], p.again = p.clock.Add(calmAfterRenouncing), true
	}
	return Verdict{}, true
}
