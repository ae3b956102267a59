package slurmconf

import (
	"math"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func (l *loader) readPreemption() {
	c := &l.config.Preempt
	c.SuspendGrace, c.RequeueDelay = 2*time.Second, 2*time.Minute
	l.readPreemptType()
	// "-1" and UNLIMITED, which do not parse, turn it off.
	seconds, _ := slurmtext.ParseSeconds(l.cluster["PreemptExemptTime"].value)
	c.ExemptTime = time.Duration(min(seconds, math.MaxUint32)) * time.Second

	p := l.cluster["PreemptParameters"]
	for _, word := range p.words() {
		switch name, _, _ := strings.Cut(fold(word), "="); name {
		case "min_exempt_priority":
			n, _ := l.wordNumber(p, word, 0, math.MaxUint32)
			c.ExemptAbove = uint32(n)
		case "suspend_grace_time":
			if n, ok := l.wordNumber(p, word, 0, math.MaxUint16); ok {
				c.SuspendGrace = time.Duration(n) * time.Second
			}
		case "reclaim_licenses":
			c.ReclaimLicenses = true
		case "send_user_signal":
			c.SendUserSignal = true
		case "youngest_first":
			c.YoungestFirst = true
		case "reorder_count", "strict_order": // No victim that could be spared is ever taken.
			l.noteWord(p, word, plumbing)
		default:
			l.noteWord(p, word, unsupported)
		}
	}
	p = l.cluster["SlurmctldParameters"]
	for _, word := range p.words() {
		if fold(word) == "preempt_send_user_signal" {
			c.SendUserSignal = true
			l.notef(p.at, "of %s, %s alone is honoured, as PreemptParameters=send_user_signal", p.key, word)
		}
	}
}

func (l *loader) readPreemptType() {
	c, kind, mode := &l.config.Preempt, l.cluster["PreemptType"], l.cluster["PreemptMode"]
	switch l.choice(kind, "preempt/none preempt/partition_prio preempt/qos") {
	case "preempt/partition_prio":
		c.By = model.PreemptByPartition
	case "preempt/qos":
		c.By = model.PreemptByQOS
	}
	c.Mode = l.preemptMode(mode)
	switch acts := c.Mode.Action != "" && c.Mode.Action != api.PreemptOff; {
	case len(l.faults) > 0:
	case c.Mode.Action == api.PreemptSuspend && !c.Mode.Gang:
		l.faultf(mode.at, "%s=SUSPEND needs GANG too", mode.key)
	case acts && c.By == model.PreemptNever:
		l.faultf(mode.at, "%s=%s needs a PreemptType", mode.key, mode.value)
	case !acts && c.By != model.PreemptNever:
		l.faultf(kind.at, "%s=%s needs a PreemptMode of CANCEL, REQUEUE or SUSPEND", kind.key, kind.value)
	case c.Mode.Gang:
		l.notef(mode.at, "%s=GANG lets jobs be suspended, but they are not time-sliced in this version", mode.key)
	}
}

func (l *loader) preemptMode(p pair) api.PreemptMode {
	mode, err := slurmtext.ParsePreemptMode(strings.Join(p.words(), ","))
	if err != nil {
		l.faultf(p.at, "%s: %v", p.key, err)
	}
	return mode
}

// partitionPreemptMode returns a partition's own mode, or else the cluster's.
func (l *loader) partitionPreemptMode(p pair) api.PreemptMode {
	if !p.given() {
		return l.config.Preempt.Mode
	}
	mode := l.preemptMode(p)
	if mode.Gang {
		mode.Gang = false
		l.notef(p.at, "%s=GANG is for the whole cluster, and is ignored on a partition", p.key)
	}
	if mode.Action == "" {
		mode.Action = api.PreemptOff
		l.notef(p.at, "%s=%.60s means OFF on a partition, as in Slurm; leave it out for the cluster's mode", p.key, p.value)
	}
	return mode
}

func (l *loader) shownExemptTime() string {
	if m, _ := slurmtext.ParseMinutes(l.cluster["PreemptExemptTime"].value); m == api.Unlimited {
		return "NONE"
	}
	return slurmtext.FormatSeconds(int64(l.config.Preempt.ExemptTime / time.Second))
}
