package model

import (
	"cmp"
	"time"

	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// Job is one attempt at a job, or several tasks of an array that have not
// started. What can be derived, such as its priority and why it waits, is not here.
type Job struct {
	ID      api.JobID
	Attempt int // From zero; each requeue begins a new one.
	Array   *api.Array
	Owner   api.Identity
	// Key is the submission's request key, on the record that has the id it was given.
	Key string

	// Spec and Requested are shared between the tasks of an array.
	Spec        *api.JobSpec
	Requested   api.TRES
	Script      Digest
	Arguments   Digest
	Environment Digest

	State      api.JobState
	Hold       Hold
	Dependency api.Dependency

	Submitted time.Time
	Eligible  time.Time
	Started   time.Time
	Ended     time.Time
	// Paused is how long it has been suspended, not counting a suspension that still lasts.
	Paused time.Duration
	// Until is the time limit, if that was last given as an end time. Spec.TimeLimit is then rounded up from it.
	Until time.Time

	Partition string
	// Replicas[0] runs the batch script.
	Replicas []Replica
	Warned   bool // Spec.Warning has been sent.
	// Drained counts the nodes that its attempts have drained one after another.
	Drained int

	Exit api.ExitStatus
	// Ending is set from the moment that the attempt's end is decided.
	Ending *Ending
}

// Hold says why a job is held, and so who may release it. Its value is the job's reason.
type Hold api.ReasonCode

// The holds. Only an operator may release HeldByAdmin.
const (
	NotHeld         Hold = ""
	HeldByUser           = Hold(api.ReasonHeldByUser)
	HeldByAdmin          = Hold(api.ReasonHeldByAdmin)
	HeldOnRequeue        = Hold(api.ReasonHeldOnRequeue)
	HeldAfterFaults      = Hold(api.ReasonHeldAfterFaults)
)

// Ending is what becomes of an attempt once its last replica is released.
type Ending struct {
	State   api.JobState
	Stop    *api.Stop // Nil if the script ended by itself.
	Requeue bool      // Another attempt follows.
	AtOnce  bool      // Its processes get SIGKILL with no SIGTERM first.
}

// RunID numbers the replicas that the cluster has ever launched, in order. A
// node is sent its launches in that order too, so the highest one that it has
// seen tells which it has had, even after it has forgotten them.
type RunID uint64

// Replica is a part of an allocation and the launch that put it on its node.
type Replica struct {
	api.Replica
	Run RunID
	// Exclusive is how the replica holds its node, whether the job or its partition asked for that.
	Exclusive api.Exclusive
}

// Root returns the id of the job's array, or its own if it has none.
func (j *Job) Root() api.JobID {
	if j.Array != nil {
		return j.Array.Job
	}
	return j.ID
}

// Size returns the number of jobs that the record stands for.
func (j *Job) Size() int {
	if j.Array != nil {
		return j.Array.Tasks.Len()
	}
	return 1
}

// Ref returns the name by which users know the job.
func (j *Job) Ref() api.JobRef {
	if j.Array != nil {
		return api.JobRef{ID: j.Array.Job, Tasks: j.Array.Tasks}
	}
	return api.JobRef{ID: j.ID}
}

// Active reports whether the job holds resources.
func (j *Job) Active() bool { return j.State == api.JobRunning || j.State == api.JobCompleting }

// Limit returns when a job that has started reaches its time limit, and whether it has one.
// Without one the time lies thousands of years ahead.
func (j *Job) Limit() (time.Time, bool) {
	return cmp.Or(j.Until, After(j.Started, j.Spec.TimeLimit)), j.Spec.TimeLimit != api.Unlimited
}

// After returns t plus a number of minutes, which may exceed a time.Duration.
func After(t time.Time, m api.Minutes) time.Time {
	return time.Unix(t.Unix()+60*int64(m), int64(t.Nanosecond())).UTC()
}

// Nodes returns the job's nodes as a host list.
func (j *Job) Nodes() string {
	names := make([]string, len(j.Replicas))
	for i, r := range j.Replicas {
		names[i] = r.Node
	}
	return hostlist.Compress(names)
}

// Allocated sums what the job was granted.
func (j *Job) Allocated() api.TRES {
	if len(j.Replicas) == 0 {
		return nil
	}
	total := api.TRES{}
	for _, r := range j.Replicas {
		Count(total, r.Replica)
	}
	return total
}

// Count adds a replica to a total. Billing is the number of CPUs.
func Count(total api.TRES, r api.Replica) {
	total[api.ResourceNode] += api.One
	for _, granted := range r.Resources {
		total.Add(granted.Name, granted.Type, granted.Amount)
	}
	total[api.ResourceBilling] = total[api.ResourceCPU]
}

// Public returns the job as the REST interface shows it, less what only the
// scheduler knows: the reason and expected start of a waiting job.
func (j *Job) Public() api.Job {
	job := api.Job{
		ID: j.ID, Restarts: j.Attempt, Array: j.Array, Owner: j.Owner, Spec: *j.Spec,
		State: j.State, Reason: api.Reason{Code: j.reason()}, Priority: j.Priority(), Dependency: j.Dependency,
		Submitted: j.Submitted, Eligible: j.Eligible, Started: j.Started, Ended: j.Ended, Until: j.Until,
		Partition: j.Partition, Requested: j.Requested, Allocated: j.Allocated(), Exit: j.Exit,
	}
	if j.Ending != nil {
		job.Stop = j.Ending.Stop
	}
	if len(j.Replicas) == 0 {
		for _, c := range j.Spec.Components {
			job.Tasks += cmp.Or(c.Tasks, max(c.MinNodes, 1)*max(c.TasksPerNode, 1))
		}
		job.Tasks = max(job.Tasks, int(j.Requested[api.ResourceNode].Whole()))
		return job
	}
	job.Nodes = j.Nodes()
	job.Replicas = make([]api.Replica, len(j.Replicas))
	for i, r := range j.Replicas {
		job.Replicas[i] = r.Replica
		job.Tasks += r.Tasks
	}
	return job
}

// basePriority leaves room for any nice value on either side.
const basePriority = 1 << 31

// Priority orders the jobs of a partition tier; equal ones go by age. It is zero for a held job.
func (j *Job) Priority() uint32 {
	switch {
	case j.Hold != NotHeld:
		return 0
	case j.Spec.Priority > 0:
		return j.Spec.Priority
	default:
		return uint32(basePriority - int64(j.Spec.Nice))
	}
}

func (j *Job) reason() api.ReasonCode {
	switch {
	case j.Ending == nil:
		return api.ReasonCode(j.Hold)
	case j.Ending.State == api.JobTimeout:
		return api.ReasonTimeLimit
	case j.Ending.State == api.JobNodeFail:
		return api.ReasonNodeDown
	case j.Ending.Stop != nil && j.Ending.Stop.Cause == api.StopDependency:
		return api.ReasonDependencyNever
	case j.Ending.State != api.JobFailed:
		return ""
	case j.Ending.Stop != nil:
		return api.ReasonLaunchFailure
	case j.Exit.Signal != 0:
		return api.ReasonRaisedSignal
	default:
		return api.ReasonNonZeroExit
	}
}

// Step is the history of one step of one attempt. The core writes steps and never reads them back.
type Step struct {
	Job     api.JobID
	Attempt int
	api.Step
}

// Fate is as much of a job's latest attempt as a dependency needs to know.
type Fate struct {
	Job     api.JobID
	Root    api.JobID
	Tasks   api.IndexSet // Empty outside an array.
	State   api.JobState
	Started time.Time
}

// Fate returns the job's.
func (j *Job) Fate() Fate {
	return Fate{Job: j.ID, Root: j.Root(), Tasks: j.Ref().Tasks, State: j.State, Started: j.Started}
}
