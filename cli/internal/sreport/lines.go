package sreport

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// seconds is each resource's amount times the seconds that it was held.
type seconds map[api.ResourceName]float64

// A line is what one account, user or QOS used. It is printed once for each resource.
type line struct {
	api.Charge
	indent int
	used   seconds
}

// sums is usage by some of the names in a charge.
type sums map[api.Charge]seconds

func (s sums) add(key api.Charge, more seconds) {
	if s[key] == nil {
		s[key] = seconds{}
	}
	for resource, n := range more {
		s[key][resource] += n
	}
}

// userLines returns a line for each user and account or, in a group, for each user,
// with the most of a resource first.
func (r *request) userLines(usage []api.Consumption, resource api.ResourceName) (lines []line) {
	total, accounts := sums{}, map[string][]string{}
	for _, c := range usage {
		key := api.Charge{User: c.User, Account: c.Account}
		if r.group {
			key.Account = ""
		}
		if r.users.allow(c.User) && r.accounts.allow(c.Account) && r.qos.allow(c.QOS) {
			total.add(key, c.Seconds)
			accounts[c.User] = append(accounts[c.User], c.Account)
		}
	}
	for key, used := range total {
		if r.group {
			key.Account = strings.Join(slices.Compact(slices.Sorted(slices.Values(accounts[key.User]))), ", ")
		}
		lines = append(lines, line{Charge: key, used: used})
	}
	slices.SortFunc(lines, func(a, b line) int {
		byName := cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Account, b.Account))
		if r.byName {
			return byName
		}
		return cmp.Or(cmp.Compare(b.used[resource], a.used[resource]), byName)
	})
	return lines
}

// accountLines returns each account that has usage, with that of all below it, then its users and then its children.
// The tree is today's. An account that it lacks, as one that has been deleted, is put under root, and so are jobs that have none.
func (r *request) accountLines(usage []api.Consumption, tree []api.Account) (lines []line) {
	parents := map[string]string{}
	for _, a := range tree {
		parents[a.Name] = a.Parent
	}
	total, children := sums{}, map[string][]string{}
	for _, c := range usage {
		if !r.qos.allow(c.QOS) {
			continue
		}
		var key api.Charge
		if key.Account = strings.ToLower(c.Account); r.subject == accountsAndQOS {
			key.QOS = c.QOS
		} else {
			total.add(api.Charge{Account: key.Account, User: c.User}, c.Seconds)
		}
		for total.add(key, c.Seconds); key.Account != api.RootAccount; total.add(key, c.Seconds) {
			parent := cmp.Or(parents[key.Account], api.RootAccount)
			children[parent], key.Account = append(children[parent], key.Account), parent
		}
	}
	own := map[string][]api.Charge{}
	for _, key := range slices.SortedFunc(maps.Keys(total), compareWithinAccount) {
		own[key.Account] = append(own[key.Account], key)
	}
	var visit func(account string, indent int, asked bool)
	visit = func(account string, indent int, asked bool) {
		asked = asked || r.accounts.allow(account)
		below := indent
		for _, key := range own[account] {
			switch {
			case !asked || !r.users.allow(key.User):
			case key.User != "":
				lines = append(lines, line{key, below, total[key]})
			default:
				lines, below = append(lines, line{key, indent, total[key]}), indent+1
			}
		}
		for _, child := range slices.Compact(slices.Sorted(slices.Values(children[account]))) {
			visit(child, below, asked)
		}
	}
	visit(api.RootAccount, 0, false)
	return lines
}

// compareWithinAccount puts the account's own line first. Slurm lists QOS by age, and normal is the oldest.
func compareWithinAccount(a, b api.Charge) int {
	rank := func(qos string) string {
		if qos == api.NormalQOS {
			return ""
		}
		return "-" + qos
	}
	return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(rank(a.QOS), rank(b.QOS)))
}
