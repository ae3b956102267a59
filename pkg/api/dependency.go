package api

import "time"

// Dependency is what a job waits for. In a Job it lists only the conditions
// that have not been met.
type Dependency struct {
	Any        bool        `json:"any,omitempty"` // One condition is enough.
	Conditions []Condition `json:"conditions,omitempty"`
}

// IsZero reports whether there is nothing to wait for.
func (d Dependency) IsZero() bool { return len(d.Conditions) == 0 }

// Impossible reports whether the dependency can never be met.
func (d Dependency) Impossible() bool {
	failed := 0
	for _, c := range d.Conditions {
		if c.Failed {
			failed++
		}
	}
	return failed > 0 && (!d.Any || failed == len(d.Conditions))
}

// Condition is one thing to wait for. The fields from WholeArray on are the
// controller's, and are ignored in a request.
type Condition struct {
	Kind ConditionKind `json:"kind"`
	// Job is a job, a whole array or, with Task, one task of an array.
	Job   JobID   `json:"job,omitempty"`
	Task  *int    `json:"task,omitempty"`
	Delay Minutes `json:"delay,omitempty"` // For After: how long after the start.

	WholeArray bool `json:"whole_array,omitempty"`
	Failed     bool `json:"failed,omitempty"` // It can no longer be met.
	// Failures counts the tasks of the array waited for that have ended badly so far.
	Failures int `json:"failures,omitempty"`
	// Due is when a delayed condition, whose job has started, will be met.
	Due time.Time `json:"due,omitzero"`
}

// ConditionKind is a type of dependency, by Slurm's name.
type ConditionKind string

// The kinds of condition.
const (
	After      ConditionKind = "after"      // The job has started or been cancelled.
	AfterAny   ConditionKind = "afterany"   // It has ended.
	AfterOK    ConditionKind = "afterok"    // It has ended well.
	AfterNotOK ConditionKind = "afternotok" // It has ended badly.
	AfterCorr  ConditionKind = "aftercorr"  // The array's task of the same index has ended well.
	Singleton  ConditionKind = "singleton"  // No earlier job of this user and name is left.
)
