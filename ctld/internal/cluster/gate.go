package cluster

import (
	"cmp"
	"time"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// eligible returns when a pending job stopped or will stop waiting for anything but its turn.
func (c *Cluster) eligible(job *model.Job) time.Time {
	old := c.Job(job.ID)
	waited := old != nil && (old.Hold != model.NotHeld || !old.Dependency.IsZero())
	switch {
	case job.Begin().After(c.now):
		return job.Begin()
	case job.Hold != model.NotHeld || !job.Dependency.IsZero():
		return time.Time{}
	case job.Eligible.IsZero() || job.Eligible.After(c.now) || waited:
		return c.now
	default:
		return job.Eligible
	}
}

// gates returns all that keeps a pending job out of the queue.
func (c *Cluster) gates(job *model.Job) (gates []api.ReasonCode) {
	if job.Hold != model.NotHeld {
		gates = append(gates, api.ReasonCode(job.Hold))
	}
	if job.Dependency.Impossible() {
		gates = append(gates, api.ReasonDependencyNever)
	} else if !job.Dependency.IsZero() {
		gates = append(gates, api.ReasonDependency)
	}
	if job.Begin().After(c.now) {
		gates = append(gates, api.ReasonBeginTime)
	}
	return gates
}

// gate returns the first of them, if there is one.
func (c *Cluster) gate(job *model.Job) api.ReasonCode { return cmp.Or(c.gates(job)...) }

// lastChance returns the last moment at which a job could start and still end by its deadline, or zero if it has none.
func lastChance(spec *api.JobSpec) time.Time {
	needed := cmp.Or(spec.TimeMin, spec.TimeLimit)
	if spec.Deadline.IsZero() || needed == api.Unlimited {
		return spec.Deadline
	}
	return model.After(spec.Deadline, -needed)
}
