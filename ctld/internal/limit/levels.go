package limit

import (
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// Levels is all that can set a limit on a charge.
type Levels struct {
	// Enforced is false if the cluster has no limits, and Safe set if a job must be able to end within them.
	Enforced, Safe    bool
	QOS, PartitionQOS *api.QOS          // Either may be nil.
	Path              []api.Association // The user's, and then the accounts' going up.
	// Cluster and Partition are the totals that a Relative QOS has percentages of.
	Cluster, Partition api.TRES
}

// ranked returns the job's QOS and the partition's, the one that prevails first.
func (l *Levels) ranked() []*api.QOS {
	ranked := slices.DeleteFunc([]*api.QOS{l.PartitionQOS, l.QOS}, func(q *api.QOS) bool { return q == nil })
	if l.QOS != nil && l.QOS.Has(api.QOSOverPartQOS) {
		slices.Reverse(ranked)
	}
	return slices.CompactFunc(ranked, func(a, b *api.QOS) bool { return a.Name == b.Name })
}

// Flagged reports whether the job's QOS or the partition's has a flag.
func (l *Levels) Flagged(flag api.QOSFlag) bool {
	return (l.QOS != nil && l.QOS.Has(flag)) || (l.PartitionQOS != nil && l.PartitionQOS.Has(flag))
}

// Factor returns what the usage of the charge's jobs is multiplied by.
func (l *Levels) Factor() float64 {
	if l.QOS == nil {
		return 1
	}
	return l.QOS.UsageFactor
}

// Metered returns the scopes whose meters the charge's jobs run.
func (l *Levels) Metered() []api.Scope {
	var scopes []api.Scope
	if len(l.Path) > 0 {
		scopes = append(scopes, ScopeOf(l.Path[0].AssociationKey))
	}
	for _, q := range l.ranked() {
		scopes = append(scopes, api.Scope{QOS: q.Name})
	}
	return scopes
}

// ExemptTime returns how long a job runs before it can be evicted, given the cluster's.
func (l *Levels) ExemptTime(cluster time.Duration) time.Duration {
	for _, q := range l.ranked() {
		if q.ExemptSeconds != nil {
			return time.Duration(*q.ExemptSeconds) * time.Second
		}
	}
	return cluster
}
