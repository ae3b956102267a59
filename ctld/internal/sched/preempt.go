package sched

import (
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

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
	SupposeDormant(b *Binding) (undo func())

	// Claim evicts the victims, and keeps an allocation for the job, or its first
	// task, until they have left. Renounce puts a claimant back among the others.
	Claim(job api.JobID, b *Binding, a Allocation, victims []Candidate)
	Renounce(job api.JobID)
}

// Field is what a job could take resources from.
type Field struct {
	// Candidates has the cheapest first. A job is there twice if it could be evicted on two grounds.
	Candidates []Candidate
	// Dormant says that CPUs are kept for some job that it could have suspended.
	Dormant bool
	// More is when another job will have run for its exempt time, if any has yet to.
	More time.Time
	// Work counts the jobs, and kinds of job, that were looked at to find all this.
	Work int
}

// Candidate is a job that could be evicted.
type Candidate struct {
	Job    api.JobID
	Nodes  []*place.Node
	Action api.PreemptAction
	Cause  api.StopCause
}

// A search that comes to nothing is not repeated for a time that follows its cost, and
// is longer the more such buckets are ahead. So hopeless jobs take little of the controller's
// time however many they are, and the first in line are still looked after soonest.
const (
	restPerLook      = 5 * time.Microsecond
	restPerCandidate = 200 * time.Microsecond
	shortestRest     = 64 * restPerCandidate // Less is none.
	longestRest      = 2 * time.Minute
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
	case p.calmUntil.After(p.clock):
		p.wakeAt(p.calmUntil)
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
	a, victims, field := p.victims(b.binding, b.turn.priority, reason)
	if a.Placed == nil {
		cost := time.Duration(field.Work)*restPerLook + time.Duration(len(field.Candidates))*restPerCandidate
		if p.hopeless += min(field.Work, 1); cost*time.Duration(p.hopeless) > shortestRest {
			b.rest = rest{p.clock.Add(min(cost*time.Duration(p.hopeless), longestRest)), p.changes, field.More}
		}
		return false
	}
	p.cluster.Claim(b.turn.first.Job, b.binding, a, victims)
	p.again = true
	return true
}

// victims returns the allocation that a job would have if some others were evicted,
// none of which could be spared, and what it had to choose from.
func (p *pass) victims(b *Binding, priority int64, reason api.Reason) (Allocation, []Candidate, Field) {
	if b.NoPreempt || (!b.Preempts && !b.Draw.MayReclaim()) || b.opens(p.now) > p.now {
		return Allocation{}, nil, Field{}
	}
	field := p.cluster.Candidates(b, priority, reason)
	if !field.More.IsZero() {
		p.wakeAt(field.More)
	}
	candidates := field.Candidates
	if len(candidates) == 0 && !field.Dormant {
		return Allocation{}, nil, field
	}
	if p.config.Enabled { // Promises must rest on the jobs as they are.
		p.promiseAll()
	}
	defer p.cluster.SupposeLeft()()
	defer p.cluster.SupposeDormant(b)()
	s := &search{pass: p, binding: b, gone: map[api.JobID]func(){}}
	defer s.restore(func(Candidate) bool { return true })
	if !s.inOrder(candidates) && (!s.refused || !s.byNode(candidates)) {
		return Allocation{}, nil, field
	}
	if s.spare(); !p.cluster.Justified(b, s.found) {
		return Allocation{}, nil, field
	}
	return s.found, slices.Clone(s.chosen), field
}

// search is the choice of victims for one job.
type search struct {
	*pass
	binding *Binding
	chosen  []Candidate // In the order in which they were supposed gone.
	gone    map[api.JobID]func()
	found   Allocation
	// refused is set once a candidate has had to be passed over because of those before it.
	refused bool
	// usable has the nodes that could take a part, counting which spares most attempts to fit the whole.
	usable bitset.BitSet
}

func (s *search) note(nodes []*place.Node) {
	for _, n := range nodes {
		s.usable.SetTo(n.Index, s.binding.Reach.Test(n.Index) && s.binding.Demand.CanUse(n))
	}
}

func (s *search) fits() bool {
	if s.usable.Count() < s.binding.Demand.LeastDistinct() {
		return false
	}
	a, _ := s.fit(s.binding)
	if a.Placed != nil {
		s.found = a
	}
	return a.Placed != nil
}

