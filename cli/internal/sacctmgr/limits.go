package sacctmgr

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sluice-hpc/sluice/cli/internal/table"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// A limitField is a limit as a setting and as a column.
type limitField struct {
	title           string // Also a name for it.
	names           string // The others, parted by spaces.
	shortest, width int
	// The limit that it stands for in an association and in a QOS; empty if they have none.
	ofAssociation, ofQOS api.LimitName
	// resource is set for the older fields that are one TRES of a limit.
	resource api.ResourceName
}

// An abbreviation means the first field that it fits.
var limitFields = []limitField{
	{"GrpCPUs", "", 6, 8, api.GrpTRES, api.GrpTRES, api.ResourceCPU},
	{"GrpCPUMins", "", 7, 11, api.GrpTRESMins, api.GrpTRESMins, api.ResourceCPU},
	{"GrpCPURunMins", "", 7, 13, api.GrpTRESRunMins, api.GrpTRESRunMins, api.ResourceCPU},
	{"GrpJobs", "", 4, 7, api.GrpJobs, api.GrpJobs, ""},
	{"GrpJobsAccrue", "", 8, 13, api.GrpJobsAccrue, api.GrpJobsAccrue, ""},
	{"GrpMem", "GrpMemory", 4, 7, api.GrpTRES, api.GrpTRES, api.ResourceMemory},
	{"GrpNodes", "", 4, 8, api.GrpTRES, api.GrpTRES, api.ResourceNode},
	{"GrpSubmit", "GrpSubmitJobs", 4, 9, api.GrpSubmitJobs, api.GrpSubmitJobs, ""},
	{"GrpTRES", "", 7, 13, api.GrpTRES, api.GrpTRES, ""},
	{"GrpTRESMins", "", 8, 13, api.GrpTRESMins, api.GrpTRESMins, ""},
	{"GrpTRESRunMins", "", 8, 13, api.GrpTRESRunMins, api.GrpTRESRunMins, ""},
	{"GrpWall", "", 4, 11, api.GrpWall, api.GrpWall, ""},
	{"MaxCPUs", "MaxCPUsPerJob", 6, 8, api.MaxTRESPerJob, api.MaxTRESPerJob, api.ResourceCPU},
	{"MaxCPUMins", "MaxCPUMinsPerJob", 7, 11, api.MaxTRESMinsPerJob, api.MaxTRESMinsPerJob, api.ResourceCPU},
	{"MaxCPUsPU", "MaxCPUsPerUser", 9, 9, "", api.MaxTRESPerUser, api.ResourceCPU},
	{"MaxJobs", "", 4, 7, api.MaxJobs, api.MaxJobsPerUser, ""},
	{"MaxJobsAccrue", "", 8, 13, api.MaxJobsAccrue, "", ""},
	{"MaxJobsAccruePA", "MaxJobsAccruePerAccount MaxJobsAccruePerAcct", 17, 15, "", api.MaxJobsAccruePerAccount, ""},
	{"MaxJobsAccruePU", "MaxJobsAccruePerUser", 17, 15, "", api.MaxJobsAccruePerUser, ""},
	{"MaxJobsPA", "MaxJobsPerAccount MaxJobsPerAcct", 11, 9, "", api.MaxJobsPerAccount, ""},
	{"MaxJobsPU", "MaxJobsPerUser", 11, 9, "", api.MaxJobsPerUser, ""},
	{"MaxNodes", "MaxNodesPerJob", 4, 8, api.MaxTRESPerJob, api.MaxTRESPerJob, api.ResourceNode},
	{"MaxNodesPU", "MaxNodesPerUser", 12, 10, "", api.MaxTRESPerUser, api.ResourceNode},
	{"MaxSubmit", "MaxSubmitJobs", 4, 9, api.MaxSubmitJobs, api.MaxSubmitJobsPerUser, ""},
	{"MaxSubmitPU", "MaxSubmitJobsPU MaxSubmitJobsPerUser", 10, 11, "", api.MaxSubmitJobsPerUser, ""},
	{"MaxSubmitPA", "MaxSubmitJobsPA MaxSubmitJobsPerAccount MaxSubmitJobsPerAcct", 17, 11, "", api.MaxSubmitJobsPerAccount, ""},
	{"MaxTRES", "MaxTRESPJ MaxTRESPerJob", 11, 13, api.MaxTRESPerJob, api.MaxTRESPerJob, ""},
	{"MaxTRESMins", "MaxTRESMinsPJ MaxTRESMinsPerJob", 8, 13, api.MaxTRESMinsPerJob, api.MaxTRESMinsPerJob, ""},
	{"MaxTRESPA", "MaxTRESPerAccount MaxTRESPerAcct", 11, 13, "", api.MaxTRESPerAccount, ""},
	{"MaxTRESPerNode", "MaxTRESPN", 11, 14, api.MaxTRESPerNode, api.MaxTRESPerNode, ""},
	{"MaxTRESPU", "MaxTRESPerUser", 11, 13, "", api.MaxTRESPerUser, ""},
	{"MaxTRESRunMinsPU", "MaxTRESRunMinsPerUser", 16, 16, "", api.MaxTRESRunMinsPerUser, ""},
	{"MaxTRESRunMinsPA", "MaxTRESRunMinsPerAccount MaxTRESRunMinsPerAcct", 18, 16, "", api.MaxTRESRunMinsPerAccount, ""},
	{"MaxWall", "MaxWallDurationPerJob", 4, 11, api.MaxWallDurationPerJob, api.MaxWallDurationPerJob, ""},
	{"MinCPUs", "MinCPUsPerJob", 7, 8, "", api.MinTRESPerJob, api.ResourceCPU},
	{"MinPrioThres", "MinPrioThreshold", 4, 12, api.MinPrioThreshold, api.MinPrioThreshold, ""},
	{"MinTRES", "MinTRESPerJob", 7, 13, "", api.MinTRESPerJob, ""},
}

