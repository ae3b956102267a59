package accounting

import (
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func TestSuspendedTimeIsNotUsage(t *testing.T) {
	version := func(state api.JobState, since, paused, ended float64) *model.Job {
		return with(ran(1, 0, ended), func(j *model.Job) {
			if j.State, j.Paused = state, time.Duration(paused)*time.Second; since != 0 {
				j.Suspension = &model.Suspension{Since: at(since)}
			}
		})
	}
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		commit(t, s, version(api.JobRunning, 0, 0, 0))
		commit(t, s, version(api.JobSuspended, 100, 0, 0))
		check(t, s.rollUp(t.Context(), at(2*hour)))
		equal(t, "while suspended", gpuSeconds(t, s, 0, 2*hour), map[string]float64{"physics": 100})

		s, _ = d.restart(s)
		commit(t, s, version(api.JobRunning, 0, hour, 0), version(api.JobSuspended, hour+150, hour, 0))
		equal(t, "resumed and suspended again", gpuSeconds(t, s, 0, 2*hour), map[string]float64{"physics": 150})

		commit(t, s, version(api.JobCompleting, hour+150, hour, 2*hour+5))
		commit(t, s, version(api.JobCancelled, hour+150, hour, 2*hour+5))
		check(t, s.rollUp(t.Context(), at(3*hour)))
		equal(t, "stopped while suspended", d.rolledGPUSeconds(), []string{"100", "50"})
	})
}
