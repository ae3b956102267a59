// Package place decides which nodes, CPUs and devices a job gets.
//
// A Node is a ledger of what is free on one node, and a Demand is a job's
// components made ready for one partition. Fitting a demand changes no ledger,
// so the same code answers "now", "on an empty cluster" and "at some later
// time", depending on the ledgers it is shown. CPUs, memory and every generic
// resource are pools of one kind; a new resource needs no new code here.
package place

import (
	"fmt"
	"maps"
	"slices"
	"unique"

	"github.com/bits-and-blooms/bitset"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Node is the ledger of one node.
type Node struct {
	// Index is the node's position in the cluster, for use in bit sets.
	Index uint
	Spec  *api.NodeSpec

	onlyUser    string
	unit        model.AllocationUnit
	countMemory bool
	class       unique.Handle[string] // The same for nodes on which any job needs the same.

	pools   []pool // CPUs, memory, then generic resources.
	tenants map[Tenant]int
	empty   *Node
}

const (
	cpuPool = iota
	memoryPool
)

// pool is one resource of one model. Its free amount may be negative after the
// configuration has shrunk under running jobs.
type pool struct {
	api.Resource
	free api.Amount
	held bitset.BitSet // Those of its devices that are granted.
}

// Tenant is whoever holds a replica, as far as other jobs are concerned. The zero
// Tenant is a suspended job, which keeps nobody away.
type Tenant struct {
	User      string
	Exclusive api.Exclusive
}

// NewNode returns the ledger of an idle node. If onlyUser is set, nobody else's jobs fit on it.
func NewNode(index uint, spec *api.NodeSpec, onlyUser string, config *model.Config) *Node {
	resources := append([]api.Resource{
		cpuPool:    {Name: api.ResourceCPU, Amount: api.Units(int64(spec.CPUs)), Devices: api.IndexRange(0, spec.CPUs-1)},
		memoryPool: {Name: api.ResourceMemory, Amount: api.Units(spec.MemoryMiB - spec.ReservedMemoryMiB)},
	}, spec.GRES...)
	empty := &Node{
		Index: index, Spec: spec, onlyUser: onlyUser, unit: config.Unit, countMemory: config.CountMemory,
		tenants: map[Tenant]int{}, class: unique.Make(fmt.Sprint(spec.Sockets, spec.CoresPerSocket, resources)),
	}
	for _, r := range resources {
		empty.pools = append(empty.pools, pool{Resource: r, free: r.Amount})
	}
	empty.empty = empty
	return empty.Clone()
}

// Empty returns the node's ledger as it would be with no job on it. It must not be changed.
func (n *Node) Empty() *Node { return n.empty }

// Clone returns a ledger that can be changed without changing n.
func (n *Node) Clone() *Node {
	clone := *n
	clone.tenants = maps.Clone(n.tenants)
	clone.pools = slices.Clone(n.pools)
	for i := range clone.pools {
		clone.pools[i].held = *n.pools[i].held.Clone()
	}
	return &clone
}

// Take enters a replica in the ledger.
func (n *Node) Take(r api.Replica, t Tenant) { n.book(r, t, true) }

// Give undoes Take.
func (n *Node) Give(r api.Replica, t Tenant) { n.book(r, t, false) }

func (n *Node) book(r api.Replica, t Tenant, taking bool) {
	sign := api.Amount(1)
	if !taking {
		sign = -1
	}
	if n.tenants[t] += int(sign); n.tenants[t] == 0 || t == (Tenant{}) {
		delete(n.tenants, t)
	}
	n.match(r, func(i int, amount api.Amount, device int) {
		if n.pools[i].free -= sign * amount; device >= 0 {
			n.pools[i].held.SetTo(uint(device), taking)
		}
	})
}

// match visits each device that a replica holds, and each amount that has none, with its pool.
func (n *Node) match(r api.Replica, visit func(pool int, amount api.Amount, device int)) {
	for _, granted := range r.Resources {
		for i := range n.pools {
			p := &n.pools[i]
			if p.Name != granted.Name || (i == memoryPool && !n.countMemory) {
				continue
			}
			if granted.Devices.IsZero() && p.Type == granted.Type {
				visit(i, granted.Amount, -1)
			}
			// Devices are matched by number, so they stay taken if their model is renamed.
			for device := range granted.Devices.All() {
				if p.Devices.Has(device) {
					visit(i, api.One, device)
				}
			}
		}
	}
}

// Regrant returns a suspended replica with as many CPUs as it had, from those that are free, if there are enough.
func (n *Node) Regrant(r api.Replica, t Tenant) (api.Replica, bool) {
	cpus := api.Total(r.Resources, api.ResourceCPU)
	if cpus > n.pools[cpuPool].free || !n.admits(t) {
		return r, false
	}
	r.Resources = slices.Clone(r.Resources)
	r.Resources[slices.IndexFunc(r.Resources, func(r api.Resource) bool { return r.Name == api.ResourceCPU })] = n.pools[cpuPool].grant(cpus, n.grain())
	return r, true
}

// admits reports whether t may be on the node beside those who are.
func (n *Node) admits(t Tenant) bool {
	if n.onlyUser != "" && n.onlyUser != t.User {
		return false
	}
	for other := range n.tenants {
		if t.Shuns(other) {
			return false
		}
	}
	return true
}

// Shuns reports whether two tenants cannot be on one node together.
func (t Tenant) Shuns(other Tenant) bool {
	private := t.Exclusive == api.ExclusiveUser || other.Exclusive == api.ExclusiveUser
	return t.Exclusive == api.ExclusiveNode || other.Exclusive == api.ExclusiveNode || (private && other.User != t.User)
}

func (n *Node) cpusPerCore() int {
	return max(1, n.Spec.CPUs/max(1, n.Spec.Sockets*n.Spec.CoresPerSocket))
}

// grain returns the number of CPUs that are handed out together.
func (n *Node) grain() int {
	switch n.unit {
	case model.UnitCore:
		return n.cpusPerCore()
	case model.UnitSocket:
		return max(1, n.Spec.CPUs/max(1, n.Spec.Sockets))
	default:
		return 1
	}
}

// supplies reports whether the pool serves a request for a name and, if given, a model.
func (p *pool) supplies(name api.ResourceName, model string) bool {
	return p.Name == name && (model == "" || p.Type == model)
}

// available returns the free amount of a resource, over all pools that supply it.
func (n *Node) available(name api.ResourceName, model string) api.Amount {
	var free api.Amount
	for i := range n.pools {
		if p := &n.pools[i]; p.supplies(name, model) {
			free += max(0, p.free)
		}
	}
	return free
}

// grant returns an amount of the pool, which must have that much free. Devices
// are the lowest idle ones, taken in aligned groups of grain as far as any are left.
func (p *pool) grant(amount api.Amount, grain int) api.Resource {
	granted := api.Resource{Name: p.Name, Type: p.Type, Amount: amount}
	if p.Devices.IsZero() {
		return granted
	}
	want := int(amount.Whole())
	if want == p.Devices.Len() {
		granted.Devices = p.Devices
		return granted
	}
	whole, broken := make([]int, 0, want), []int(nil)
	for device := range p.Devices.All() {
		first := uint(device - device%grain)
		switch next, found := p.held.NextSet(first); {
		case !found || next >= first+uint(grain):
			whole = append(whole, device)
		case !p.held.Test(uint(device)):
			broken = append(broken, device)
		}
		if len(whole) == want {
			break
		}
	}
	granted.Devices = api.Indices(append(whole, broken...)[:want]...)
	return granted
}
