package limit

import (
	"iter"
	"math"
	"time"

	"github.com/sluice-hpc/sluice/ctld/internal/usage"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Request is a job as limits see it.
type Request struct {
	TRES api.TRES
	// Nodes is nil until the job has been placed.
	Nodes []string
	Limit api.Minutes
	// Waived says that an operator set the time limit, so that no limit on wall time binds.
	Waived bool
}

// Year is what a job with no time limit is taken to run for, as in Slurm.
const Year api.Minutes = 365 * 24 * 60

// slack keeps a sum that is exact on paper from breaking a limit.
const slack = 1e-6

// Breaches yields every limit that keeps a job from starting now.
func (t *Tab) Breaches(now time.Time, q Request) iter.Seq[api.Reason] {
	return func(yield func(api.Reason) bool) {
		for i := range t.rules {
			r := &t.rules[i]
			if asked, used, broken := t.weigh(r, now, q); broken && !yield(r.reason(asked, used)) {
				return
			}
		}
	}
}

// Overflow returns the limit that so many more jobs in the queue would break, or no reason.
func (t *Tab) Overflow(jobs int) api.Reason {
	for i := range t.rules {
		if r := &t.rules[i]; r.measure == submitted && float64(r.load.submitted+jobs) > r.limit {
			return r.reason(float64(jobs), float64(r.load.submitted))
		}
	}
	return api.Reason{}
}

// Refusal returns, under DenyOnLimit, a limit that a job breaks on its own, or no reason.
func (t *Tab) Refusal(q Request) api.Reason {
	for i := 0; t.Flagged(api.QOSDenyOnLimit) && i < len(t.rules); i++ {
		r := &t.rules[i]
		if asked, binds := t.asked(r, q); binds && r.measure != running && r.brokenBy(asked, 0) {
			return r.reason(asked, 0)
		}
	}
	return api.Reason{}
}

// Exhausted returns the limit on minutes that a running job must end for, or no reason.
func (t *Tab) Exhausted(q Request) api.Reason {
	for i := range t.rules {
		r := &t.rules[i]
		if _, binds := t.asked(r, q); t.budgeted && binds && r.measure == consumed {
			if used := t.book.policy.Consumed(r.scope, r.resource) / 60; used >= r.limit {
				return r.reason(0, used)
			}
		}
	}
	return api.Reason{}
}

// units returns how much of the rule's resource a job has.
func (r *rule) units(tres api.TRES) float64 {
	if r.resource == usage.Wall {
		return 1
	}
	return tres[r.resource].Float()
}

// asked returns a job's part in a rule, and whether the rule has a say in its start.
func (t *Tab) asked(r *rule, q Request) (float64, bool) {
	units := r.units(q.TRES)
	switch {
	case r.measure == submitted || r.measure == accruing || r.measure == threshold:
		return 0, false
	case r.measure == leastOfJob:
		return units, true
	case units == 0 || (q.Waived && r.timed() && r.resource == usage.Wall):
		return 0, false
	case r.measure == ofNode:
		return math.Floor(units / max(1, q.TRES[api.ResourceNode].Float())), true
	case r.timed():
		// Work that is not charged for is not held to a budget.
		return units * float64(min(q.Limit, Year)) * t.stretch(), r.measure != consumed || t.Factor() > 0
	default:
		return units, true
	}
}

func (r *rule) brokenBy(asked, used float64) bool {
	if r.measure == leastOfJob {
		return asked < r.limit
	}
	return asked+used > r.limit+slack
}

func (t *Tab) weigh(r *rule, now time.Time, q Request) (asked, used float64, broken bool) {
	asked, binds := t.asked(r, q)
	switch {
	case !binds:
		return 0, 0, false
	case r.measure == running:
		used = float64(r.load.running)
	case r.measure == held && r.resource == api.ResourceNode:
		if used = float64(len(r.load.nodes)); q.Nodes == nil { // It may yet be placed on those in use.
			return asked, used, asked > r.limit
		}
		asked = 0
		for _, name := range q.Nodes {
			if r.load.nodes[name] == 0 {
				asked++
			}
		}
	case r.measure == held:
		used = r.load.sum(r.resource).held.Float()
	case r.measure == remaining:
		used = r.load.remaining(r.resource, now)
	case r.measure == consumed:
		if used = t.book.policy.Consumed(r.scope, r.resource) / 60; !t.Safe {
			return 0, used, used >= r.limit
		}
		used += r.load.remaining(r.resource, now)
	}
	return asked, used, r.brokenBy(asked, used)
}

func (r *rule) reason(asked, used float64) api.Reason {
	reason := api.Reason{
		Code: r.word(), Name: r.name, Scope: r.scope, SetOn: r.setOn,
		Asked: int64(math.Ceil(asked - slack)), Used: int64(math.Ceil(used - slack)), Limit: int64(r.limit),
	}
	if r.resource != usage.Wall {
		reason.Resource = r.resource
	}
	return reason
}