func (s *search) suppose(c Candidate) {
	s.gone[c.Job], s.chosen = s.cluster.Suppose(c), append(s.chosen, c)
	s.note(c.Nodes)
}

// remove supposes a candidate gone if it may go, and reports whether the job then fits.
func (s *search) remove(c Candidate) bool {
	if s.gone[c.Job] != nil {
		return false
	}
	if !s.cluster.Evictable(s.binding, c) {
		s.refused = true
		return false
	}
	s.suppose(c)
	return s.fits()
}

// restore brings back some of the chosen, and returns them.
func (s *search) restore(which func(Candidate) bool) (back []Candidate) {
	s.chosen = slices.DeleteFunc(s.chosen, func(c Candidate) bool {
		if !which(c) {
			return false
		}
		s.gone[c.Job]()
		delete(s.gone, c.Job)
		back = append(back, c)
		return true
	})
	for _, c := range back {
		s.note(c.Nodes)
	}
	return back
}

// inOrder removes the cheapest candidates until the job fits, having first tried with none.
func (s *search) inOrder(candidates []Candidate) bool {
	s.note(s.binding.Pool.Members)
	return s.fits() || slices.ContainsFunc(candidates, s.remove)
}

// byNode is for when only so much may be taken from each account, and the cheapest
// candidates were scattered. It clears one node at a time, and leaves alone those that it cannot.
func (s *search) byNode(candidates []Candidate) bool {
	s.restore(func(Candidate) bool { return true })
	var nodes []*place.Node
	on := map[*place.Node][]Candidate{}
	for _, c := range candidates {
		for _, n := range c.Nodes {
			if on[n] = append(on[n], c); len(on[n]) == 1 && s.binding.Reach.Test(n.Index) {
				nodes = append(nodes, n)
			}
		}
	}
	for _, n := range nodes {
		before := len(s.chosen)
		for _, c := range on[n] {
			if s.remove(c) {
				return true
			}
		}
		// Keep only those without which the node is of no use, unless the job could spread its tasks.
		for i := len(s.chosen) - 1; i >= before; i-- {
			c, was := s.chosen[i], s.usable.Test(n.Index)
			if s.restore(func(other Candidate) bool { return other.Job == c.Job }); was && (!s.usable.Test(n.Index) || s.binding.Demand.Elastic()) {
				s.suppose(c)
			}
		}
	}
	return false
}

// spare gives back every victim that the job can do without: first, all at once,
// those on other nodes, and then one at a time, the dearest first.
func (s *search) spare() {
	var placed bitset.BitSet
	for _, r := range s.found.Placed {
		placed.Set(r.On.Index)
	}
	order := slices.Clone(s.chosen)
	try := func(which func(Candidate) bool) {
		if back := s.restore(which); len(back) > 0 && !s.fits() {
			for _, c := range back {
				s.suppose(c)
			}
		}
	}
	try(func(c Candidate) bool {
		return !slices.ContainsFunc(c.Nodes, func(n *place.Node) bool { return placed.Test(n.Index) })
	})
	// Placement is not monotonic, so sparing one can make another needless.
	for before := len(s.chosen) + 1; len(s.chosen) < before; {
		before = len(s.chosen)
		for _, c := range slices.Backward(order) {
			try(func(other Candidate) bool { return other.Job == c.Job })
		}
	}
}

// calmAfterRenouncing keeps a job from claiming and renouncing in a tight loop, should the two tests ever disagree.
const calmAfterRenouncing = time.Second

// redeem starts a claimant once its victims have left. It gives up a claim that their leaving would no longer meet.
func (p *pass) redeem(b *Bucket) (Verdict, bool) {
	var a Allocation
	waits := false
	if binding := b.binding; binding.Refusal.Code == "" {
		undo := p.cluster.SupposeDormant(binding)
		if a, _ = p.fit(binding); a.Placed == nil {
			undoLeft := p.cluster.SupposeLeft()
			later, _ := p.fitOn(binding, p.cluster.InService)
			waits = later.Placed != nil
			undoLeft()
		}
		undo()
	}
	switch {
	case waits:
		return Verdict{Reason: api.Reason{Code: api.ReasonResources}}, false
	case a.Placed != nil:
		p.cluster.Start(b.key.Claimant, b.binding, a)
	default:
		p.cluster.Renounce(b.key.Claimant)
		p.calmUntil, p.again = p.clock.Add(calmAfterRenouncing), true
	}
	return Verdict{}, true
}
