package limit

import (
	"strings"

	"github.com/sluice-hpc/sluice/ctld/internal/usage"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// measure is what a limit bounds.
type measure uint8

const (
	running      measure = iota // Jobs that hold resources.
	submitted                   // Jobs that have not ended.
	accruing                    // Jobs that gain priority by waiting.
	held                        // A resource, over the jobs that hold it.
	consumed                    // Decayed minutes of a resource.
	remaining                   // The minutes of a resource that running jobs may yet use.
	ofJob                       // A resource of one job.
	leastOfJob                  // The same, from below.
	ofNode                      // A resource of one job, on its average node.
	minutesOfJob                // A resource of one job, times its time limit.
	threshold                   // The priority below which no start is promised.
)

// cover says which of the jobs of a QOS or association are counted together.
type cover uint8

const (
	group cover = iota
	eachUser
	eachAccount
)

// kind is one of Slurm's limits.
type kind struct {
	name    api.LimitName
	measure measure
	covers  cover
	// hides is the limit of associations that this one of a QOS takes the place of, besides its namesake.
	hides api.LimitName
	// pattern is Slurm's word for it, in which ^ is "QOS" or "Assoc" and * is the resource.
	pattern string
	// limited lists the resources, as spelled in the word, for which the word ends in "Limit".
	limited string
}

// kinds is in the order in which Slurm tests the limits of one level.
var kinds = []kind{
	{name: api.GrpJobs, measure: running, pattern: "^GrpJobsLimit"},
	{name: api.GrpWall, measure: consumed, pattern: "^GrpWallLimit"},
	{name: api.MaxJobsPerAccount, measure: running, covers: eachAccount, hides: api.MaxJobs, pattern: "MaxJobsPerAccount"},
	{name: api.MaxJobsPerUser, measure: running, covers: eachUser, hides: api.MaxJobs, pattern: "QOSMaxJobsPerUserLimit"},
	{name: api.MaxJobs, measure: running, covers: eachUser, pattern: "AssocMaxJobsLimit"},
	{name: api.MaxWallDurationPerJob, measure: minutesOfJob, covers: eachUser, pattern: "^MaxWallDurationPerJobLimit"},

	{name: api.GrpTRESMins, measure: consumed, pattern: "^Grp*Minutes", limited: "CPU"},
	{name: api.GrpTRES, measure: held, pattern: "^Grp*", limited: "Cpu Mem Node"},
	{name: api.GrpTRESRunMins, measure: remaining, pattern: "^Grp*RunMinutes", limited: "CPU"},
	{name: api.MaxTRESMinsPerJob, measure: minutesOfJob, covers: eachUser, pattern: "^Max*MinutesPerJob", limited: "Cpu"},
	{name: api.MaxTRESPerJob, measure: ofJob, covers: eachUser, pattern: "^Max*PerJob", limited: "Cpu Node"},
	{name: api.MaxTRESPerNode, measure: ofNode, covers: eachUser, pattern: "^Max*PerNode"},
	{name: api.MinTRESPerJob, measure: leastOfJob, covers: eachUser, pattern: "QOSMin*"},
	{name: api.MaxTRESPerAccount, measure: held, covers: eachAccount, pattern: "Max*PerAccount"},
	{name: api.MaxTRESPerUser, measure: held, covers: eachUser, pattern: "QOSMax*PerUser", limited: "Cpu Node"},
	{name: api.MaxTRESRunMinsPerAccount, measure: remaining, covers: eachAccount, pattern: "Max*RunMinsPerAccount"},
	{name: api.MaxTRESRunMinsPerUser, measure: remaining, covers: eachUser, pattern: "Max*RunMinsPerUser"},

	{name: api.GrpSubmitJobs, measure: submitted, pattern: "^GrpSubmitJobsLimit"},
	{name: api.MaxSubmitJobsPerAccount, measure: submitted, covers: eachAccount, hides: api.MaxSubmitJobs, pattern: "MaxSubmitJobsPerAccount"},
	{name: api.MaxSubmitJobsPerUser, measure: submitted, covers: eachUser, hides: api.MaxSubmitJobs, pattern: "QOSMaxSubmitJobPerUserLimit"},
	{name: api.MaxSubmitJobs, measure: submitted, covers: eachUser, pattern: "AssocMaxSubmitJobLimit"},

	{name: api.GrpJobsAccrue, measure: accruing},
	{name: api.MaxJobsAccruePerAccount, measure: accruing, covers: eachAccount, hides: api.MaxJobsAccrue},
	{name: api.MaxJobsAccruePerUser, measure: accruing, covers: eachUser, hides: api.MaxJobsAccrue},
	{name: api.MaxJobsAccrue, measure: accruing, covers: eachUser},
	{name: api.MinPrioThreshold, measure: threshold, covers: eachUser},
}

// timed reports whether the limit is in minutes.
func (k *kind) timed() bool {
	return k.measure == consumed || k.measure == remaining || k.measure == minutesOfJob
}

// stage puts the limits on jobs and wall time, of every level, before those on resources.
func (r *rule) stage() int {
	if r.resource == usage.Wall {
		return 0
	}
	return 1
}

// word returns Slurm's word for a job that the rule holds back. Its irregular spellings are Slurm's.
func (r *rule) word() api.ReasonCode {
	level, thing := "Assoc", "Unknown"
	if r.scope.QOS != "" {
		level = "QOS"
	}
	_, generic := r.resource.GRES()
	_, license := r.resource.License()
	switch {
	case generic:
		thing = "GRES"
	case license:
		thing = "License"
	case r.resource == api.ResourceCPU && r.limited == "CPU":
		thing = "CPU"
	case r.resource == api.ResourceCPU:
		thing = "Cpu"
	case r.resource == api.ResourceMemory && (level == "Assoc" || r.name == api.GrpTRES):
		thing = "Mem"
	case r.resource == api.ResourceMemory:
		thing = "Memory"
	case r.resource == api.ResourceNode:
		thing = "Node"
	case r.resource == api.ResourceBilling:
		thing = "Billing"
	}
	word := strings.Replace(strings.Replace(r.pattern, "^", level, 1), "*", thing, 1)
	switch {
	case strings.Contains(r.limited, thing):
		word += "Limit"
	case word == "QOSMinCpu":
		word += "NotSatisfied"
	}
	return api.ReasonCode(word)
}
