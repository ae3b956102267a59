package cluster

import (
	"time"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// eligible returns when a pending job stopped or will stop waiting for anything but its turn.
func (c *Cluster) eligible(job *model.Job) time.Time {
	old := c.Job(job.ID)
	waited := old != nil && (old.Hold != model.NotHeld || !old.Dependency.IsZero())
	switch {
	case job.Spec.Begin.After(c.now):
		return job.Spec.Begin
	case job.Hold != model.NotHeld || !job.Dependency.IsZero():
		return time.Time{}
	case job.Eligible.IsZero() || job.Eligible.After(c.now) || waited:
		return c.now
	default:
		return job.Eligible
	}
}

// gate returns what keeps a pending job out of the queue, if anything does.
func (c *Cluster) gate(job *model.Job) api.ReasonCode {
	switch {
	case job.Hold != model.NotHeld:
		return api.ReasonCode(job.Hold)
	case job.Dependency.Impossible():
		return api.ReasonDependencyNever
	case !job.Dependency.IsZero():
		return api.ReasonDependency
	case job.Spec.Begin.After(c.now):
		return api.ReasonBeginTime
	default:
		return ""
	}
}
