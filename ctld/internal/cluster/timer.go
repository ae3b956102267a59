package cluster

import (
	"cmp"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/internal/nodeproto"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// timer is a moment at which a job or a node must be looked at.
type timer struct {
	at   time.Time
	job  api.JobID
	node string
}

func (t timer) compare(o timer) int {
	return cmp.Or(t.at.Compare(o.at), cmp.Compare(t.job, o.job), strings.Compare(t.node, o.node))
}

// due returns the next moment at which time alone changes a job, or zero.
func (c *Cluster) due(job *model.Job) time.Time {
	var next time.Time
	consider := func(t time.Time) {
		if !t.IsZero() && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	switch {
	case job.State.Ended():
		consider(job.Ended.Add(c.config.Retention()))
	case job.State == api.JobRunning:
		consider(c.warningAt(job))
		consider(c.killAt(job))
	case job.State == api.JobPending:
		if job.Spec.Begin.After(c.now) {
			consider(job.Spec.Begin)
		}
		for _, condition := range job.Dependency.Conditions {
			consider(condition.Due)
		}
	}
	return next
}

func (c *Cluster) warningAt(job *model.Job) time.Time {
	limit, limited := job.Limit()
	if !limited || job.Spec.Warning == nil || job.Warned {
		return time.Time{}
	}
	return limit.Add(-time.Duration(job.Spec.Warning.Seconds) * time.Second)
}

func (c *Cluster) killAt(job *model.Job) time.Time {
	grace := c.config.OverTime
	if p := c.partition(job.Partition); p != nil && p.OverTime != nil {
		grace = *p.OverTime
	}
	limit, limited := job.Limit()
	if !limited || grace == api.Unlimited {
		return time.Time{}
	}
	return model.After(limit, grace)
}

// freedAt returns when the scheduler may count on an active job's resources.
func (c *Cluster) freedAt(job *model.Job) time.Time {
	if job.State == api.JobCompleting {
		return job.Ended
	}
	return model.After(job.Started, job.Spec.TimeLimit)
}

// timerBudget is the most timers that one Flush fires, so that a burst of them
// does not hold up a commit.
const timerBudget = 4096

func (c *Cluster) fireTimers() {
	for range timerBudget {
		next, ok := c.timers.Min()
		if !ok || next.at.After(c.now) {
			return
		}
		if next.node != "" {
			c.giveUpOn(c.byName[next.node])
		} else if e, _ := c.jobs.Get(next.job); e.job.State.Ended() {
			c.forget(e)
		} else {
			c.onTime(e.job)
		}
		c.spreadNews()
	}
}

func (c *Cluster) onTime(job *model.Job) {
	c.touching = job.ID
	reached := func(t time.Time) bool { return !t.IsZero() && !t.After(c.now) }
	switch {
	case job.State == api.JobPending:
		if !c.reconsider(job, nil) {
			c.refile(job) // Its begin time has come, which changes nothing that is stored.
		}
	case reached(c.killAt(job)):
		c.stop(job, model.Ending{State: api.JobTimeout, Stop: &api.Stop{Cause: api.StopTimeLimit}})
	default:
		job = c.edit(job)
		job.Warned = true
		c.put(job)
		c.warn(job)
	}
}

func (c *Cluster) warn(job *model.Job) {
	c.signal(job, nodeproto.Signal{Signal: job.Spec.Warning.Signal, Scope: job.Spec.Warning.Scope, Warning: true})
}
