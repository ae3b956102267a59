package fairshare

import (
	"fmt"
	"math"
	"testing"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

const parent = api.ParentShares

// member is an account, or a user with no members. Names are unique in a tree.
type member struct {
	name    string
	shares  api.Shares
	usage   float64
	user    bool
	members []member
}

func user(name string, shares api.Shares, usage float64) member {
	return member{name: name, shares: shares, usage: usage, user: true}
}

func account(name string, shares api.Shares, members ...member) member {
	return member{name: name, shares: shares, members: members}
}

func root(members ...member) member { return account(api.RootAccount, 1, members...) }

func (m member) list() (api.Accounts, func(api.AssociationKey) float64) {
	var tree api.Accounts
	usage := map[api.AssociationKey]float64{}
	var walk func(m member, above string)
	walk = func(m member, above string) {
		key := api.AssociationKey{Account: above, User: m.name}
		if !m.user {
			key = api.AssociationKey{Account: m.name}
			tree.Accounts = append(tree.Accounts, api.Account{Name: m.name, Parent: above})
		}
		tree.Associations = append(tree.Associations, api.Association{AssociationKey: key, Shares: m.shares})
		usage[key] = m.usage
		for _, below := range m.members {
			walk(below, m.name)
		}
	}
	walk(m, "")
	return tree, func(key api.AssociationKey) float64 { return usage[key] }
}

func (m member) compute(algorithm model.FairShareAlgorithm, dampening float64) map[string]api.Share {
	tree, usage := m.list()
	byName := map[string]api.Share{}
	for _, share := range Compute(tree, usage, algorithm, dampening) {
		if share.User != "" {
			byName[share.User] = share
		} else {
			byName[share.Account] = share
		}
	}
	return byName
}

// near compares to the six places that sshare prints.
func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 5e-7) {
		t.Errorf("%s is %.8f, want %.8f", what, got, want)
	}
}

func checkRanks(t *testing.T, shares map[string]api.Share, ranks map[string]int) {
	t.Helper()
	for name, rank := range ranks {
		near(t, "the rank of "+name, shares[name].FairShare*float64(len(ranks)), float64(rank))
	}
}

// The tree and its ranks are those that Slurm's own test suite expects.
func TestFairTreeRanksTwentyOneUsers(t *testing.T) {
	shares := root(
		user("u1", 10, 0), user("u2", 10, 10),
		account("aA", 40,
			account("aAA", 30, user("uAA1", 1, 20)),
			account("aAB", 10, user("uAB1", 1, 25), user("uAB2", 1, 0))),
		account("aB", 60, account("aBA", 25, user("uBA1", 1, 25)), account("aBB", 35, user("uBB1", 1, 0))),
		account("aC", 0, user("uC1", 0, 30)),
		account("aD", 50, user("uD1", parent, 20), user("uD2", 40, 20), user("uD3", 50, 25),
			account("aDA", parent, user("uDA1", parent, 10), user("uDA2", 30, 10), user("uDA3", 50, 25))),
		account("aE", 10, user("aE1", 10, 0), user("aE2", 10, 0)),
		account("aF", 20, user("uF1", 10, 0), user("uF2", 20, 0)),
		account("aG", 8, user("uG1", 10, 10), account("aGA", 10, user("uGA1", 20, 4), user("uGA2", 20, 6))),
	).compute(model.FairTree, 1)

	checkRanks(t, shares, map[string]int{
		"u1": 21, "aE1": 21, "aE2": 21, "uF1": 21, "uF2": 21, "uBB1": 16, "uBA1": 15, "u2": 14,
		"uAA1": 13, "uAB2": 12, "uAB1": 11, "uD1": 10, "uDA1": 10, "uDA2": 8, "uD3": 7, "uDA3": 7,
		// Slurm gives uD2 5. Its LevelFS equals uD3's, and only rounding in long double parts them.
		"uD2":  7,
		"uG1":  4,
		"uGA1": 4, "uGA2": 2, "uC1": 1,
	})
	for name, want := range map[string]float64{
		"aB": 2.769231, "u2": 1.153846, "aA": 1.025641, "aD": 0.524476, "aG": 0.461538, "aC": 0, "uD2": 1.294118, "uD3": 1.294118,
	} {
		near(t, "LevelFS of "+name, *shares[name].LevelFS, want)
	}
	for _, name := range []string{"u1", "aE", "aF", "uD1"} {
		if level := shares[name].LevelFS; level != nil {
			t.Errorf("LevelFS of %s is %v, want infinity", name, *level)
		}
	}
	near(t, "root's usage", shares["root"].Usage, 240)
	near(t, "aDA's usage", shares["aDA"].Usage, 45)
	near(t, "uDA2's normal shares", shares["uDA2"].NormalShares, 30.0/170)
	near(t, "uDA2's normal usage", shares["uDA2"].NormalUsage, 10.0/240)
	near(t, "uDA2's effective usage", shares["uDA2"].EffectiveUsage, 10.0/110)
	near(t, "uDA1's normal shares", shares["uDA1"].NormalShares, 50.0/208)
	near(t, "uDA2's depth", float64(shares["uDA2"].Depth), 3)
}

