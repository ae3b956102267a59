package fairshare

import (
	"math"

	"github.com/sluice-hpc/sluice/internal/model"
)

// classic fills in the standings by the classic or the depth-oblivious algorithm, which differ in effective usage.
func classic(nodes []node, algorithm model.FairShareAlgorithm, dampening float64) {
	root := &nodes[0]
	root.NormalShares, root.FairShare = 1, math.Exp2(-1/dampening)
	for i := 1; i < len(nodes); i++ {
		n := &nodes[i]
		n.NormalShares = n.parent.NormalShares
		if !n.defers() {
			n.NormalShares *= n.portion()
		}
		switch {
		case n.parent == root:
			n.EffectiveUsage = n.NormalUsage
		case n.defers():
			n.EffectiveUsage = n.parent.EffectiveUsage
		case algorithm == model.DepthOblivious:
			n.EffectiveUsage = obliviousUsage(n)
		case n.parent.childShares == 0:
			n.EffectiveUsage = n.parent.EffectiveUsage
		default:
			n.EffectiveUsage = n.NormalUsage + (n.parent.EffectiveUsage-n.NormalUsage)*n.portion()
		}
		switch {
		case n.defers():
			n.FairShare = n.parent.FairShare
		case n.NormalShares > 0:
			n.FairShare = math.Exp2(-n.EffectiveUsage / n.NormalShares / dampening)
		}
	}
}

// obliviousUsage returns R×S, where R is the parent's ratio of usage to shares, scaled by how the association
// stands among its siblings. That standing counts for less where it pulls against the parent's.
func obliviousUsage(n *node) float64 {
	if n.NormalShares == 0 || n.NormalUsage == 0 || n.parent.EffectiveUsage == 0 {
		return n.NormalUsage
	}
	inherited := n.parent.EffectiveUsage / n.parent.NormalShares
	local := n.Usage / n.parent.childUsage / n.portion()
	if lean := math.Log(inherited); lean*math.Log(local) < 0 {
		local = math.Pow(local, 1/(1+25*lean*lean))
	}
	return inherited * local * n.NormalShares
}
