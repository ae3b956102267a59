package fairshare

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

var algorithms = rapid.SampledFrom([]model.FairShareAlgorithm{model.FairTree, model.ClassicFairShare, model.DepthOblivious})

// randomTree has small whole numbers, so that ties are common and sums are exact.
func randomTree(t *rapid.T, leastShares api.Shares) member {
	count := 0
	var draw func(depth int) []member
	draw = func(depth int) (members []member) {
		for range rapid.IntRange(0, 4).Draw(t, "members") {
			count++
			name, shares := fmt.Sprint("m", count), api.Shares(rapid.IntRange(int(leastShares), 3).Draw(t, "shares"))
			if depth < 3 && rapid.Bool().Draw(t, "account") {
				members = append(members, account(name, shares, draw(depth+1)...))
			} else {
				members = append(members, user(name, shares, float64(rapid.IntRange(0, 4).Draw(t, "usage"))))
			}
		}
		return members
	}
	return root(draw(0)...)
}

func (m member) reversed() member {
	m.members = slices.Clone(m.members)
	slices.Reverse(m.members)
	for i, below := range m.members {
		m.members[i] = below.reversed()
	}
	return m
}

func (m member) users() []string {
	if m.user {
		return []string{m.name}
	}
	var names []string
	for _, below := range m.members {
		names = append(names, below.users()...)
	}
	return names
}

func TestFactorsAreBoundedAndIgnoreOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree, algorithm := randomTree(t, parent), algorithms.Draw(t, "algorithm")
		other := tree.reversed().compute(algorithm, 1)
		for name, share := range tree.compute(algorithm, 1) {
			for _, part := range []float64{share.FairShare, share.NormalShares, share.NormalUsage} {
				if !(part >= 0 && part <= 1) {
					t.Fatalf("%s is out of bounds: %+v", name, share)
				}
			}
			if math.IsNaN(share.EffectiveUsage) || math.IsInf(share.EffectiveUsage, 0) || share.FairShare != other[name].FairShare {
				t.Fatalf("%s is %+v, and in reverse order %+v", name, share, other[name])
			}
		}
	})
}

// The promise of Fair Tree: all users below a better-served sibling rank under all users below a worse-served one.
func TestFairTreeKeepsSiblingsApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree := randomTree(t, 0)
		shares := tree.compute(model.FairTree, 1)
		level := func(m member) float64 {
			if level := shares[m.name].LevelFS; level != nil {
				return *level
			}
			return math.Inf(1)
		}
		var check func(siblings []member)
		check = func(siblings []member) {
			for _, a := range siblings {
				check(a.members)
				for _, b := range siblings {
					for _, high := range a.users() {
						for _, low := range b.users() {
							if level(a) > level(b) && shares[high].FairShare <= shares[low].FairShare {
								t.Fatalf("%s of %s is not above %s of %s", high, a.name, low, b.name)
							}
						}
					}
				}
			}
		}
		check(tree.members)
	})
}

func TestARankCountsThoseAbove(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree := randomTree(t, parent)
		shares, users := tree.compute(model.FairTree, 1), tree.users()
		for _, name := range users {
			rank := len(users)
			for _, other := range users {
				if shares[other].FairShare > shares[name].FairShare {
					rank--
				}
			}
			if want := float64(rank) / float64(len(users)); shares[name].FairShare != want {
				t.Fatalf("%s has %v, want %v", name, shares[name].FairShare, want)
			}
		}
	})
}
