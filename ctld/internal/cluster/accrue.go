package cluster

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tidwall/btree"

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
func (c *Cluster) admitAccruers() {
	for c.accrualMoved {
		c.accrualMoved = false
		first := func(charge account.Charge) member { return oldest(c.unaccrued[charge]) }
		roomy := slices.DeleteFunc(slices.Collect(maps.Keys(c.unaccrued)), func(charge account.Charge) bool {
			return c.book.Tab(charge).AccrueRoom() == 0
		})
		if len(roomy) == 0 {
			return
		}
		charge := slices.MinFunc(roomy, func(a, b account.Charge) int { return first(a).compare(first(b)) })
		job := c.Job(first(charge).job)
		if room := c.book.Tab(charge).AccrueRoom(); room < job.Size() {
			job, _ = c.split(job, firstTasks(job.Array.Tasks, room))
		}
		job = c.edit(job)
		job.Accrued = cmp.Or(job.Accrued, c.now)
		c.put(job)
	}
}

func oldest(index *btree.BTreeG[member]) member {
	m, _ := index.Min()
	return m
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
