package api

// Partition is a named set of nodes with rules for the jobs that use it.
type Partition struct {
	Name string `json:"name"`
	// Nodes is a host list. With AllNodes, it also takes in nodes that join later.
	Nodes    string         `json:"nodes"`
	AllNodes bool           `json:"all_nodes,omitempty"`
	State    PartitionState `json:"state"`
	Default  bool           `json:"default,omitempty"`
	Hidden   bool           `json:"hidden,omitempty"`

	// Empty lists allow everyone. A Deny list counts only if its Allow list is empty.
	AllowGroups     []string `json:"allow_groups,omitempty"`
	AllowAccounts   []string `json:"allow_accounts,omitempty"`
	DenyAccounts    []string `json:"deny_accounts,omitempty"`
	AllowQOS        []string `json:"allow_qos,omitempty"`
	DenyQOS         []string `json:"deny_qos,omitempty"`
	RootOnly        bool     `json:"root_only,omitempty"`
	DisableRootJobs bool     `json:"disable_root_jobs,omitempty"`

	DefaultTime Minutes `json:"default_time,omitempty"` // MaxTime if not given.
	MaxTime     Minutes `json:"max_time"`
	// OverTime is how long a job may outrun its limit; the cluster's if nil.
	OverTime *Minutes `json:"over_time,omitempty"`
	MinNodes int      `json:"min_nodes,omitempty"`
	MaxNodes int      `json:"max_nodes,omitempty"` // Zero is no limit.

	Defaults    Defaults  `json:"defaults,omitzero"`
	Exclusive   Exclusive `json:"exclusive,omitempty"` // Imposed on every job.
	LeastLoaded bool      `json:"least_loaded,omitempty"`

	PriorityTier      int `json:"priority_tier"`
	PriorityJobFactor int `json:"priority_job_factor"`

	QOS                string `json:"qos,omitempty"` // Its limits bind every job in the partition.
	RequireReservation bool   `json:"require_reservation,omitempty"`
	// PreemptMode is the cluster's unless the partition sets one.
	PreemptMode  PreemptMode `json:"preempt_mode,omitzero"`
	GraceSeconds int         `json:"grace_seconds,omitempty"`
	// Billing is empty if jobs are billed by the CPU. BillingText is how it was written.
	Billing     Weights `json:"billing,omitempty"`
	BillingText string  `json:"billing_text,omitempty"`

	// Closed is set in a reply if the caller's groups may not use the partition.
	Closed bool `json:"closed,omitempty"`
}

// Defaults sizes what a job leaves unsaid. A partition's override the cluster's.
type Defaults struct {
	Memory       MemoryRate `json:"memory,omitzero"`     // DefMemPerCPU or DefMemPerNode.
	MaxMemory    MemoryRate `json:"max_memory,omitzero"` // MaxMemPerCPU or MaxMemPerNode.
	MemoryPerGPU int64      `json:"memory_per_gpu_mib,omitempty"`
	CPUsPerGPU   int        `json:"cpus_per_gpu,omitempty"`
}

// MemoryRate is memory for each CPU or each node. The zero value means that none
// is set, and zero MiB per node that there is no limit.
type MemoryRate struct {
	MiB int64 `json:"mib"`
	Per Per   `json:"per"`
}

// PartitionState says whether a partition takes and starts jobs.
type PartitionState string

// The states.
const (
	PartitionUp       PartitionState = "UP"       // Takes and starts them.
	PartitionDown     PartitionState = "DOWN"     // Only takes them.
	PartitionDrain    PartitionState = "DRAIN"    // Only starts them.
	PartitionInactive PartitionState = "INACTIVE" // Does neither.
)

// PartitionUpdate edits a partition until the configuration is next reloaded.
// A nil field is left alone.
type PartitionUpdate struct {
	Nodes             *string         `json:"nodes,omitempty"` // A host list, or "ALL".
	State             *PartitionState `json:"state,omitempty"`
	Default           *bool           `json:"default,omitempty"`
	Hidden            *bool           `json:"hidden,omitempty"`
	AllowGroups       *[]string       `json:"allow_groups,omitempty"`
	AllowAccounts     *[]string       `json:"allow_accounts,omitempty"`
	DenyAccounts      *[]string       `json:"deny_accounts,omitempty"`
	AllowQOS          *[]string       `json:"allow_qos,omitempty"`
	DenyQOS           *[]string       `json:"deny_qos,omitempty"`
	RootOnly          *bool           `json:"root_only,omitempty"`
	DisableRootJobs   *bool           `json:"disable_root_jobs,omitempty"`
	DefaultTime       *Minutes        `json:"default_time,omitempty"`
	MaxTime           *Minutes        `json:"max_time,omitempty"`
	OverTime          *Minutes        `json:"over_time,omitempty"`
	MinNodes          *int            `json:"min_nodes,omitempty"`
	MaxNodes          *int            `json:"max_nodes,omitempty"`
	DefaultMemory     *MemoryRate     `json:"default_memory,omitempty"`
	MaxMemory         *MemoryRate     `json:"max_memory,omitempty"`
	Exclusive         *Exclusive      `json:"exclusive,omitempty"`
	LeastLoaded       *bool           `json:"least_loaded,omitempty"`
	PriorityTier      *int            `json:"priority_tier,omitempty"`
	PriorityJobFactor *int            `json:"priority_job_factor,omitempty"`

	QOS                *string      `json:"qos,omitempty"`
	RequireReservation *bool        `json:"require_reservation,omitempty"`
	PreemptMode        *PreemptMode `json:"preempt_mode,omitempty"`
	GraceSeconds       *int         `json:"grace_seconds,omitempty"`
}
