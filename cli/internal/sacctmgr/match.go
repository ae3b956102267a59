package sacctmgr

import (
	"slices"

	"github.com/sluice-hpc/sluice/cli/internal/listing"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func matching[T any](list []T, match func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !match(item) })
}

func byNames[K comparable, T any](list []T, name func(T) K) map[K]T {
	m := make(map[K]T, len(list))
	for _, item := range list {
		m[name(item)] = item
	}
	return m
}

func (m *manager) accountsByName() map[string]api.Account {
	return byNames(m.tree.Accounts, func(a api.Account) string { return a.Name })
}

func (m *manager) usersByName() map[string]api.User {
	return byNames(m.tree.Users, func(u api.User) string { return u.Name })
}

func (m *manager) isAsked(where conditions) bool {
	return !where.has(byCluster) || slices.ContainsFunc(where[byCluster], func(name string) bool { return listing.IsLocal(name, m.cluster.Name) })
}

func (m *manager) accounts(where conditions) []api.Account {
	return matching(m.tree.Accounts, func(a api.Account) bool {
		return where.allow(byAccount, a.Name) && where.allow(byDescription, a.Description) && where.allow(byOrganization, a.Organization)
	})
}

func (m *manager) users(where conditions) []api.User {
	return matching(m.tree.Users, func(u api.User) bool {
		return where.allow(byUser, u.Name) && where.allow(byDefaultAccount, u.DefaultAccount) && where.allow(byAdminLevel, string(u.Level))
	})
}

func (m *manager) qos(where conditions) []api.QOS {
	return matching(m.tree.QOS, func(q api.QOS) bool {
		return where.allow(byQOS, q.Name) && where.allow(byDescription, q.Description) && where.allow(byPreemptMode, preemptMode(&q))
	})
}

// associations returns those that a request's conditions match, in the order of the tree.
func (m *manager) associations(r *request) []api.Association {
	if !m.isAsked(r.where) {
		return nil
	}
	accounts, users := m.accountsByName(), m.usersByName()
	named := map[string]bool{}
	return matching(m.tree.Associations, func(a api.Association) bool {
		parent := ""
		if a.User == "" {
			parent = accounts[a.Account].Parent
			named[a.Account] = r.where.allow(byAccount, a.Account) || r.words[withSubAccounts] && named[parent]
		}
		return named[a.Account] && r.where.allow(byUser, a.User) && r.where.allow(byPartition, a.Partition) &&
			r.where.allow(byParent, parent) && r.where.allow(byDefaultQOS, a.Effective.DefaultQOS) &&
			(!r.where.has(byQOS) || slices.ContainsFunc(a.Effective.QOS.Only, func(qos string) bool { return r.where.allow(byQOS, qos) })) &&
			(!r.words[onlyDefaults] || users[a.User].DefaultAccount == a.Account)
	})
}

// ownAssociations returns the matching accounts' own associations.
func (m *manager) ownAssociations(r *request) []api.Association {
	accounts := byNames(m.accounts(r.where), func(a api.Account) string { return a.Name })
	return matching(m.associations(r), func(a api.Association) bool { return a.User == "" && accounts[a.Account].Name != "" })
}

// userAssociations returns the matching associations of the matching users.
func (m *manager) userAssociations(r *request) []api.Association {
	users := byNames(m.users(r.where), func(u api.User) string { return u.Name })
	return matching(m.associations(r), func(a api.Association) bool { return users[a.User].Name != "" })
}

// narrowsUser reports whether conditions pick some of a user's associations.
func (c conditions) narrowsUser() bool {
	return c.has(byAccount, byPartition, byParent, byQOS, byDefaultQOS)
}
