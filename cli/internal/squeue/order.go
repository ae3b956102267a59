package squeue

import (
	"cmp"
	"math"

	"github.com/sluice-hpc/sluice/cli/internal/describe"
	"github.com/sluice-hpc/sluice/cli/internal/format"
	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// jobOrders returns the comparisons for a --sort. With tiers, a partition's tier counts before a job's priority.
func jobOrders(fields format.Fields[describe.Job], keys []format.Key, tiers map[string]int) []func(a, b describe.Job) int {
	var orders []func(a, b describe.Job) int
	for _, key := range keys {
		switch {
		case key.Letter == 'S':
			orders = append(orders, byStart(key.Descending), byRef)
			continue
		case (key.Letter == 'p' || key.Letter == 'Q') && len(tiers) > 0:
			orders = append(orders, byTier(tiers, key.Descending))
		}
		orders = append(orders, fields.Order(key))
	}
	return append(orders, byStart(true), newestUnplanned)
}

// byStart puts jobs with no start last, in either direction.
func byStart(descending bool) func(a, b describe.Job) int {
	return format.By(func(j describe.Job) int64 {
		switch start := j.Start(); {
		case start.IsZero():
			return math.MaxInt64
		case descending:
			return -start.Unix()
		default:
			return start.Unix()
		}
	})
}

// newestUnplanned settles the last ties as Slurm does: jobs with a start stay in
// the order of their ids, and those without one come newest first.
func newestUnplanned(a, b describe.Job) int {
	if a.Start().IsZero() {
		return cmp.Compare(b.Root(), a.Root())
	}
	return byRef(a, b)
}

func byTier(tiers map[string]int, descending bool) func(a, b describe.Job) int {
	return format.By(func(j describe.Job) int {
		tier, listed := tiers[j.Partitions()]
		if !listed {
			tier = 1
		}
		if descending {
			return -tier
		}
		return tier
	})
}

// byRef keeps an array together, with the tasks that have started before those that are folded.
func byRef(a, b describe.Job) int {
	task := func(j describe.Job) int64 {
		switch {
		case j.Array == nil:
			return 0
		case j.Array.Folded:
			return math.MaxInt32 + int64(j.Array.Tasks.Min())
		default:
			return int64(j.Array.Tasks.Min())
		}
	}
	return cmp.Or(cmp.Compare(a.Root(), b.Root()), cmp.Compare(task(a), task(b)))
}

// byFirstNode puts jobs with no node last.
func byFirstNode(a, b describe.Job) int {
	first, second := a.BatchHost(), b.BatchHost()
	if first == "" || second == "" {
		return cmp.Compare(second, first)
	}
	return hostlist.Compare(first, second)
}
