package cluster

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/ctld/internal/account"
	"github.com/sluice-hpc/sluice/ctld/internal/place"
	"github.com/sluice-hpc/sluice/internal/feature"
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// admit checks what a job asks for against the cluster as it is configured, and
// fills in what was left out. It returns the spec to keep and what that comes to.
// Submission and every edit of a waiting job go through it.
func (c *Cluster) admit(owner string, spec api.JobSpec) (*api.JobSpec, api.TRES, error) {
	if len(spec.Components) == 0 {
		spec.Components = []api.Component{{}}
	}
	if err := c.choosePartitions(&spec); err != nil {
		return nil, nil, err
	}
	first := &c.pools[spec.Partitions[0]].Partition
	charge, err := c.charge(owner, spec.Account, spec.QOS, first.Name)
	if err != nil {
		return nil, nil, err
	}
	spec.Account, spec.QOS = charge.Account, charge.QOS
	spec = withDefaultMemory(spec, first)
	for _, component := range spec.Components {
		if err := c.checkNames(component); err != nil {
			return nil, nil, err
		}
	}
	if len(spec.Partitions) == 1 {
		spec.TimeLimit = timeLimitIn(first, spec.TimeLimit)
	}
	if spec.TimeLimit != 0 && spec.TimeMin > spec.TimeLimit {
		return nil, nil, api.Errorf(api.ErrTimeLimit, "the least time, %d minutes, is above the limit of %d", spec.TimeMin, spec.TimeLimit)
	}
	spec.Requeue = cmp.Or(spec.Requeue, new(c.config.JobRequeue))
	spec.KillOnInvalidDependency = cmp.Or(spec.KillOnInvalidDependency, new(c.config.KillOnInvalidDependency))
	requested, err := c.checkFit(owner, &spec)
	return &spec, requested, err
}

func (c *Cluster) choosePartitions(spec *api.JobSpec) error {
	if len(spec.Partitions) == 0 {
		at := slices.IndexFunc(c.partitions, func(p api.Partition) bool { return p.Default })
		if at < 0 {
			return api.Errorf(api.ErrNoPartition, "the job names no partition, and the cluster has no default")
		}
		spec.Partitions = []string{c.partitions[at].Name}
	}
	var distinct []string
	for _, name := range spec.Partitions {
		if c.partition(name) == nil {
			return api.Errorf(api.ErrPartition, "there is no partition %q", name).About(name)
		}
		if !slices.Contains(distinct, name) {
			distinct = append(distinct, name)
		}
	}
	spec.Partitions = distinct
	return nil
}

func (c *Cluster) charge(user, accountName, qos, partition string) (account.Charge, error) {
	asked := account.Charge{User: user, Account: accountName, QOS: qos, Partition: partition}
	return c.accounts.Resolve(asked, c.config.EnforceAssociations, c.config.EnforceQOS)
}

// enter keeps those of a spec's partitions that are open to a caller, and refuses if none is.
func (c *Cluster) enter(caller Caller, spec *api.JobSpec) error {
	if err := c.choosePartitions(spec); err != nil {
		return err
	}
	var refusal error
	spec.Partitions = slices.DeleteFunc(spec.Partitions, func(name string) bool {
		err := c.checkEntry(caller, c.partition(name))
		refusal = cmp.Or(refusal, err)
		return err != nil
	})
	if len(spec.Partitions) == 0 || c.config.EnforcePartitionLimits == model.PartitionLimitsAll {
		return refusal
	}
	return nil
}

func (c *Cluster) checkEntry(caller Caller, p *api.Partition) error {
	switch {
	case p.State == api.PartitionDrain || p.State == api.PartitionInactive:
		return api.Errorf(api.ErrPartitionClosed, "partition %s takes no new jobs", p.Name).About(p.Name)
	case p.RootOnly && c.Level(caller) != api.LevelAdmin:
		return api.Errorf(api.ErrDenied, "partition %s is for root alone", p.Name).About(p.Name)
	case p.DisableRootJobs && caller.User == rootUser:
		return api.Errorf(api.ErrDenied, "partition %s runs no jobs of root", p.Name).About(p.Name)
	case !admitsGroups(p, caller):
		return api.Errorf(api.ErrPartitionGroup, "partition %s is for the groups %s", p.Name, strings.Join(p.AllowGroups, ",")).About(p.Name)
	default:
		return nil
	}
}

