package place

import (
	"slices"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// Check places the demand on its partition as if no job were running, and returns
// what it asks for in all. If it can never fit, the error is an *api.Error and
// the total is what its fewest nodes would come to.
func (d *Demand) Check() (api.TRES, error) {
	modest := Demand{}
	for _, c := range d.components {
		fewest := *c
		fewest.ambition = c.minNodes
		modest.components = append(modest.components, &fewest)
	}
	asked, placed := api.TRES{}, modest.Fit((*Node).Empty)
	for _, p := range placed {
		d.components[p.Component].count(asked, p.share, 1, p.On.pools[memoryPool].Amount)
	}
	if placed != nil {
		return asked, nil
	}
	for _, c := range d.components {
		nodes := int64(c.minNodes)
		c.count(asked, share{max(c.least.tasks, divideUp(c.total.tasks, nodes)), divideUp(c.total.units, nodes)}, nodes, 0)
	}
	return asked, d.whyNever()
}

// count adds what some nodes with the same share were asked to have, which is less
// than they are granted where CPUs are rounded up, and names no model that was not asked for.
func (c *component) count(asked api.TRES, s share, nodes int64, nodeMemory api.Amount) {
	for _, g := range c.generic {
		asked.Add(g.name, g.model, g.amount(s).Times(nodes))
	}
	cpus, gpus := c.asked(s)
	asked[api.ResourceNode] += api.Units(nodes)
	asked.Add(api.ResourceCPU, "", api.One.Times(cpus).Times(nodes))
	asked.Add(api.ResourceMemory, "", c.memoryFor(nodeMemory, cpus, gpus).Times(nodes))
	asked[api.ResourceBilling] = asked[api.ResourceCPU]
}

// whyNever names the resource that rules out every node for some component, if one does.
func (d *Demand) whyNever() error {
	for _, c := range d.components {
		var lacking []api.ResourceName
		smallest := c.least
		if c.maxNodes == 1 {
			smallest = share{max(c.total.tasks, c.least.tasks), c.total.units}
		}
		for _, o := range c.options {
			for _, n := range slices.Concat(o.required, o.others) {
				lacking = append(lacking, c.lacks(n.Empty(), smallest))
			}
		}
		switch lacking = slices.Compact(lacking); {
		case len(lacking) == 0:
			return api.Errorf(api.ErrUnsatisfiable, "no node of the partition meets the job's constraints and node lists")
		case len(lacking) == 1 && lacking[0] != "":
			return api.Errorf(api.ErrUnsatisfiable, "no suitable node of the partition has enough %s", lacking[0]).About(string(lacking[0]))
		}
	}
	return api.Errorf(api.ErrUnsatisfiable, "the partition has too few nodes that suit the job")
}
