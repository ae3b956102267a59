package api

// PreemptMode says what becomes of a job that is preempted, and widens or narrows who may preempt.
type PreemptMode struct {
	Action PreemptAction `json:"action,omitempty"`
	// Gang is what Slurm requires beside PreemptSuspend. Jobs are not time-sliced.
	Gang bool `json:"gang,omitempty"`
	// Within lets a job preempt one of its own QOS that has a lower priority.
	Within bool `json:"within,omitempty"`
	// Priority lets a job preempt only those that have a lower priority.
	Priority bool `json:"priority,omitempty"`
}

// PreemptAction is what is done to a victim. If a QOS or partition has none, the cluster's applies.
type PreemptAction string

// The actions.
const (
	PreemptOff     PreemptAction = "off"
	PreemptCancel  PreemptAction = "cancel"
	PreemptRequeue PreemptAction = "requeue" // Cancels a job that may not be requeued.
	PreemptSuspend PreemptAction = "suspend" // Frees the CPUs, and nothing else.
)
