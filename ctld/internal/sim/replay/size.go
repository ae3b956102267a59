package replay

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/sluice-hpc/sluice/ctld/internal/sim/trace"
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/internal/slurmconf"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// targetLoad is the part of a made-up cluster that the trace's work would fill if it were spread evenly.
const targetLoad = 0.8

// mostForLoad bounds the nodes that are made up for that. A burst of short jobs would
// otherwise get a node each, wait for nothing, and be slow to place.
const mostForLoad = 1000

// shape is what one node has.
type shape struct{ cpus, gpus, memoryMiB int64 }

// usualNode bounds what a job that names no number of nodes is taken to have had on each.
var usualNode = shape{cpus: 128, gpus: 8, memoryMiB: 1 << 20}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

// nodesFor returns a job's number of nodes or, where the trace leaves that open, the fewest of this shape that hold it.
func (s shape) nodesFor(job *trace.Job) int64 {
	if job.Nodes > 0 && !job.MoreNodes {
		return job.Nodes
	}
	forCPUs := ceilDiv(job.CPUs, max(s.cpus, 1))
	if job.Nodes > 0 {
		return max(job.Nodes, forCPUs)
	}
	return max(1, forCPUs, ceilDiv(job.GPUs, max(s.gpus, 1)), ceilDiv(job.MemoryMiB, max(s.memoryMiB, 1)))
}

// inventNodes gives a configuration like nodes that hold every job and that the trace keeps busy. It returns what it did.
func inventNodes(config *model.Config, jobs []trace.Job) string {
	// A job that no cluster could hold has no say.
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(job trace.Job) bool { return usualNode.nodesFor(&job) > slurmconf.MaxNodes })
	node := shape{cpus: 1}
	largest := int64(1)
	for i := range jobs {
		job := &jobs[i]
		n := usualNode.nodesFor(job)
		node = shape{max(node.cpus, ceilDiv(job.CPUs, n)), max(node.gpus, ceilDiv(job.GPUs, n)), max(node.memoryMiB, ceilDiv(job.MemoryMiB, n))}
		largest = max(largest, n)
	}
	// Jobs that name no CPUs or memory must not run short of them.
	node.gpus = min(node.gpus, slurmconf.MaxDevices)
	node.cpus = min(max(node.cpus, node.gpus), math.MaxUint16)
	node.memoryMiB = max(node.memoryMiB, node.cpus*max(config.Defaults.Memory.MiB, 1024))

	count := max(largest, int64(min(math.Ceil(node.demand(jobs)/targetLoad), mostForLoad)))
	for i := range count {
		spec := api.NodeSpec{
			Name: fmt.Sprint("n", i+1), CPUs: int(node.cpus), Boards: 1, Sockets: 1, CoresPerSocket: int(node.cpus), ThreadsPerCore: 1,
			MemoryMiB: node.memoryMiB, Weight: 1,
		}
		if node.gpus > 0 {
			spec.GRES = []api.Resource{{Name: api.ResourceGPU, Amount: api.Units(node.gpus), Devices: api.IndexRange(0, int(node.gpus)-1)}}
		}
		config.Nodes = append(config.Nodes, model.NodeConfig{NodeSpec: spec})
	}
	if !slices.Contains(config.GRESTypes, "gpu") {
		config.GRESTypes = slices.Concat(config.GRESTypes, []string{"gpu"})
	}
	why := fmt.Sprintf("so that the trace's work would fill %.0f%% of it", 100*targetLoad)
	switch count {
	case largest:
		why = "which the largest job needs"
	case mostForLoad:
		why = "which is as many as are made up"
	}
	return fmt.Sprintf("The cluster: %s, each with %s, %s and %s, %s.",
		english.Plural(int(count), "node", ""), english.Plural(int(node.cpus), "CPU", "CPUs"), english.Plural(int(node.gpus), "GPU", "GPUs"),
		slurmtext.FormatMiB(node.memoryMiB), why)
}

// demand returns how many nodes the jobs would fill, of their scarcest resource, if their work were spread
// over the time in which they arrive, or over the longest run if that is longer.
func (s shape) demand(jobs []trace.Job) float64 {
	var cpus, gpus, memory float64
	var window time.Duration
	for _, job := range jobs {
		window = max(window, job.Run, job.Arrives.Sub(jobs[0].Arrives))
		cpus += job.Run.Seconds() * float64(max(job.CPUs, job.Nodes, 1)) / float64(s.cpus)
		gpus += job.Run.Seconds() * float64(job.GPUs) / float64(max(s.gpus, 1))
		memory += job.Run.Seconds() * float64(job.MemoryMiB) / float64(s.memoryMiB)
	}
	return max(cpus, gpus, memory) / cmp.Or(window, time.Second).Seconds()
}
