package slurmconf

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// resetPeriods are in the order of model.ResetPeriod.
const resetPeriods = "NONE NOW DAILY WEEKLY MONTHLY QUARTERLY YEARLY"

// readPriority follows readTRES, since only what is tracked can have a weight.
func (l *loader) readPriority() {
	s, c := l.cluster, &l.config.Priority
	c.Multifactor = l.choice(s["PriorityType"], "priority/multifactor priority/basic") != "priority/basic"
	c.FavorSmall = s.yes("PriorityFavorSmall", false)
	c.MaxAge, c.Period, c.HalfLife = l.period("PriorityMaxAge"), l.period("PriorityCalcPeriod"), l.period("PriorityDecayHalfLife")

	reset := l.choice(s["PriorityUsageResetPeriod"], resetPeriods)
	c.Reset = model.ResetPeriod(max(slices.Index(strings.Fields(fold(resetPeriods)), reset), 0))
	if p := s["PriorityDecayHalfLife"]; c.Multifactor && c.HalfLife == 0 && reset == "" {
		l.faultf(p.at, "%s=0 needs a PriorityUsageResetPeriod", p.key)
	}
	p := s["PriorityCalcPeriod"]
	if m, _ := slurmtext.ParseMinutes(p.value); c.Period == 0 || m == api.Unlimited {
		l.faultf(p.at, "%s must be at least a minute, and not unlimited", p.key)
	}
	if c.Dampening = float64(l.number("FairShareDampeningFactor")); c.Dampening == 0 {
		c.Dampening = 1
		l.notef(s["FairShareDampeningFactor"].at, "FairShareDampeningFactor is raised to its least value, 1")
	}
	l.readPriorityFlags()
	l.readPriorityWeights()
}

func (l *loader) readPriorityWeights() {
	c := &l.config.Priority
	counts := func(name string) bool {
		p := l.cluster[name]
		if !c.Multifactor && p.given() && p.value != "0" {
			l.notef(p.at, "%s has no effect under priority/basic", p.key)
		}
		return c.Multifactor
	}
	weight := func(name string) float64 {
		if !counts(name) {
			return 0
		}
		return float64(l.number(name))
	}
	c.Weights = api.Factors{
		Age: weight("PriorityWeightAge"), Association: weight("PriorityWeightAssoc"), FairShare: weight("PriorityWeightFairShare"),
		JobSize: weight("PriorityWeightJobSize"), Partition: weight("PriorityWeightPartition"), QOS: weight("PriorityWeightQOS"),
	}
	if counts("PriorityWeightTRES") {
		c.Weights.TRES = l.weights(l.cluster["PriorityWeightTRES"])
	}
}

func (l *loader) readPriorityFlags() {
	c, p := &l.config.Priority, l.cluster["PriorityFlags"]
	for _, word := range p.words() {
		switch strings.ToUpper(word) {
		case "ACCRUE_ALWAYS":
			c.AccrueAlways = true
		case "SMALL_RELATIVE_TO_TIME":
			c.SmallRelativeToTime = true
		case "CALCULATE_RUNNING":
			c.CalculateRunning = true
		// Of two algorithms or two billing rules, Slurm takes the one that model lists later.
		case "FAIR_TREE": // The default, which older releases had to be asked for.
		case "NO_FAIR_TREE":
			c.FairShare = max(c.FairShare, model.ClassicFairShare)
		case "DEPTH_OBLIVIOUS":
			c.FairShare = model.DepthOblivious
		case "MAX_TRES":
			c.Billing = max(c.Billing, model.BillMax)
		case "MAX_TRES_GRES":
			c.Billing = model.BillMaxPlusGRES
		case "NO_NORMAL_ALL":
			c.RawAssociation, c.RawPartition, c.RawQOS, c.RawTRES = true, true, true, true
		case "NO_NORMAL_ASSOC":
			c.RawAssociation = true
		case "NO_NORMAL_PART":
			c.RawPartition = true
		case "NO_NORMAL_QOS":
			c.RawQOS = true
		case "NO_NORMAL_TRES":
			c.RawTRES = true
		case "INCR_ONLY":
			l.noteWord(p, word, unsupported)
		default:
			l.notef(p.at, "%s: %.60q is not one of Slurm's flags, and is ignored", p.key, word)
		}
	}
}

// shownPriorityFlags returns the flags that are in force, in Slurm's order.
func shownPriorityFlags(c *model.PriorityConfig) string {
	var words []string
	add := func(word string, set bool) {
		if set {
			words = append(words, word)
		}
	}
	allRaw := c.RawAssociation && c.RawPartition && c.RawQOS && c.RawTRES
	add("ACCRUE_ALWAYS", c.AccrueAlways)
	add("SMALL_RELATIVE_TO_TIME", c.SmallRelativeToTime)
	add("CALCULATE_RUNNING", c.CalculateRunning)
	add("DEPTH_OBLIVIOUS", c.FairShare == model.DepthOblivious)
	add("NO_FAIR_TREE", c.FairShare != model.FairTree)
	add("MAX_TRES", c.Billing == model.BillMax)
	add("MAX_TRES_GRES", c.Billing == model.BillMaxPlusGRES)
	add("NO_NORMAL_ALL", allRaw)
	add("NO_NORMAL_ASSOC", c.RawAssociation && !allRaw)
	add("NO_NORMAL_PART", c.RawPartition && !allRaw)
	add("NO_NORMAL_QOS", c.RawQOS && !allRaw)
	add("NO_NORMAL_TRES", c.RawTRES && !allRaw)
	return strings.Join(words, ",")
}
