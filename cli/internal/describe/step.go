package describe

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/client"
)

// externStep stands for Slurm's "extern" step, which no job has here.
const externStep api.StepID = -2

// Step is a step in a report.
type Step struct {
	*api.Step
	Job Job
}

// StepName writes what follows the dot in a step's id.
func StepName(id api.StepID) string {
	if id == api.BatchStep {
		return "batch"
	}
	return strconv.FormatInt(int64(id), 10)
}

// Ref writes the step's id as people use it: "7.batch" or "7_3.0".
func (s Step) Ref() string { return s.Job.Ref() + "." + StepName(s.ID) }

// StepRef names some jobs, or one step of each.
type StepRef struct {
	api.JobRef
	Step *api.StepID
}

// ParseStepRef reads "JOB[.STEP]". "JOB+0", the first part of a heterogeneous job, is the job.
func ParseStepRef(text string) (StepRef, error) {
	job, name, stepped := strings.Cut(text, ".")
	ref, err := api.ParseJobRef(strings.TrimSuffix(job, "+0"))
	if err != nil || !stepped {
		return StepRef{JobRef: ref}, err
	}
	id := api.BatchStep
	switch n, err := strconv.ParseUint(name, 10, 32); {
	case err == nil:
		id = api.StepID(n)
	case name == "extern":
		id = externStep
	case name != "batch":
		return StepRef{}, fmt.Errorf("%q is not a step's number or name", name)
	}
	return StepRef{JobRef: ref, Step: &id}, nil
}

// StepRefs is a selection of jobs and steps. Empty, it selects everything.
type StepRefs []StepRef

// Jobs returns the jobs that are named, or whose steps are.
func (refs StepRefs) Jobs() []api.JobRef {
	var jobs []api.JobRef
	for _, ref := range refs {
		jobs = append(jobs, ref.JobRef)
	}
	return jobs
}

// Selects reports whether a step of the job is selected or, for a nil step, the job as a whole.
func (refs StepRefs) Selects(job *api.Job, step *api.Step) bool {
	for _, ref := range refs {
		if ref.names(job) && (ref.Step == nil || (step != nil && *ref.Step == step.ID)) {
			return true
		}
	}
	return len(refs) == 0
}

func (ref StepRef) names(job *api.Job) bool {
	inArray := job.Array != nil && job.Array.Job == ref.ID
	if ref.Tasks.IsZero() {
		return inArray || job.ID == ref.ID
	}
	return inArray && !job.Array.Tasks.Intersect(ref.Tasks).IsZero()
}

// RunningSteps returns the selected steps that have not ended, of the jobs in a
// reply from the queue. The queue leaves steps out, so the history is asked for them.
func (s *Style) RunningSteps(ctx context.Context, c *client.Client, filter api.JobFilter, jobs []Job, refs StepRefs) ([]Step, error) {
	running := map[api.JobID]Job{}
	for _, job := range jobs {
		if job.State == api.JobRunning || job.State == api.JobSuspended || job.State == api.JobCompleting {
			running[job.ID] = job
		}
	}
	if len(running) == 0 {
		return nil, nil
	}
	filter.States = []api.JobState{api.JobRunning, api.JobSuspended}
	var steps []Step
	for record, err := range c.History(ctx, api.HistoryQuery{JobFilter: filter, From: s.Now, Steps: true}) {
		if err != nil {
			return nil, err
		}
		job, listed := running[record.ID]
		for i := range record.Steps {
			if step := &record.Steps[i]; listed && step.Ended.IsZero() && refs.Selects(job.Job, step) {
				steps = append(steps, Step{Step: step, Job: job})
			}
		}
	}
	return steps, nil
}