func (f limitField) limit(ofQOS bool) api.LimitName {
	if ofQOS {
		return f.ofQOS
	}
	return f.ofAssociation
}

func (f limitField) isList() bool { return strings.Contains(f.title, "TRES") }
func (f limitField) isTime() bool { return strings.HasSuffix(f.title, "Wall") }

func (f limitField) format(limits api.Limits, ofQOS bool) string {
	name := f.limit(ofQOS)
	amount, hasAmount := limits.TRES[name][f.resource]
	switch n, hasCount := limits.Counts[name]; {
	case f.isList():
		return slurmtext.FormatTRES(limits.TRES[name])
	case hasAmount:
		return amount.String()
	case hasCount && f.isTime():
		return slurmtext.FormatSeconds(60 * n)
	case hasCount:
		return strconv.FormatInt(n, 10)
	}
	return ""
}

// limitColumns is made once, since a dump looks a limit up for each that it sets.
var limitColumns = sync.OnceValue(func() (columns []table.Column[row]) {
	for _, f := range limitFields {
		c := table.Column[row]{Name: f.title, Aliases: strings.Fields(f.names), Shortest: f.shortest, Width: f.width, Overflow: table.Spill}
		if f.isList() {
			c.Overflow = table.Mark
		}
		c.Value = func(r row) string {
			if r.qos != nil {
				return f.format(r.qos.Limits, true)
			}
			return f.format(r.policy.Limits, false)
		}
		columns = append(columns, c)
	}
	return columns
})

// limitEdits are the limits that a command sets.
type limitEdits struct {
	counts map[api.LimitName]int64
	tres   map[api.LimitName]tresEdits
}

func (e *limitEdits) add(ofQOS bool, c clause) (shown api.Setting, err error) {
	column, found := table.Find(limitColumns(), c.key)
	if !found {
		return shown, errUnknownKey
	}
	f := limitFields[slices.IndexFunc(limitFields, func(f limitField) bool { return f.title == column.Name })]
	name := f.limit(ofQOS)
	shown = api.Setting{Key: strings.TrimSuffix(string(name), "DurationPerJob"), Value: c.value}
	switch {
	case name == "":
		return shown, errUnknownKey
	case f.resource != "":
		shown.Value = string(f.resource) + "=" + c.value
		return shown, e.addTRES(name, shown.Value)
	case f.isList():
		return shown, e.addTRES(name, c.value)
	}
	var n int64
	if f.isTime() {
		var minutes api.Minutes
		minutes, err = slurmtext.ParseMinutes(c.value)
		if n, shown.Value = int64(minutes), slurmtext.FormatMinutes(minutes); minutes == api.Unlimited {
			n = -1
		}
	} else {
		n, err = parseNumber(c.value, -1)
	}
	if e.counts == nil {
		e.counts = map[api.LimitName]int64{}
	}
	e.counts[name] = n
	return shown, err
}

func (e *limitEdits) addTRES(limit api.LimitName, list string) error {
	if e.tres == nil {
		e.tres = map[api.LimitName]tresEdits{}
	}
	edits := e.tres[limit]
	err := edits.add(list)
	e.tres[limit] = edits
	return err
}

// over returns the edit for a record that has the given limits of its own.
func (e *limitEdits) over(own api.Limits) api.Limits {
	limits := api.Limits{Counts: e.counts}
	if len(e.tres) > 0 {
		limits.TRES = map[api.LimitName]api.TRES{}
	}
	for name, edits := range e.tres {
		limits.TRES[name] = edits.over(own.TRES[name])
	}
	return limits
}