func TestFairTreeTies(t *testing.T) {
	for name, c := range map[string]struct {
		tree  member
		ranks map[string]int
	}{
		"ranks after equal users are skipped": {
			root(user("a", 1, 1), user("b", 1, 1), user("c", 1, 2), user("d", 1, 3), user("e", 1, 4)),
			map[string]int{"a": 5, "b": 5, "c": 3, "d": 2, "e": 1},
		},
		"equal accounts pool their children": {
			root(account("x", 1, user("a", 1, 1), user("b", 1, 9)), account("y", 1, user("c", 1, 4), user("d", 1, 6))),
			map[string]int{"a": 4, "c": 3, "d": 2, "b": 1},
		},
		"an account without users does not end a tie": {
			root(user("a", 1, 5), account("x", 1, account("empty", 1), user("b", 1, 2), user("c", 1, 3))),
			map[string]int{"a": 3, "b": 3, "c": 1},
		},
	} {
		t.Run(name, func(t *testing.T) { checkRanks(t, c.tree.compute(model.FairTree, 1), c.ranks) })
	}
}

// documented is the example of Slurm's page on the classic algorithm. Its users have 0.7 of the cluster's usage.
func documented() member {
	tree := root(
		account("A", 40, account("B", 30, user("1", 1, 20)), account("C", 10, user("2", 1, 25), user("3", 1, 0))),
		account("D", 60, account("E", 25, user("4", 1, 25)), account("F", 35, user("5", 1, 0))),
	)
	tree.usage = 30
	return tree
}

func TestClassicMatchesTheDocumentedExample(t *testing.T) {
	shares, ranked := documented().compute(model.ClassicFairShare, 1), documented().compute(model.FairTree, 1)
	for name, want := range map[string]float64{"A": 0.45, "D": 0.25, "B": 0.3875, "C": 0.3, "E": 0.25, "F": 0.145833} {
		near(t, "UE of "+name, shares[name].EffectiveUsage, want)
	}
	for name, want := range map[string]struct{ ua, s, ue, f, fairTree float64 }{
		"1": {0.20, 0.30, 0.3875, 0.408479, 0.6},
		"2": {0.25, 0.05, 0.275, 0.022097, 0.2},
		"3": {0, 0.05, 0.15, 0.125, 0.4},
		"4": {0.25, 0.25, 0.25, 0.5, 0.8},
		"5": {0, 0.35, 0.145833, 0.749154, 1},
	} {
		near(t, "UA of "+name, shares[name].NormalUsage, want.ua)
		near(t, "S of "+name, shares[name].NormalShares, want.s)
		near(t, "UE of "+name, shares[name].EffectiveUsage, want.ue)
		near(t, "F of "+name, shares[name].FairShare, want.f)
		near(t, "the Fair Tree factor of "+name, ranked[name].FairShare, want.fairTree)
	}
	near(t, "F of 3, dampened by 3", documented().compute(model.ClassicFairShare, 3)["3"].FairShare, 0.5)
}

func TestClassicParentAndZeroShares(t *testing.T) {
	shares := root(
		account("a", 1, user("follows", parent, 10), account("p", parent, user("lifted", 3, 0)), user("own", 1, 20)),
		account("b", 1, user("none", 0, 70)),
	).compute(model.ClassicFairShare, 1)
	near(t, "S of follows", shares["follows"].NormalShares, 0.5)
	near(t, "UE of follows", shares["follows"].EffectiveUsage, 0.3)
	near(t, "F of follows", shares["follows"].FairShare, math.Exp2(-0.6))
	near(t, "S of lifted", shares["lifted"].NormalShares, 0.375)
	near(t, "UE of lifted", shares["lifted"].EffectiveUsage, 0.225)
	near(t, "F of none", shares["none"].FairShare, 0)
}

func TestDepthOblivious(t *testing.T) {
	shares := documented().compute(model.DepthOblivious, 1)
	against := func(parent, local float64) float64 {
		return parent * math.Pow(local, 1/(1+math.Pow(5*math.Log(parent), 2)))
	}
	a, d := 0.45/0.4, 0.25/0.6
	b, c := against(a, (0.2/0.3)/a), 0.25/0.1 // C is over its share, as A is, so it counts in full.
	for name, r := range map[string]float64{"A": a, "B": b, "1": b, "C": c, "2": 2 * c, "3": 0, "4": against(d, 1/d), "5": 0} {
		near(t, "F of "+name, shares[name].FairShare, math.Exp2(-r))
	}
}

func BenchmarkFairTreeOf5000Users(b *testing.B) {
	top := root()
	for a := range 250 {
		team := account(fmt.Sprint("a", a), api.Shares(1+a%7))
		for u := range 20 {
			team.members = append(team.members, user(fmt.Sprint("u", a, "-", u), 1, float64((a*31+u*17)%101)))
		}
		top.members = append(top.members, team)
	}
	tree, usage := top.list()
	for b.Loop() {
		Compute(tree, usage, model.FairTree, 1)
	}
}
