package place

import (
	"slices"
	"unique"

	"github.com/sluice-hpc/sluice/ctld/internal/timeline"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// A plan counts amounts and leaves devices for later. Its rooms have an amount for each of a node's pools.

// Room returns what the node has when it is idle.
func (n *Node) Room() timeline.Room {
	room := make(timeline.Room, len(n.pools))
	for i := range n.pools {
		room[i] = n.pools[i].Amount
	}
	return room
}

// Free returns what the node has left.
func (n *Node) Free() timeline.Room {
	free := make(timeline.Room, len(n.pools))
	for i := range n.pools {
		free[i] = n.pools[i].free
	}
	return free
}

// Amounts returns what a replica takes of the node's room.
func (n *Node) Amounts(r api.Replica) timeline.Room {
	amounts := make(timeline.Room, len(n.pools))
	n.match(r, func(pool int, amount api.Amount, _ int) { amounts[pool] += amount })
	return amounts
}

// Within returns a ledger with n's devices and tenants that has no more free than room. It must not be changed.
func (n *Node) Within(room timeline.Room) *Node {
	both := *n
	both.pools = slices.Clone(n.pools)
	for i := range both.pools {
		both.pools[i].free = min(both.pools[i].free, room[i])
	}
	return &both
}

// Need returns room without which a node can take no part of the demand. It may take more than that.
func (d *Demand) Need(n *Node) timeline.Room {
	if need, known := d.needs[n.class]; known {
		return need
	}
	need := d.components[0].need(n)
	for _, c := range d.components[1:] {
		for i, amount := range c.need(n) {
			need[i] = min(need[i], amount)
		}
	}
	if d.needs == nil {
		d.needs = map[unique.Handle[string]]timeline.Room{}
	}
	d.needs[n.class] = need
	return need
}

func (c *component) need(n *Node) timeline.Room {
	need := make(timeline.Room, len(n.pools))
	cpus, _, memory := c.size(n, c.least)
	need[cpuPool], need[memoryPool] = api.Units(cpus), memory
	for _, g := range c.generic {
		all := n.Empty().available(g.name, g.model)
		for i := range n.pools {
			if p := &n.pools[i]; p.supplies(g.name, g.model) { // It must give what the other models cannot.
				need[i] = max(0, g.amount(c.least)-(all-p.Amount))
			}
		}
	}
	return need
}
