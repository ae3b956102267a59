// Package quota applies the guarantees and deserved amounts of the account tree.
//
// An account that sets neither has the sum of its children's. Work is within an
// account's deserved amount if it uses some resource that the account has one for,
// and the account, that work included, is above none of those that the work uses.
// The one test says both who may reclaim and who may not be reclaimed from, which
// is why reclaiming settles: what has been evicted cannot evict in return.
//
// Nothing here is durable: the ledger is rebuilt from the tree and the jobs.
package quota

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/ctld/internal/timeline"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Ledger is what each account uses of the resources that have any quota.
type Ledger struct {
	// Capacity is what the nodes can supply, and Reserved the part of it that is idle in reservations.
	// The ledger's owner keeps both up to date.
	Capacity, Reserved api.TRES

	resources []api.ResourceName
	// reclaims says for each resource whether some account sets Deserved, without which nothing is evicted.
	reclaims []bool
	root     *team
	teams    map[string]*team // For each account, the nearest team at or above it.
}

// team is root, or an account that has a quota or has one below it.
type team struct {
	name     string
	depth    int
	parent   *team
	children []*team

	guarantee, deserved timeline.Room
	named               []bool // Whether it has a deserved amount of its own or from below, even zero.
	ceiling             api.TRES

	// used is the subtree's, less jobs that are leaving. direct counts those too, and
	// only the team's own jobs, and plan is how that will go, below zero.
	used, direct timeline.Room
	plan         *timeline.Profile
}

// New returns the ledger of a tree, with no jobs.
func New(tree api.Accounts) *Ledger {
	l := &Ledger{teams: map[string]*team{}}
	own, parents, found := map[string]api.Association{}, map[string]string{}, map[api.ResourceName]bool{}
	for _, a := range tree.Accounts {
		parents[a.Name] = a.Parent
	}
	wanted := map[string]bool{api.RootAccount: true}
	for _, a := range tree.Associations {
		if a.User != "" {
			continue
		}
		own[a.Account] = a
		for name := range a.Quota.Guarantee {
			if !found[name] {
				found[name] = false
			}
		}
		for name := range a.Quota.Deserved {
			found[name] = true
		}
		for at := a.Account; len(a.Quota.Guarantee)+len(a.Quota.Deserved) > 0 && !wanted[at]; at = parents[at] {
			wanted[at] = true
		}
	}
	l.resources = slices.Sorted(maps.Keys(found))
	for _, name := range l.resources {
		l.reclaims = append(l.reclaims, found[name])
	}
	for _, a := range tree.Associations { // Parents come first.
		if above := l.teams[parents[a.Account]]; a.User == "" && wanted[a.Account] {
			l.teams[a.Account] = l.newTeam(a, above)
		} else if a.User == "" {
			l.teams[a.Account] = above
		}
	}
	l.root = l.teams[api.RootAccount]
	l.sum(l.root, own)
	return l
}

func (l *Ledger) room() timeline.Room { return make(timeline.Room, len(l.resources)) }

func (l *Ledger) newTeam(a api.Association, parent *team) *team {
	t := &team{
		name: a.Account, parent: parent, guarantee: l.room(), deserved: l.room(), named: make([]bool, len(l.resources)),
		ceiling: a.Policy.Limits.TRES[api.GrpTRES], used: l.room(), direct: l.room(), plan: timeline.New(l.room()),
	}
	if parent != nil {
		t.depth, parent.children = parent.depth+1, append(parent.children, t)
	}
	return t
}

// sum works out the amounts of a subtree.
func (l *Ledger) sum(t *team, own map[string]api.Association) {
	for _, child := range t.children {
		l.sum(child, own)
		for i := range l.resources {
			t.guarantee[i] += child.guarantee[i]
			t.deserved[i] += child.deserved[i]
			t.named[i] = t.named[i] || child.named[i]
		}
	}
	for i, name := range l.resources {
		if amount, set := own[t.name].Quota.Guarantee[name]; set {
			t.guarantee[i], t.named[i] = amount, true
		}
		if amount, set := own[t.name].Quota.Deserved[name]; set {
			t.deserved[i], t.named[i] = amount, true
		}
		t.deserved[i] = max(t.deserved[i], t.guarantee[i])
	}
}

// Draw is one job's part in a ledger. The nil Draw is that of a job on a cluster with no quota.
type Draw struct {
	ledger   *Ledger
	team     *team
	amounts  timeline.Room
	devices  bool // It has some generic resource, with a quota or without.
	reserved bool // It runs in a reservation.
}

// Draw returns the part of an account's job that holds those resources.
func (l *Ledger) Draw(account string, tres api.TRES) *Draw {
	if len(l.resources) == 0 {
		return nil
	}
	d := &Draw{ledger: l, team: l.teams[account], amounts: l.room()}
	if d.team == nil {
		d.team = l.root
	}
	for i, name := range l.resources {
		d.amounts[i] = tres[name]
	}
	for name, amount := range tres {
		d.devices = d.devices || (amount > 0 && isDevice(name))
	}
	return d
}

// InReservation says of a new draw whether it is for a reservation's nodes, and returns it.
func (d *Draw) InReservation(is bool) *Draw {
	if d != nil {
		d.reserved = is
	}
	return d
}

func isDevice(name api.ResourceName) bool {
	_, generic := name.GRES()
	return generic
}

// Models returns those of a generic resource of which the job's account, or one above it, deserves some.
func (d *Draw) Models(name api.ResourceName) (models []string) {
	for i := 0; d != nil && i < len(d.ledger.resources); i++ {
		model, typed := strings.CutPrefix(string(d.ledger.resources[i]), string(name)+":")
		for t := d.team; typed && d.ledger.reclaims[i] && t.parent != nil; t = t.parent {
			if t.deserved[i] > 0 {
				models = append(models, model)
				break
			}
		}
	}
	return models
}

// Count enters a job that holds resources or has a claim on them, or takes it out.
// One that is leaving no longer makes its account a borrower.
func (d *Draw) Count(leaving, adding bool) {
	if d == nil {
		return
	}
	for i, amount := range d.amounts {
		if !adding {
			amount = -amount
		}
		d.team.direct[i] += amount
		for t := d.team; t != nil && !leaving; t = t.parent {
			t.used[i] += amount
		}
	}
}
