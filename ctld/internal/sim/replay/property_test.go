package replay

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/ctld/internal/sim/trace"
	"github.com/sluice-hpc/sluice/internal/slurmconf"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// drawTrace makes jobs that fit on fourNodes, and some of five nodes, which do not.
func drawTrace(t *rapid.T) *trace.Trace {
	now, line := time.Unix(0, 0), 1
	return &trace.Trace{Name: "t", Jobs: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) trace.Job {
		now, line = now.Add(time.Duration(rapid.IntRange(0, 300).Draw(t, "gap"))*time.Second), line+1
		nodes := rapid.Int64Range(1, 5).Draw(t, "nodes")
		return trace.Job{
			Line: line, Arrives: now, Run: time.Duration(rapid.IntRange(0, 3000).Draw(t, "run")) * time.Second,
			Limit:   rapid.SampledFrom([]api.Minutes{0, 5, 60, api.Unlimited}).Draw(t, "limit"),
			Account: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "account"), Partition: rapid.SampledFrom([]string{"main", "urgent"}).Draw(t, "partition"),
			Nodes: nodes, CPUs: rapid.Int64Range(nodes, 2*nodes).Draw(t, "cpus"), GPUs: nodes * rapid.Int64Range(0, 2).Draw(t, "gpus"),
		}
	}), 1, 30).Draw(t, "jobs")}
}

func TestOutcomesAddUp(t *testing.T) {
	sites := []Site{
		{Config: slurmconf.Default(1)},
		newSite(t, fourNodes+"SchedulerType=sched/builtin"),
		newSite(t, fourNodes+"PriorityWeightFairshare=1000\nPriorityWeightAge=100"),
		newSite(t, fourNodes+tiers("REQUEUE")),
		newSite(t, fourNodes+tiers("SUSPEND,GANG")),
		newSite(t, fourNodes, append(deserves("a", 4), deserves("b", 4)...)...),
	}
	rapid.Check(t, func(t *rapid.T) {
		site, jobs := sites[rapid.IntRange(0, len(sites)-1).Draw(t, "site")], drawTrace(t)
		progress := 0
		o, err := Run(t.Context(), jobs, site, func() { progress++ })
		if err != nil || progress != len(jobs.Jobs) {
			t.Fatalf("progress came to %d of %d: %v", progress, len(jobs.Jobs), err)
		}
		checkFates(t, jobs, o)
		checkCapacity(t, o)
		again, _ := Run(t.Context(), jobs, site, func() {})
		if diff := cmp.Diff(o, again, cmpopts.IgnoreUnexported(trace.Skips{})); diff != "" {
			t.Fatalf("a second replay differs:\n%s", diff)
		}
	})
}

func checkFates(t *rapid.T, jobs *trace.Trace, o *Outcome) {
	spent, unexplained := make([]time.Duration, len(o.Jobs)), 0
	for _, run := range o.Runs {
		spent[run.Job] += run.To - run.From
	}
	for i, job := range o.Jobs {
		source := jobs.Jobs[i]
		fate, ran := Completed, source.Run
		if source.Limit == 5 && source.Run > 5*time.Minute {
			fate, ran = TimedOut, 5*time.Minute
		}
		if float64(source.Nodes) > o.Capacity.Nodes {
			fate, ran, unexplained = Skipped, 0, unexplained+1
		}
		paused := job.Ended - job.Arrived - job.Waited - spent[i]
		if job.Fate != fate || job.Ran != ran || paused < 0 || (paused > 0 && job.Suspended == 0) {
			t.Fatalf("%+v became %+v, and ran for %v in all", source, job, spent[i])
		}
	}
	for _, skip := range o.Skipped.List {
		unexplained -= skip.Count
	}
	if unexplained != 0 {
		t.Fatalf("%d skips have no reason", unexplained)
	}
}

func checkCapacity(t *rapid.T, o *Outcome) {
	for _, start := range o.Runs {
		var held Load
		for _, run := range o.Runs {
			if run.From <= start.From && start.From < run.To {
				held.CPUs, held.GPUs = held.CPUs+run.Load.CPUs, held.GPUs+run.Load.GPUs
			}
		}
		if held.CPUs > o.Capacity.CPUs || held.GPUs > o.Capacity.GPUs {
			t.Fatalf("%+v is held at %v, of %+v", held, start.From, o.Capacity)
		}
	}
}
