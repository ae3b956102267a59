package api

// Weights gives what one unit of each resource counts for. Memory is in MiB.
type Weights map[ResourceName]float64

// Factors has a number for each term of the multifactor priority.
type Factors struct {
	Age         float64 `json:"age,omitempty"`
	Association float64 `json:"association,omitempty"`
	FairShare   float64 `json:"fair_share,omitempty"`
	JobSize     float64 `json:"job_size,omitempty"`
	Partition   float64 `json:"partition,omitempty"`
	QOS         float64 `json:"qos,omitempty"`
	TRES        Weights `json:"tres,omitempty"`
}

// PriorityList explains the priorities of the jobs that wait for nothing but their turn, in order of id.
type PriorityList struct {
	// Multifactor is false under priority/basic, which has no factors to list.
	Multifactor bool          `json:"multifactor"`
	Weights     Factors       `json:"weights"`
	Jobs        []JobPriority `json:"jobs"`
}

// JobPriority is a job's priority in one of its partitions, under one of its QOS.
type JobPriority struct {
	Job       JobID    `json:"job"`
	Owner     Identity `json:"owner"`
	Account   string   `json:"account"`
	Partition string   `json:"partition"`
	QOS       string   `json:"qos"`

	Priority uint32 `json:"priority"`
	// Fixed says that the priority was set directly, so that the factors do not count.
	Fixed   bool    `json:"fixed,omitempty"`
	Factors Factors `json:"factors"` // Before they are weighted.
	Site    int32   `json:"site,omitempty"`
	Nice    int32   `json:"nice,omitempty"`
}

// ShareList is the standing of every association, in the order of Accounts.Associations.
type ShareList struct {
	// FairTree is false under the classic and the depth-oblivious algorithm, which have no LevelFS.
	FairTree bool    `json:"fair_tree"`
	Shares   []Share `json:"shares"`
}

// Share is one association's standing in fair-share.
type Share struct {
	AssociationKey
	Depth  int    `json:"depth"` // Root's own association has 0, and its users and accounts 1.
	Shares Shares `json:"shares"`

	NormalShares   float64 `json:"normal_shares"`
	Usage          float64 `json:"usage"` // Decayed seconds of billing, of the whole subtree.
	NormalUsage    float64 `json:"normal_usage"`
	EffectiveUsage float64 `json:"effective_usage"`
	// LevelFS is nil where it is infinite.
	LevelFS *float64 `json:"level_fs,omitempty"`
	// FairShare is the factor, from 0 to 1. Under Fair Tree only users have one.
	FairShare float64 `json:"fair_share"`

	// UsedMinutes is what counts against GrpTRESMins, which is Budget, and RunMinutes against GrpTRESRunMins.
	UsedMinutes Weights `json:"used_minutes,omitempty"`
	RunMinutes  Weights `json:"run_minutes,omitempty"`
	Budget      TRES    `json:"budget,omitempty"`
}
