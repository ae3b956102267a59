package api

import "slices"

// QOS is a quality of service.
type QOS struct {
	Name        string    `json:"name"`
	Description string    `json:"description,omitempty"`
	Priority    uint32    `json:"priority,omitempty"`
	Flags       []QOSFlag `json:"flags,omitempty"`

	Preempt      []string    `json:"preempt,omitempty"` // The QOS whose jobs it may evict.
	PreemptMode  PreemptMode `json:"preempt_mode,omitzero"`
	GraceSeconds int64       `json:"grace_seconds,omitempty"`
	// ExemptSeconds is how long its jobs run before they can be evicted; the cluster's if nil.
	ExemptSeconds *int64 `json:"exempt_seconds,omitempty"`

	UsageFactor float64 `json:"usage_factor"`
	// UsageThreshold, with QOSEnforceUsageThreshold, keeps out associations whose fair-share is below it.
	UsageThreshold float64 `json:"usage_threshold,omitempty"`
	// LimitFactor scales the TRES limits of its jobs' associations. Zero leaves them as they are.
	LimitFactor float64 `json:"limit_factor,omitempty"`
	Limits      Limits  `json:"limits,omitzero"`
}

// Has reports whether a flag is set.
func (q *QOS) Has(flag QOSFlag) bool { return slices.Contains(q.Flags, flag) }

// QOSFlag is a flag by its name in sacctmgr.
type QOSFlag string

// The flags.
const (
	QOSDenyOnLimit           QOSFlag = "DenyOnLimit"
	QOSEnforceUsageThreshold QOSFlag = "EnforceUsageThreshold"
	QOSNoDecay               QOSFlag = "NoDecay"
	QOSNoReserve             QOSFlag = "NoReserve"
	QOSOverPartQOS           QOSFlag = "OverPartQOS"
	QOSPartitionMaxNodes     QOSFlag = "PartitionMaxNodes"
	QOSPartitionMinNodes     QOSFlag = "PartitionMinNodes"
	QOSPartitionTimeLimit    QOSFlag = "PartitionTimeLimit"
	QOSRelative              QOSFlag = "Relative"
	QOSRequiresReservation   QOSFlag = "RequiresReservation"
	QOSUsageFactorSafe       QOSFlag = "UsageFactorSafe"
)

// QOSFlags returns every flag, in the order in which Slurm prints them.
func QOSFlags() []QOSFlag {
	return []QOSFlag{
		QOSDenyOnLimit, QOSEnforceUsageThreshold, QOSPartitionMinNodes, QOSPartitionMaxNodes, QOSPartitionTimeLimit,
		QOSRequiresReservation, QOSOverPartQOS, QOSNoReserve, QOSNoDecay, QOSRelative, QOSUsageFactorSafe,
	}
}

// QOSPatch is an edit of a QOS. An empty ListSet clears its list.
type QOSPatch struct {
	Name           string       `json:"name"`
	Description    *string      `json:"description,omitempty"`
	Priority       *uint32      `json:"priority,omitempty"`
	Flags          *ListSet     `json:"flags,omitempty"`
	Preempt        *ListSet     `json:"preempt,omitempty"`
	PreemptMode    *PreemptMode `json:"preempt_mode,omitempty"`
	GraceSeconds   *int64       `json:"grace_seconds,omitempty"`
	ExemptSeconds  *int64       `json:"exempt_seconds,omitempty"` // Negative for the cluster's.
	UsageFactor    *float64     `json:"usage_factor,omitempty"`
	UsageThreshold *float64     `json:"usage_threshold,omitempty"`
	LimitFactor    *float64     `json:"limit_factor,omitempty"`
	Limits         Limits       `json:"limits,omitzero"`
	// ClearUsage zeroes what counts against its GrpTRESMins and GrpWall.
	ClearUsage bool `json:"clear_usage,omitempty"`
}
