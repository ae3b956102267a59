// Package priority holds the arithmetic of Slurm's multifactor priority, billing and reset periods. It is
// pure, and adds floats in a fixed order, so that the same job always gets the same number.
package priority

import (
	"math"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Scale is what a job's own figures are divided by.
type Scale struct {
	Association, QOS, Partition float64 // The largest priorities, and the largest PriorityJobFactor.
	Nodes, CPUs                 float64 // The cluster's totals.
}

// Job is what decides a job's priority in one partition and QOS, apart from its age.
type Job struct {
	Association, QOS, Partition float64 // Their priorities, and the partition's PriorityJobFactor.
	FairShare                   float64
	// Requested has the least nodes that the job can use. It may lack CPUs.
	Requested, PartitionTotal api.TRES
	// Limit is the job's time limit, or else its partition's. Zero counts as unlimited.
	Limit api.Minutes
}

// Factors returns a job's unweighted factors, all but Age. One that has no weight is zero, as in sprio.
func Factors(c *model.PriorityConfig, s Scale, j Job) api.Factors {
	var f api.Factors
	if c.Weights.Association != 0 {
		f.Association = normalise(j.Association, s.Association, c.RawAssociation)
	}
	if c.Weights.FairShare != 0 {
		f.FairShare = j.FairShare
	}
	if c.Weights.JobSize != 0 {
		f.JobSize = size(c, s, j)
	}
	if c.Weights.Partition != 0 {
		f.Partition = normalise(j.Partition, s.Partition, c.RawPartition)
	}
	if c.Weights.QOS != 0 {
		f.QOS = normalise(j.QOS, s.QOS, c.RawQOS)
	}
	for name, weight := range c.Weights.TRES {
		if weight == 0 {
			continue
		}
		if f.TRES == nil {
			f.TRES = make(api.Weights, len(c.Weights.TRES))
		}
		f.TRES[name] = normalise(j.Requested[name].Float(), j.PartitionTotal[name].Float(), c.RawTRES)
	}
	return f
}

func normalise(value, largest float64, raw bool) float64 {
	switch {
	case raw:
		return value
	case largest <= 0:
		return 0
	}
	return value / largest
}

// size returns the job size factor, from 0 to 1.
func size(c *model.PriorityConfig, s Scale, j Job) float64 {
	if s.Nodes <= 0 || s.CPUs <= 0 {
		return 0
	}
	nodes, cpus := max(j.Requested[api.ResourceNode].Float(), 1), j.Requested[api.ResourceCPU].Float()
	var factor float64
	if c.SmallRelativeToTime {
		limit := j.Limit
		if limit <= 0 {
			limit = api.Unlimited
		}
		factor = max(cpus, nodes*s.CPUs/s.Nodes) / float64(limit) / s.CPUs
		if c.FavorSmall {
			factor = 1 - factor
		}
		return min(max(factor, 0), 1)
	}
	byNodes, byCPUs := nodes/s.Nodes, cpus/s.CPUs
	if c.FavorSmall {
		byNodes, byCPUs = max(s.Nodes-nodes, 0)/s.Nodes, (s.CPUs-cpus)/s.CPUs
	}
	if factor = byNodes; cpus > 0 {
		factor = (byNodes + byCPUs) / 2
	}
	return min(max(factor, 0), 1)
}

// Age returns the age factor of a job that has been accruing for so long. It is zero if age has no weight.
func Age(c *model.PriorityConfig, waited time.Duration) float64 {
	switch {
	case waited < 0 || c.Weights.Age == 0:
		return 0
	case waited >= c.MaxAge:
		return 1
	}
	return waited.Seconds() / c.MaxAge.Seconds()
}

// Sum returns the sum of the weighted factors.
func Sum(weights, factors api.Factors) float64 {
	// The conversions forbid fused multiply-adds, which would round differently on some processors.
	sum := float64(weights.Age*factors.Age) + float64(weights.Association*factors.Association) +
		float64(weights.FairShare*factors.FairShare) + float64(weights.JobSize*factors.JobSize) +
		float64(weights.Partition*factors.Partition) + float64(weights.QOS*factors.QOS)
	if len(factors.TRES) == 0 {
		return sum
	}
	var tres float64
	for _, name := range sortedNames(make([]api.ResourceName, 0, usualNames), factors.TRES) {
		tres += float64(weights.TRES[name] * factors.TRES[name])
	}
	return sum + tres
}

// Total returns the priority for a Sum. It is never zero, which would mean that the job is held.
func Total(sum float64, site, nice int32) uint32 {
	return uint32(min(max(sum+float64(int64(site)-int64(nice)), 1), math.MaxUint32))
}

// usualNames is room for a site's weighted resources, which keeps their list off the heap.
const usualNames = 8

func sortedNames(names []api.ResourceName, weights api.Weights) []api.ResourceName {
	for name := range weights {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}
