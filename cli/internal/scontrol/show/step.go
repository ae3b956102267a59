package show

import (
	"context"
	"fmt"

	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/cli/internal/describe"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func (v *view) steps(ctx context.Context, id string) error {
	var refs describe.StepRefs
	if id != "" {
		ref, err := describe.ParseStepRef(id)
		if err != nil {
			return command.Exitf(1, "scontrol_print_step error: Invalid job id specified")
		}
		refs = append(refs, ref)
	}
	steps, err := v.loadSteps(ctx, refs)
	switch {
	case err != nil:
		return loadError("slurm_get_job_steps", err)
	case len(steps) == 0 && id != "":
		return v.missing("Job step", id)
	case len(steps) == 0:
		fmt.Fprintln(v.env.Stdout, "No job steps in the system")
	}
	for _, s := range steps {
		r := v.record()
		r.linef("StepId=%s UserId=%d StartTime=%s TimeLimit=UNLIMITED", s.Ref(), s.Job.Owner.UID, v.style.Time(s.Started, unknown))
		r.linef("State=%s Partition=%s NodeList=%s", s.State, s.Job.Partitions(), s.Nodes)
		r.linef("Nodes=%d CPUs=%d Tasks=%d Name=%s Network=(null)",
			s.Allocated[api.ResourceNode].Whole(), s.Allocated[api.ResourceCPU].Whole(), s.Tasks, s.Name)
		r.linef("TRES=%s", describe.Null(v.style.TRES(s.Allocated)))
		r.linef("ResvPorts=(null)")
		r.linef("CPUFreqReq=Default")
		r.linef("SrunHost:Pid=(null):0")
		r.end()
	}
	return nil
}

func (v *view) loadSteps(ctx context.Context, refs describe.StepRefs) ([]describe.Step, error) {
	filter := api.JobFilter{Jobs: refs.Jobs(), States: []api.JobState{api.JobRunning, api.JobCompleting}}
	list, err := v.client.Jobs(ctx, api.JobQuery{JobFilter: filter, Hidden: v.All})
	if err != nil {
		return nil, err
	}
	if err := v.loadCluster(ctx); err != nil {
		return nil, err
	}
	jobs := make([]describe.Job, len(list.Jobs))
	for i := range jobs {
		jobs[i] = v.style.Job(&list.Jobs[i], nil)
	}
	return v.style.RunningSteps(ctx, v.client, filter, jobs, refs)
}
