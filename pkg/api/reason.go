package api

// Reason says why a job waits, or why it ended as it did, with the facts behind it.
type Reason struct {
	Code ReasonCode `json:"code,omitempty"`
	// Nodes is a host list of the down or drained nodes without which the job cannot
	// start. The code is ReasonNodesUnavailable if it named them, and else ReasonResources.
	Nodes string `json:"nodes,omitempty"`
	// Asked and Limit are the two sides of a limit that is in the way, in its own unit.
	Asked int64 `json:"asked,omitempty"`
	Limit int64 `json:"limit,omitempty"`
	// Behind is the job ahead, for ReasonPriority.
	Behind JobID `json:"behind,omitempty"`
}

// ReasonCode is Slurm's word for a reason. It is empty where Slurm says "None".
type ReasonCode string

// Why a job waits.
const (
	ReasonResources          ReasonCode = "Resources"
	ReasonPriority           ReasonCode = "Priority"
	ReasonHeldByUser         ReasonCode = "JobHeldUser"
	ReasonHeldByAdmin        ReasonCode = "JobHeldAdmin"
	ReasonHeldOnRequeue      ReasonCode = "job requeued in held state"
	ReasonHeldAfterFaults    ReasonCode = "launch failed requeued held"
	ReasonBeginTime          ReasonCode = "BeginTime"
	ReasonDependency         ReasonCode = "Dependency"
	ReasonDependencyNever    ReasonCode = "DependencyNeverSatisfied"
	ReasonArrayTaskLimit     ReasonCode = "JobArrayTaskLimit"
	ReasonPartitionDown      ReasonCode = "PartitionDown"
	ReasonPartitionInactive  ReasonCode = "PartitionInactive"
	ReasonPartitionTimeLimit ReasonCode = "PartitionTimeLimit"
	ReasonPartitionNodeLimit ReasonCode = "PartitionNodeLimit"
	ReasonPartitionConfig    ReasonCode = "PartitionConfig"
	ReasonNodesUnavailable   ReasonCode = "ReqNodeNotAvail"
	ReasonBadConstraints     ReasonCode = "BadConstraints"
	ReasonInvalidAccount     ReasonCode = "InvalidAccount"
	ReasonInvalidQOS         ReasonCode = "InvalidQOS"
	ReasonSystemFailure      ReasonCode = "SystemFailure"
)

// Why a job ended badly.
const (
	ReasonNonZeroExit   ReasonCode = "NonZeroExitCode"
	ReasonRaisedSignal  ReasonCode = "RaisedSignal"
	ReasonTimeLimit     ReasonCode = "TimeLimit"
	ReasonNodeDown      ReasonCode = "NodeDown"
	ReasonLaunchFailure ReasonCode = "JobLaunchFailure"
)
