package fairshare

import (
	"cmp"
	"math"
	"slices"
)

// fairTree fills in the standings by Slurm's default algorithm. Root keeps normal shares of zero, as in sshare.
func fairTree(nodes []node) {
	var r ranking
	for i := 1; i < len(nodes); i++ {
		n := &nodes[i]
		if n.isUser() {
			r.users++
		}
		n.EffectiveUsage = ratio(n.Usage, n.parent.Usage)
		if n.defers() {
			n.NormalShares, n.level = n.parent.NormalShares, math.Inf(1)
			continue
		}
		n.NormalShares = n.portion()
		if n.Shares > 0 {
			n.level = levelFS(n)
		}
		if !math.IsInf(n.level, 1) {
			level := n.level
			n.LevelFS = &level
		}
	}
	r.walk(nodes[0].children)
}

// levelFS returns S/U. It divides once, so that ratios which are equal on paper are not parted by rounding.
func levelFS(n *node) float64 {
	if n.Usage == 0 {
		return math.Inf(1)
	}
	return (float64(n.Shares) * n.parent.Usage) / (n.Usage * n.parent.childShares)
}

// ranking hands out ranks to users, the best first.
type ranking struct {
	users  int // How many there are.
	ranked int // How many have a rank.
	above  int // How many are strictly better than the next.
}

// walk ranks the users among and below siblings, which it sorts. Those with an equal LevelFS go together:
// the users share a rank with the best user below the accounts, whose children are pooled.
func (r *ranking) walk(siblings []*node) {
	slices.SortFunc(siblings, func(a, b *node) int { return cmp.Compare(b.level, a.level) })
	for len(siblings) > 0 {
		level, before := siblings[0].level, r.ranked
		var pooled []*node
		for ; len(siblings) > 0 && cmp.Compare(siblings[0].level, level) == 0; siblings = siblings[1:] {
			n := siblings[0]
			pooled = append(pooled, n.children...)
			if n.isUser() {
				n.FairShare = float64(r.users-r.above) / float64(r.users)
				r.ranked++
			}
		}
		r.walk(pooled)
		if r.ranked > before {
			r.above = r.ranked
		}
	}
}
