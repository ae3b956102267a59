package slurmconf

import (
	"cmp"
	"math"
	"strings"

	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func (l *loader) buildPartitions(records, setRecords []section) {
	sets := l.nodeSets(setRecords)
	l.config.Defaults = l.readDefaults(l.cluster)
	defined := map[string]position{}
	chosen := -1
	for s := range overDefaults(records, "PartitionName") {
		name := s["PartitionName"]
		if first, repeated := defined[name.value]; repeated {
			l.faultf(name.at, "partition %.60s is already defined at %s", name.value, first)
			continue
		}
		if defined[name.value] = name.at; len(defined) > MaxPartitions {
			l.faultf(name.at, "a cluster has at most %d partitions", MaxPartitions)
			return
		}
		p := l.partition(s)
		p.Defaults = l.readDefaults(s)
		p.Nodes, p.AllNodes = l.members(s["Nodes"], sets)
		if p.Default {
			if chosen >= 0 {
				l.config.Partitions[chosen].Default = false
				l.notef(name.at, "%s replaces %s as the default partition", p.Name, l.config.Partitions[chosen].Name)
			}
			chosen = len(l.config.Partitions)
		}
		l.config.Partitions = append(l.config.Partitions, p)
	}
}

func (l *loader) partition(s section) api.Partition {
	priority := s.number("Priority", 1)
	p := api.Partition{
		Name:               s["PartitionName"].value,
		State:              l.partitionState(s["State"]),
		Default:            s.yes("Default", false),
		Hidden:             s.yes("Hidden", false),
		RootOnly:           s.yes("RootOnly", false),
		DisableRootJobs:    s.yes("DisableRootJobs", l.cluster.yes("DisableRootJobs", false)),
		MinNodes:           int(min(s.number("MinNodes", 0), math.MaxInt32)),
		MaxNodes:           int(min(finite(s.number("MaxNodes", 0)), math.MaxInt32)),
		Exclusive:          l.exclusive(s),
		LeastLoaded:        l.leastLoaded || s.yes("LLN", false),
		PriorityTier:       int(min(s.number("PriorityTier", priority), math.MaxUint16)),
		PriorityJobFactor:  int(min(s.number("PriorityJobFactor", priority), math.MaxUint16)),
		QOS:                fold(s["QOS"].value),
		RequireReservation: s.yes("ReqResv", false),
		PreemptMode:        l.partitionPreemptMode(s["PreemptMode"]),
		GraceSeconds:       int(finite(s.number("GraceTime", 0))),
		Billing:            l.weights(s["TRESBillingWeights"]),
		BillingText:        s["TRESBillingWeights"].value,
	}
	if p.Name == "" {
		l.faultf(s["PartitionName"].at, "a partition needs a name")
	}
	if s.number("MaxNodes", 1) == 0 {
		l.noteWord(s["MaxNodes"], "0", unsupported)
	}
	if !strings.EqualFold(s["AllowGroups"].value, "ALL") {
		p.AllowGroups = s["AllowGroups"].words()
	}
	p.AllowAccounts, p.DenyAccounts = l.access(s["AllowAccounts"], s["DenyAccounts"])
	p.AllowQOS, p.DenyQOS = l.access(s["AllowQos"], s["DenyQos"])
	l.readTimes(s, &p)

	l.choices(s["SelectTypeParameters"], "CR_Core CR_Core_Memory CR_Socket CR_Socket_Memory")
	if t := s["Topology"]; t.given() && t.value != "default" {
		if _, exists := l.sibling("topology.yaml"); !exists {
			l.faultf(t.at, "%s=%.60s needs a topology.yaml that defines it", t.key, t.value)
		}
	}
	return p
}

func (l *loader) partitionState(p pair) api.PartitionState {
	for _, state := range []api.PartitionState{api.PartitionUp, api.PartitionDown, api.PartitionDrain, api.PartitionInactive} {
		if !p.given() || strings.HasPrefix(strings.ToUpper(p.value), string(state)) {
			return state
		}
	}
	l.refuseWord(p, p.value, "UP DOWN DRAIN INACTIVE")
	return ""
}

// access reads a pair of lists of accounts or QOS, whose names have no case.
func (l *loader) access(allow, deny pair) (allowed, denied []string) {
	allow.value, deny.value = fold(allow.value), fold(deny.value)
	if allow.value == "" || allow.value == "all" {
		return nil, deny.words()
	}
	if deny.value != "" {
		l.notef(deny.at, "%s is ignored, since %s is set at %s", deny.key, allow.key, allow.at)
	}
	return allow.words(), nil
}

func (l *loader) readTimes(s section, p *api.Partition) {
	limit := func(name string) api.Minutes {
		if !s[name].given() {
			return 0
		}
		m, _ := slurmtext.ParseMinutes(s[name].value)
		if m == 0 {
			l.notef(s[name].at, "%s=%s is taken as not set", name, s[name].value)
		}
		return m
	}
	p.MaxTime = cmp.Or(limit("MaxTime"), api.Unlimited)
	if p.DefaultTime = limit("DefaultTime"); p.DefaultTime > p.MaxTime {
		l.notef(s["PartitionName"].at, "the DefaultTime of %s is more than its MaxTime, and is ignored", p.Name)
		p.DefaultTime = 0
	}
	if over := s["OverTimeLimit"]; over.given() {
		if n, ok := parseNumber(over.value); ok {
			p.OverTime = new(minutes(n))
		} else {
			l.notef(over.at, "%s=%.60s is not a number of minutes, and is ignored", over.key, over.value)
		}
	}
}

// exclusive reads Exclusive, and the three older keys that it replaces.
func (l *loader) exclusive(s section) api.Exclusive {
	rule := api.Shared
	if s.yes("ExclusiveUser", false) {
		rule = api.ExclusiveUser
	}
	if p := s["OverSubscribe"]; p.given() {
		switch mode, _, _ := strings.Cut(fold(p.value), ":"); mode {
		case "no":
		case "exclusive":
			rule = api.ExclusiveNode
		case "yes", "force":
			l.noteWord(p, p.value, unsupported)
		default:
			l.refuseWord(p, p.value, "NO YES FORCE EXCLUSIVE")
		}
	}
	topo := s["ExclusiveTopo"]
	switch l.choice(s["Exclusive"], "NO NODE USER TOPO") {
	case "no":
		return api.Shared
	case "node":
		return api.ExclusiveNode
	case "user":
		return api.ExclusiveUser
	case "topo":
		topo = s["Exclusive"]
	default:
		if !s.yes("ExclusiveTopo", false) {
			return rule
		}
	}
	l.notef(topo.at, "%s=%s gives jobs whole nodes, but not whole blocks or switches in this version", topo.key, topo.value)
	return api.ExclusiveNode
}
