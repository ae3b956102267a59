package cluster

import (
	"cmp"
	"math"
	"slices"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Top puts jobs ahead of their owner's others.
type Top struct {
	Caller Caller
	api.Top
}

func (r Top) apply(c *Cluster) (Done, error) {
	if err := cmp.Or(c.Require(r.Caller, api.LevelNone), c.requireIntact()); err != nil {
		return Done{}, err
	}
	if !c.config.UserTop && !c.operator(r.Caller) {
		return Done{}, api.Errorf(api.ErrDenied, "only an operator may reorder jobs, unless SchedulerParameters has enable_user_top")
	}
	named, err := r.named(c)
	for len(named) > 0 {
		charge := chargeOf(named[0])
		alike := func(job *model.Job) bool { return chargeOf(job) == charge }
		c.putFirst(slices.DeleteFunc(slices.Clone(named), func(job *model.Job) bool { return !alike(job) }))
		named = slices.DeleteFunc(named, alike)
	}
	return Done{}, err
}

// putFirst puts some jobs of one user, partition, account and QOS ahead of the others of those.
func (c *Cluster) putFirst(first []*model.Job) {
	priorities := map[api.JobID]int64{}
	var peers []*model.Job
	user := first[0].Owner.User
	for _, n := range scan(c.namesakes, namesake{user: user}, func(n namesake) bool { return n.user == user }) {
		if job := c.Job(n.job); movable(job) && chargeOf(job) == chargeOf(first[0]) {
			for key := range choices(job, "") {
				peers, priorities[job.ID] = append(peers, job), c.priorityIn(key, job)
				break
			}
		}
	}
	slices.SortFunc(peers, func(a, b *model.Job) int {
		return cmp.Or(cmp.Compare(priorities[b.ID], priorities[a.ID]), cmp.Compare(a.Root(), b.Root()), cmp.Compare(a.ID, b.ID))
	})
	// The jobs share out the priorities that they had, and go a little lower where a tie would undo the order.
	const margin = 2 // Ages are rounded, so two jobs' priorities drift by one.
	order := append(slices.Clone(first), slices.DeleteFunc(slices.Clone(peers), func(job *model.Job) bool { return slices.Contains(first, job) })...)
	given := int64(math.MaxInt64)
	for i, job := range order {
		if i > 0 && job.Root() <= order[i-1].Root() {
			given -= margin
		}
		if given = min(given, priorities[peers[i].ID]); given != priorities[job.ID] {
			spec := *job.Spec
			spec.Nice = int32(min(max(int64(spec.Nice)+priorities[job.ID]-given, -api.MaxNice), api.MaxNice))
			job = c.edit(job)
			job.Spec = &spec
			c.put(job)
		}
	}
}

// movable reports whether a job's place in the queue follows from its nice value.
func movable(job *model.Job) bool {
	return job.State == api.JobPending && job.Hold == model.NotHeld && job.Spec.Priority == 0
}

// named returns the records to put first.
func (r Top) named(c *Cluster) (jobs []*model.Job, err error) {
	for _, ref := range r.Jobs {
		entries, before := c.named(ref), len(jobs)
		if len(entries) == 0 {
			return nil, api.Errorf(api.ErrUnknownJob, "there is no job %v", ref)
		}
		for _, e := range entries {
			if err := c.RequireOwner(r.Caller, e.job); err != nil {
				return nil, err
			}
			if movable(e.job) {
				jobs = append(jobs, e.job)
			}
		}
		switch job := entries[0].job; {
		case len(jobs) > before:
		case job.State != api.JobPending:
			return nil, api.Errorf(api.ErrJobNotPending, "job %v has started", ref)
		default:
			return nil, api.Errorf(api.ErrJobHeld, "job %v is held, or has had its priority set", ref)
		}
	}
	seen := map[api.JobID]bool{}
	return slices.DeleteFunc(jobs, func(job *model.Job) bool {
		repeated := seen[job.ID]
		seen[job.ID] = true
		return repeated
	}), nil
}
