package cluster

import (
	"math"
	"time"

	"github.com/sluice-hpc/sluice/ctld/internal/account"
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// accrued returns since when the age of a pending job counts. It is zero while
// the job is held or depends on another. Where a limit says how many jobs may
// accrue it stays zero until admitAccruers finds room.
func (c *Cluster) accrued(job *model.Job) time.Time {
	from := laterOf(c.now, job.Begin())
	switch always := c.config.Priority.AccrueAlways; {
	case !always && (job.Hold != model.NotHeld || !job.Dependency.IsZero()):
		return time.Time{}
	case !job.Accrued.IsZero() && !job.Accrued.After(c.now) && from.Equal(c.now):
		return job.Accrued
	case !always && c.book.Tab(chargeOf(job)).AccrueRoom() < math.MaxInt:
		return time.Time{}
	default:
		return from
	}
}

// fileAccrual keeps the index of the jobs that wait for room to accrue.
func (c *Cluster) fileAccrual(e *entry, adding bool) {
	charge := chargeOf(e.job)
	if !e.job.Accrued.IsZero() || e.gate != "" {
		c.accrualMoved = c.accrualMoved || (!adding && len(c.unaccrued) > 0)
		return
	}
	if c.unaccrued[charge] == nil {
		c.unaccrued[charge] = newIndex(member.compare)
	}
	mark(c.unaccrued[charge], member{e.job.Root(), e.ticket.Task, e.job.ID}, adding)
	if c.accrualMoved = true; c.unaccrued[charge].Len() == 0 {
		delete(c.unaccrued, charge)
	}
}

// admitAccruers lets jobs begin to accrue as far as the limits allow, the oldest first.
// Like timers, it does only so many at once.
func (c *Cluster) admitAccruers() {
	if !c.accrualMoved {
		return
	}
	heads := newIndex(member.compare) // The oldest job of each charge.
	offer := func(charge account.Charge) {
		if waiting := c.unaccrued[charge]; waiting != nil && c.book.Tab(charge).AccrueRoom() > 0 {
			head, _ := waiting.Min()
			heads.Set(head)
		}
	}
	for charge := range c.unaccrued {
		offer(charge)
	}
	for admitted := 0; admitted < timerBudget && heads.Len() > 0; admitted++ {
		head, _ := heads.PopMin()
		job := c.Job(head.job)
		room := c.book.Tab(chargeOf(job)).AccrueRoom()
		if room == 0 {
			continue
		}
		if room < job.Size() {
			job, _ = c.split(job, firstTasks(job.Array.Tasks, room))
		}
		job = c.edit(job)
		job.Accrued = c.now
		c.put(job)
		offer(chargeOf(job))
	}
	c.accrualMoved = heads.Len() > 0
}

func firstTasks(tasks api.IndexSet, n int) api.IndexSet {
	var first []int
	for task := range tasks.All() {
		if first = append(first, task); len(first) == n {
			break
		}
	}
	return api.Indices(first...)
}
