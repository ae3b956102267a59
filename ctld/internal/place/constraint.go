package place

import (
	"github.com/sluice-hpc/sluice/internal/feature"
	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// option is one way to meet a component's constraints.
type option struct {
	required, others []*Node
	counts           []feature.Count
}

// setOptions sorts the partition's nodes into those that must be used, may be, and may not.
func (c *component) setOptions(asked api.Component, p *Partition) error {
	required, err := hostSet(asked.RequireNodes)
	if err != nil {
		return err
	}
	excluded, err := hostSet(asked.ExcludeNodes)
	if err != nil {
		return err
	}
	alternatives, err := alternativesOf(asked)
	if err != nil {
		return err
	}
	// A list of more nodes than the job can use is one to choose from: sbatch(1), --nodelist.
	choice := len(required) > c.maxNodes
	if !choice {
		c.minNodes, c.ambition = max(c.minNodes, len(required)), max(c.ambition, len(required))
	}
	for _, a := range alternatives {
		o := option{counts: a.Counts}
		for _, n := range p.Members {
			switch name := n.Spec.Name; {
			case excluded[name] || !suits(n.Spec, asked) || !a.Every.Matches(n.Spec.Features):
			case required[name] && !choice:
				o.required = append(o.required, n)
			case required[name] || !choice:
				o.others = append(o.others, n)
			}
		}
		if choice || len(o.required) == len(required) {
			c.options = append(c.options, o)
		}
	}
	return nil
}

// alternativesOf returns the ways to meet the preference, then the ways to meet
// the constraint, which the preference replaces when it can be met: sbatch(1), --prefer.
func alternativesOf(asked api.Component) ([]feature.Alternative, error) {
	expressions := []string{asked.Constraint}
	if asked.Prefer != "" {
		expressions = []string{asked.Prefer, asked.Constraint}
	}
	var alternatives []feature.Alternative
	for _, text := range expressions {
		constraint, err := feature.Parse(text)
		if err != nil {
			return nil, api.Errorf(api.ErrFeature, "%v", err)
		}
		alternatives = append(alternatives, constraint.Alternatives()...)
	}
	return alternatives, nil
}

func hostSet(list string) (map[string]bool, error) {
	names, err := hostlist.Expand(list)
	if err != nil {
		return nil, api.Errorf(api.ErrNodeName, "%v", err)
	}
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set, nil
}

func suits(n *api.NodeSpec, c api.Component) bool {
	return n.Sockets >= c.Sockets && n.CoresPerSocket >= c.CoresPerSocket &&
		n.ThreadsPerCore >= c.ThreadsPerCore && n.TmpDiskMiB >= c.TmpDiskMiB
}
