// Package fairshare turns shares and decayed usage into each association's standing, by Slurm's three
// algorithms. It is pure: the same tree and usage give the same numbers, to the last bit.
package fairshare

import (
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// node is an association in the tree of shares, which passes over accounts with Fairshare=parent.
type node struct {
	*api.Share
	owner    *node   // The account above it. Root has none.
	parent   *node   // The nearest account above it that has shares of its own, or root.
	children []*node // Those whose parent it is.

	// childShares and childUsage are sums over the children that have shares of their own.
	childShares, childUsage float64
	level                   float64 // LevelFS, which may be infinite.
}

func (n *node) isUser() bool { return n.User != "" }

// defers reports whether the association has Fairshare=parent, which means nothing on root.
func (n *node) defers() bool { return n.Shares == api.ParentShares && n.owner != nil }

// portion returns the association's part of its own and its siblings' shares.
func (n *node) portion() float64 { return ratio(float64(n.Shares), n.parent.childShares) }

// Compute returns the standing of each of tree.Associations, which must be depth first, in the same order.
// usage gives what an association has used itself, apart from those below it. The fields on minutes are
// left empty. Dampening has no effect on Fair Tree.
func Compute(
	tree api.Accounts, usage func(api.AssociationKey) float64, algorithm model.FairShareAlgorithm, dampening float64,
) []api.Share {
	if len(tree.Associations) == 0 {
		return nil
	}
	shares, nodes := link(tree)
	// Children follow their parents, so going backwards each sum is complete before it is passed up.
	for i := len(nodes) - 1; i >= 0; i-- {
		n := &nodes[i]
		n.Usage += usage(n.AssociationKey)
		if n.owner == nil {
			continue
		}
		n.owner.Usage += n.Usage
		if !n.defers() {
			n.parent.childShares += float64(n.Shares)
			n.parent.childUsage += n.Usage
		}
	}
	for i := range shares {
		shares[i].NormalUsage = ratio(shares[i].Usage, shares[0].Usage)
	}
	shares[0].EffectiveUsage = 1
	if algorithm == model.FairTree {
		fairTree(nodes)
	} else {
		classic(nodes, algorithm, max(dampening, 1))
	}
	return shares
}

// link returns a share for each association, and the nodes that point to them. Root's come first.
func link(tree api.Accounts) ([]api.Share, []node) {
	parents := make(map[string]string, len(tree.Accounts))
	for _, account := range tree.Accounts {
		parents[account.Name] = account.Parent
	}
	shares := make([]api.Share, len(tree.Associations))
	nodes := make([]node, len(shares))
	accounts := make(map[string]*node, len(tree.Accounts))
	for i := range nodes {
		association, n := &tree.Associations[i], &nodes[i]
		shares[i] = api.Share{AssociationKey: association.AssociationKey, Shares: association.Shares}
		n.Share = &shares[i]
		if n.isUser() {
			n.owner = accounts[n.Account]
		} else {
			n.owner = accounts[parents[n.Account]]
			accounts[n.Account] = n
		}
		if n.owner == nil {
			continue
		}
		n.Depth, n.parent = n.owner.Depth+1, n.owner
		if n.owner.defers() {
			n.parent = n.owner.parent
		}
		n.parent.children = append(n.parent.children, n)
	}
	return shares, nodes
}

// ratio returns part/whole, or zero if there is no whole.
func ratio(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}
