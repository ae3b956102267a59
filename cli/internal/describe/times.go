package describe

import (
	"cmp"
	"time"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// Start returns when the job started or should start, or the zero time. For a
// job that ended while it waited, Slurm gives that moment.
func (j Job) Start() time.Time {
	switch {
	case j.State != api.JobPending:
		return cmp.Or(j.Started, j.Ended)
	case j.Expected != nil && j.Expected.Start.After(j.Style.Now):
		return j.Expected.Start
	case j.Expected != nil:
		return j.Style.Now
	case j.Eligible.After(j.Style.Now):
		return j.Eligible
	default:
		return time.Time{}
	}
}

// End returns when the job ended or will reach its limit, or the zero time.
// For a suspended job, that is as if it were resumed now.
func (j Job) End() time.Time {
	start, limit := j.Start(), j.Spec.TimeLimit
	if !j.Ended.IsZero() || start.IsZero() || limit == 0 || limit == api.Unlimited {
		return j.Ended
	}
	return cmp.Or(j.Until, time.Unix(start.Unix()+int64(limit)*60+j.Stood(), 0))
}

// Accruing returns when the job began to gain priority by waiting, or the zero time.
func (j Job) Accruing() time.Time {
	if j.Accrued.After(j.Style.Now) {
		return time.Time{}
	}
	return j.Accrued
}

// Considered returns when the scheduler last weighed the job. A waiting job that
// may start is weighed whenever anything changes, so its answer is always current.
func (j Job) Considered() time.Time {
	if j.State == api.JobPending && !j.Eligible.IsZero() && !j.Eligible.After(j.Style.Now) {
		return j.Style.Now
	}
	return cmp.Or(j.Started, j.Submitted)
}

// Elapsed returns how many seconds the job has run.
func (j Job) Elapsed() int64 { return j.Ran(j.Started, j.Ended) }

// Ran returns the seconds from start to end, such as those of a step, less those that the job was suspended for.
func (j Job) Ran(start, end time.Time) int64 { return max(0, j.Style.Seconds(start, end)-j.Stood()) }

// Stood returns how many seconds the job has been suspended for, in all.
func (j Job) Stood() int64 {
	return int64(j.Paused.Round(time.Second)/time.Second) + j.Style.Seconds(j.Suspended, j.Ended)
}

// PreemptTime returns when the job was chosen to give way to another, or the zero time.
// As in Slurm, a job that is only suspended for another has none.
func (j Job) PreemptTime() time.Time {
	if !j.Evicted() || j.State == api.JobSuspended {
		return time.Time{}
	}
	return j.Stop.At
}

// Seconds counts from start, if there was one, to end or else to now. It takes
// whole seconds, so that it agrees with the printed times.
func (s *Style) Seconds(start, end time.Time) int64 {
	if start.IsZero() {
		return 0
	}
	return max(0, cmp.Or(end, s.Now).Unix()-start.Unix())
}