// withDefaultMemory gives each component that did not ask for memory the partition's default.
func withDefaultMemory(spec api.JobSpec, p *api.Partition) api.JobSpec {
	spec.Components = slices.Clone(spec.Components)
	for i := range spec.Components {
		component := &spec.Components[i]
		if memory, given := component.Memory(); !given || memory.Default {
			component.Requests = withRequest(component.Requests, place.DefaultMemory(*component, p.Defaults))
		}
	}
	return spec
}

// withRequest returns a copy of a list in which r replaces whatever asks for the same thing.
func withRequest(requests []api.Request, r api.Request) []api.Request {
	return append(slices.DeleteFunc(slices.Clone(requests), func(old api.Request) bool {
		return old.Name == r.Name && (r.Name == api.ResourceMemory || (old.Per == r.Per && old.Type == r.Type))
	}), r)
}

func timeLimitIn(p *api.Partition, asked api.Minutes) api.Minutes {
	return cmp.Or(asked, p.DefaultTime, p.MaxTime)
}

// checkNames refuses a component that names a resource, node or feature that the cluster lacks.
func (c *Cluster) checkNames(component api.Component) error {
	for _, r := range component.Requests {
		switch name, generic := r.Name.GRES(); {
		case !generic:
		case !slices.Contains(c.config.GRESTypes, name):
			return api.Errorf(api.ErrGRES, "the cluster has no generic resource %q", name).About(name)
		case name == "mps" || name == "shard":
			return api.Errorf(api.ErrUnsupported, "shares of a GPU (%s) are not supported", r.Name)
		}
	}
	var named []string
	for _, list := range []string{component.RequireNodes, component.ExcludeNodes} {
		names, err := c.expand(list)
		if err != nil {
			return err
		}
		named = append(named, names...)
	}
	if slices.Sort(named); len(slices.Compact(slices.Clone(named))) < len(named) {
		return api.Errorf(api.ErrNodeName, "a node is both required and excluded")
	}
	for _, text := range []string{component.Constraint, component.Prefer} {
		constraint, err := feature.Parse(text)
		if err != nil {
			return api.Errorf(api.ErrFeature, "%v", err)
		}
		for _, name := range constraint.Names() {
			if !c.features[name] {
				return api.Errorf(api.ErrFeature, "no node has the feature %q", name).About(name)
			}
		}
	}
	return nil
}

// expand returns the distinct nodes of a host list, all of which must exist.
func (c *Cluster) expand(list string) ([]string, error) {
	names, err := hostlist.Expand(list)
	if err != nil {
		return nil, api.Errorf(api.ErrNodeName, "%v", err)
	}
	for _, name := range names {
		if c.byName[name] == nil {
			return nil, api.Errorf(api.ErrNodeName, "there is no node %q", name).About(name)
		}
	}
	slices.SortFunc(names, hostlist.Compare)
	return slices.Compact(names), nil
}

// checkFit refuses a job that no listed partition's nodes could ever hold. One
// that only a partition's limits stop waits for them to be raised, unless
// EnforcePartLimits says otherwise.
func (c *Cluster) checkFit(owner string, spec *api.JobSpec) (api.TRES, error) {
	var requested api.TRES
	var refusal error
	key, accepted := keyOf(owner, spec), 0
	for _, key.Partition = range spec.Partitions {
		d := c.demandOf(key, spec)
		err := d.err
		if breach := c.breach(key, d); breach != nil {
			err = breach.err
			if c.config.EnforcePartitionLimits == model.PartitionLimitsQueue && (d.err == nil || breach.reason.Code == api.ReasonPartitionNodeLimit) {
				err = nil
			}
		}
		if refusal = cmp.Or(refusal, err); err == nil {
			if accepted++; requested == nil {
				requested = d.requested
			}
		}
	}
	if accepted == 0 || (refusal != nil && c.config.EnforcePartitionLimits == model.PartitionLimitsAll) {
		return nil, refusal
	}
	return requested, nil
}
