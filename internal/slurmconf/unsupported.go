package slurmconf

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// checkUnsupported refuses what Slurm refuses in keys that have no effect, so
// that a file does not turn invalid on the day that they gain one.
func (l *loader) checkUnsupported() {
	l.checkPriority()
	l.checkPreemption()
	l.checkLicenses()
	l.choices(l.cluster["PrologFlags"], "Alloc Contain DeferBatch ForceRequeueOnFail NoHold RunInJob Serial X11 None")
	l.choices(l.cluster["PropagateResourceLimits"], resourceLimits)
	l.choices(l.cluster["PropagateResourceLimitsExcept"], resourceLimits)
	l.choices(l.cluster["DebugFlags"], debugFlags)
	if p := l.cluster["MCSParameters"]; p.given() && !l.cluster["MCSPlugin"].given() {
		l.faultf(p.at, "%s needs an MCSPlugin", p.key)
	}
}

const resourceLimits = `ALL NONE AS CORE CPU DATA FSIZE MEMLOCK NOFILE NPROC RSS STACK RLIMIT_AS RLIMIT_CORE
	RLIMIT_CPU RLIMIT_DATA RLIMIT_FSIZE RLIMIT_MEMLOCK RLIMIT_NOFILE RLIMIT_NPROC RLIMIT_RSS RLIMIT_STACK`

// debugFlags includes those that Slurm has dropped.
const debugFlags = `Accrue Agent AuditRPCs AuditTLS Backfill BackfillMap BurstBuffer Cgroup ConMgr CPU_Bind CpuFreq CpuFrequency
	Data DB_Archive DB_Assoc DB_Event DB_Job DB_QOS DB_Query DB_Reservation DB_Resource DB_Step DB_TRES DB_Usage DB_WCKey
	DBD_Agent Dependency Elasticsearch Energy ExtSensors Federation Filesystem FrontEnd Gang GLOB_SILENCE Gres HeteroJobs Hetjob
	Infiniband Interconnect JAG JobAccountGather JobComp JobContainer License Metrics MPI Namespace Net Network NetworkRaw
	NO_CONF_HASH NodeFeatures Power PowerSave Priority Profile Protocol Reservation Route Sack Script SelectType Steps Switch
	Task Thread TimeCray TLS TraceJobs Trigger Triggers Wiki WorkQ WorkQueue`

func (l *loader) checkPriority() {
	s := l.cluster
	multifactor := l.choice(s["PriorityType"], "priority/multifactor priority/basic") != "priority/basic"
	reset := l.choice(s["PriorityUsageResetPeriod"], "NONE NOW DAILY WEEKLY MONTHLY QUARTERLY YEARLY")
	if p := s["PriorityDecayHalfLife"]; multifactor && isZeroTime(p) && reset == "" {
		l.faultf(p.at, "%s=0 needs a PriorityUsageResetPeriod", p.key)
	}
	if p := s["PriorityCalcPeriod"]; isZeroTime(p) {
		l.faultf(p.at, "%s must be at least a minute", p.key)
	}
	if multifactor {
		l.checkWeights(s["PriorityWeightTRES"])
	}
}

func isZeroTime(p pair) bool {
	m, err := slurmtext.ParseMinutes(p.value)
	return p.given() && err == nil && m == 0
}

// checkWeights checks a list such as CPU=1.0,Mem=0.25G,GRES/gpu=2.
func (l *loader) checkWeights(p pair) {
	for _, item := range p.words() {
		name, weight, _ := strings.Cut(item, "=")
		if !slices.ContainsFunc(l.config.Tracked, func(t api.ResourceName) bool { return strings.EqualFold(string(t), name) }) {
			l.faultf(p.at, "%s: %.60q is not in AccountingStorageTRES", p.key, name)
		}
		if _, err := strconv.ParseFloat(strings.TrimRight(fold(weight), "kmgtpb"), 64); err != nil {
			l.faultf(p.at, "%s: the weight of %.60s is %.60q, which is not a number", p.key, name, weight)
		}
	}
}

const preemptModes = "OFF CANCEL REQUEUE SUSPEND GANG PRIORITY WITHIN CLUSTER ON"

func (l *loader) checkPreemption() {
	kind, mode := l.cluster["PreemptType"], l.cluster["PreemptMode"]
	preempts := oneOf(l.choice(kind, "preempt/none preempt/partition_prio preempt/qos"), "preempt/partition_prio preempt/qos")
	words := l.choices(mode, preemptModes)
	gang := slices.Contains(words, "gang")
	actions := slices.DeleteFunc(words, func(word string) bool { return oneOf(word, "gang priority within") })
	acts := len(actions) == 1 && !oneOf(actions[0], "off cluster")
	switch {
	case len(l.faults) > 0:
	case len(actions) > 1:
		l.faultf(mode.at, "%s takes only one of OFF, CANCEL, REQUEUE and SUSPEND", mode.key)
	case acts && oneOf(actions[0], "suspend on") && !gang:
		l.faultf(mode.at, "%s=SUSPEND needs GANG too", mode.key)
	case acts && !preempts:
		l.faultf(mode.at, "%s=%s needs a PreemptType", mode.key, mode.value)
	case preempts && !acts:
		l.faultf(kind.at, "%s=%s needs a PreemptMode of CANCEL, REQUEUE or SUSPEND", kind.key, kind.value)
	}
}

func (l *loader) checkLicenses() {
	p := l.cluster["Licenses"]
	for _, item := range strings.FieldsFunc(p.value, func(r rune) bool { return r == ',' || r == ';' }) {
		if name, count, counted := strings.Cut(item, ":"); counted && checkNumber(count, 1<<31) != nil {
			l.faultf(p.at, "%s: the count of %.60s is %.60q, which is not a number", p.key, name, count)
		}
	}
}
