package cluster

import (
	"iter"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/ctld/internal/place"
	"github.com/sluice-hpc/sluice/ctld/internal/sched"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// demandKey holds all that a demand depends on besides the configuration.
type demandKey struct{ partition, user, shape string }

// demand is a shape bound to a partition. It is worked out once for all jobs of that shape.
type demand struct {
	*place.Demand // Nil if the shape contradicts itself.
	requested     api.TRES
	err           error // Why it can never fit.
}

// maxDemands bounds the cache of demands. When it is full it is emptied.
const maxDemands = 4096

func (c *Cluster) demandOf(key sched.Key, spec *api.JobSpec) *demand {
	cacheKey := demandKey{key.Partition, key.User, key.Shape}
	if d := c.demands[cacheKey]; d != nil {
		return d
	}
	d := &demand{}
	if d.Demand, d.err = place.NewDemand(spec.Components, key.User, c.pools[key.Partition]); d.err == nil {
		d.requested, d.err = d.Check()
	}
	if len(c.demands) >= maxDemands {
		clear(c.demands)
	}
	c.demands[cacheKey] = d
	return d
}

// breach is a partition's rule that a job breaks: as a reason to wait, and as a refusal.
type breach struct {
	reason api.Reason
	err    error
}

func (c *Cluster) breach(key sched.Key, d *demand) *breach {
	p := c.partition(key.Partition)
	over := func(code api.ReasonCode, refusal api.ErrorCode, asked, limit int, unit string) *breach {
		return &breach{
			api.Reason{Code: code, Asked: int64(asked), Limit: int64(limit)},
			api.Errorf(refusal, "the job needs %d %s, and the limit in partition %s is %d", asked, unit, p.Name, limit),
		}
	}
	barred := func(refusal api.ErrorCode, what, name string) *breach {
		return &breach{api.Reason{Code: api.ReasonPartitionConfig}, api.Errorf(refusal, "partition %s is closed to the %s %s", p.Name, what, name)}
	}
	_, leastTime := timeLimits(key, p)
	switch {
	case !permits(p.AllowAccounts, p.DenyAccounts, c.accounts.Lineage(key.Account)...):
		return barred(api.ErrAccount, "account", key.Account)
	case !permits(p.AllowQOS, p.DenyQOS, key.QOS):
		return barred(api.ErrQOS, "QOS", key.QOS)
	case d.Demand == nil:
		return nil
	}
	switch least, most := d.Nodes(); {
	case p.MaxNodes > 0 && least > p.MaxNodes:
		return over(api.ReasonPartitionNodeLimit, api.ErrNodeCount, least, p.MaxNodes, "nodes")
	case most < p.MinNodes:
		return over(api.ReasonPartitionNodeLimit, api.ErrNodeCount, most, p.MinNodes, "nodes")
	case leastTime > p.MaxTime:
		return over(api.ReasonPartitionTimeLimit, api.ErrTimeLimit, int(leastTime), int(p.MaxTime), "minutes")
	default:
		return nil
	}
}

// permits applies a partition's pair of lists to a thing that goes by any of some names.
func permits(allow, deny []string, names ...string) bool {
	among := func(list []string) bool {
		return slices.ContainsFunc(list, func(listed string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, listed) })
		})
	}
	if len(allow) > 0 {
		return among(allow)
	}
	return !among(deny)
}

// timeLimits returns the limit that a bucket's jobs want in a partition, and the least that they accept.
func timeLimits(key sched.Key, p *api.Partition) (wanted, least api.Minutes) {
	wanted = timeLimitIn(p, key.TimeLimit)
	if key.TimeMin == 0 {
		return wanted, wanted
	}
	return max(key.TimeMin, min(wanted, p.MaxTime)), key.TimeMin
}

func (c *Cluster) bind(key sched.Key, spec *api.JobSpec) *sched.Binding {
	p := c.pools[key.Partition]
	if p == nil {
		return &sched.Binding{Refusal: api.Reason{Code: api.ReasonPartitionConfig}}
	}
	d := c.demandOf(key, spec)
	b := &sched.Binding{
		Tier: p.PriorityTier, Partition: p, Demand: d.Demand,
		NamesNodes: slices.ContainsFunc(spec.Components, func(c api.Component) bool { return c.RequireNodes != "" }),
	}
	b.Limit, b.LeastLimit = timeLimits(key, &p.Partition)
	_, chargeErr := c.charge(key.User, key.Account, key.QOS, p.Name)
	switch breach := c.breach(key, d); {
	case p.State == api.PartitionDown:
		b.Refusal.Code = api.ReasonPartitionDown
	case p.State == api.PartitionInactive:
		b.Refusal.Code = api.ReasonPartitionInactive
	case api.CodeOf(chargeErr) == api.ErrQOS:
		b.Refusal.Code = api.ReasonInvalidQOS
	case chargeErr != nil:
		b.Refusal.Code = api.ReasonInvalidAccount
	case breach != nil:
		b.Refusal = breach.reason
	case d.err != nil:
		b.Refusal.Code = api.ReasonBadConstraints
	}
	return b
}

// scheduling is the cluster as a scheduling pass sees it.
type scheduling struct{ *Cluster }

func (s scheduling) Bind(key sched.Key, job api.JobID) *sched.Binding {
	s.touching = job
	return s.bind(key, s.Job(job).Spec)
}

func (s scheduling) Admit(key sched.Key, job api.JobID) api.Reason {
	s.touching = job
	if s.rewind != nil {
		return api.Reason{Code: api.ReasonSystemFailure}
	}
	if key.Array != 0 {
		t, _ := s.tallies.Get(key.Array)
		if limit := s.Job(job).Array.Limit; t.active >= limit {
			return api.Reason{Code: api.ReasonArrayTaskLimit, Asked: int64(t.active + 1), Limit: int64(limit)}
		}
	}
	return api.Reason{}
}

func (s scheduling) InService(n *place.Node) bool { return s.machines[n.Index].inService }

func (s scheduling) Ready(n *place.Node) bool { return s.machines[n.Index].ready() }

func (s scheduling) Releases() iter.Seq[sched.Release] {
	return func(yield func(sched.Release) bool) {
		s.limits.Scan(func(t timer) bool {
			job := s.Job(t.job)
			for _, r := range job.Replicas {
				if !r.Released && !yield(sched.Release{At: t.at, On: s.byName[r.Node].ledger, Replica: r.Replica, Tenant: tenantOf(job, r)}) {
					return false
				}
			}
			return true
		})
	}
}

func (s scheduling) Start(job api.JobID, b *sched.Binding, limit api.Minutes, placed []place.Placed) {
	s.start(s.Job(job), b, limit, placed)
}
