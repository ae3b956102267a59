package api

// LimitName is a limit by its full name in sacctmgr.
type LimitName string

// The limits of both associations and QOS.
const (
	GrpJobs               LimitName = "GrpJobs"
	GrpJobsAccrue         LimitName = "GrpJobsAccrue"
	GrpSubmitJobs         LimitName = "GrpSubmitJobs"
	GrpWall               LimitName = "GrpWall"
	GrpTRES               LimitName = "GrpTRES"
	GrpTRESMins           LimitName = "GrpTRESMins"
	GrpTRESRunMins        LimitName = "GrpTRESRunMins"
	MaxWallDurationPerJob LimitName = "MaxWallDurationPerJob"
	MaxTRESPerJob         LimitName = "MaxTRESPerJob"
	MaxTRESPerNode        LimitName = "MaxTRESPerNode"
	MaxTRESMinsPerJob     LimitName = "MaxTRESMinsPerJob"
	MinPrioThreshold      LimitName = "MinPrioThreshold"
)

// The limits of associations alone.
const (
	MaxJobs       LimitName = "MaxJobs"
	MaxJobsAccrue LimitName = "MaxJobsAccrue"
	MaxSubmitJobs LimitName = "MaxSubmitJobs"
)

// The limits of QOS alone.
const (
	MaxJobsPerAccount        LimitName = "MaxJobsPerAccount"
	MaxJobsPerUser           LimitName = "MaxJobsPerUser"
	MaxJobsAccruePerAccount  LimitName = "MaxJobsAccruePerAccount"
	MaxJobsAccruePerUser     LimitName = "MaxJobsAccruePerUser"
	MaxSubmitJobsPerAccount  LimitName = "MaxSubmitJobsPerAccount"
	MaxSubmitJobsPerUser     LimitName = "MaxSubmitJobsPerUser"
	MaxTRESPerAccount        LimitName = "MaxTRESPerAccount"
	MaxTRESPerUser           LimitName = "MaxTRESPerUser"
	MaxTRESRunMinsPerAccount LimitName = "MaxTRESRunMinsPerAccount"
	MaxTRESRunMinsPerUser    LimitName = "MaxTRESRunMinsPerUser"
	MinTRESPerJob            LimitName = "MinTRESPerJob"
)

// Limits holds the limits that are set: those with TRES in their name in TRES,
// and the others in Counts. In an edit, a negative value clears one.
type Limits struct {
	Counts map[LimitName]int64 `json:"counts,omitempty"` // Jobs, or minutes.
	TRES   map[LimitName]TRES  `json:"tres,omitempty"`
}
