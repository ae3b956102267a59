package sacctmgr

import (
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// The flag of an account that makes its users its coordinators, and the one that takes that back.
const (
	usersAreCoordinators   = "UsersAreCoords"
	noUsersAreCoordinators = "NoUsersAreCoords"
)

func (m *manager) addCoordinators(r *request, c *change) error {
	names, accounts := named(r.where[byUser]), named(r.where[byAccount])
	switch {
	case len(names) == 0:
		return failf(" You need to specify a user list here.")
	case len(accounts) == 0:
		return failf(" You need to specify an account list here.")
	case len(names)*len(accounts) > maxAdded:
		return fmt.Errorf("one command adds at most %d coordinators", maxAdded)
	}
	knownUsers, knownAccounts := m.usersByName(), m.accountsByName()
	for _, account := range accounts {
		if _, exists := knownAccounts[account]; !exists {
			return failf(" You specified a non-existent account '%s'.", account)
		}
		for _, user := range names {
			if _, exists := knownUsers[user]; !exists {
				return failf(" You specified a non-existent user '%s'.", user)
			}
			c.edits = append(c.edits, api.AccountEdit{Op: api.EditAdd, Coordinator: &api.Coordinator{Account: account, User: user}})
		}
	}
	c.sayList("Adding Coordinator User(s)", names)
	c.sayList("To Account(s) and all sub-accounts", accounts)
	return nil
}

// namedCoordinators returns those that match and that were made one by name.
func (m *manager) namedCoordinators(where conditions) (list []api.Coordinator) {
	for _, u := range m.users(where) {
		for _, account := range u.Coordinates {
			if where.allow(byAccount, account) {
				list = append(list, api.Coordinator{Account: account, User: u.Name})
			}
		}
	}
	return list
}

func (m *manager) deleteCoordinators(r *request, c *change) error {
	if err := requireCondition(r); err != nil {
		return err
	}
	var removed []string
	for _, coordinator := range m.namedCoordinators(r.where) {
		c.edits = append(c.edits, api.AccountEdit{Op: api.EditDelete, Coordinator: &coordinator})
		removed = append(removed, fmt.Sprintf("U = %-9s A = %-10s", coordinator.User, coordinator.Account))
	}
	c.sayList("Removing Coordinators with user name", r.where[byUser])
	c.sayList("From Account(s)", r.where[byAccount])
	if len(removed) == 0 {
		return m.unchangedf("%s Nothing removed", c.text.String())
	}
	c.sayList("Removed Coordinators (sub accounts not listed)...", removed)
	return nil
}

func (m *manager) showCoordinators(r *request, _ *change) error {
	var rows []row
	accounts, users := m.accountsByName(), m.usersByName()
	for _, c := range m.namedCoordinators(r.where) {
		rows = append(rows, row{account: accounts[c.Account], user: new(users[c.User]), cluster: m.cluster.Name})
	}
	return m.print(r, "User,Account", rows)
}

// coordination returns the coordinators of each account and the accounts of each
// coordinator, both sorted, with all that follows from the tree and its flags.
func (m *manager) coordination() (ofAccount, ofUser map[string][]string) {
	ofAccount, ofUser = map[string][]string{}, map[string][]string{}
	accounts := m.accountsByName()
	for _, c := range m.namedCoordinators(nil) {
		ofAccount[c.Account] = append(ofAccount[c.Account], c.User)
	}
	for _, a := range m.tree.Associations {
		if a.User == "" {
			ofAccount[a.Account] = append(ofAccount[a.Account], ofAccount[accounts[a.Account].Parent]...)
		} else if accounts[a.Account].UsersCoordinate {
			ofAccount[a.Account] = append(ofAccount[a.Account], a.User)
		}
	}
	for _, a := range m.tree.Accounts {
		ofAccount[a.Name] = slices.Compact(slices.Sorted(slices.Values(ofAccount[a.Name])))
		for _, user := range ofAccount[a.Name] {
			ofUser[user] = append(ofUser[user], a.Name)
		}
	}
	return ofAccount, ofUser
}
