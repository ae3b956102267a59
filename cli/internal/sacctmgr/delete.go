package sacctmgr

import (
	"slices"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// requireCondition keeps a command from deleting everything. Naming the cluster narrows nothing.
func requireCondition(r *request) error {
	if len(r.where) == 0 || len(r.where) == 1 && r.where.has(byCluster) {
		return failf(" No conditions given to remove, not executing.")
	}
	return nil
}

func (m *manager) nothingDeleted(c *change) error {
	if len(c.edits) > 0 {
		return nil
	}
	return m.unchangedf(" Nothing deleted")
}

// deleteAccounts also deletes the accounts below, whose associations Slurm deletes too.
func (m *manager) deleteAccounts(r *request, c *change) error {
	if err := requireCondition(r); err != nil {
		return err
	}
	doomed, accounts := map[string]bool{}, m.accountsByName()
	for _, a := range m.ownAssociations(r) {
		doomed[a.Account] = true
	}
	if doomed[api.RootAccount] {
		return failf(" You are not allowed to remove the root account.")
	}
	var names []string
	for _, a := range m.tree.Associations {
		if a.User == "" && (doomed[a.Account] || doomed[accounts[a.Account].Parent]) {
			doomed[a.Account], names = true, append(names, a.Account)
		}
	}
	for _, name := range slices.Backward(names) {
		c.edits = append(c.edits, r.set.accountEdit(api.EditDelete, name))
	}
	c.sayList("Deleting accounts...", names)
	return m.nothingDeleted(c)
}

// deleteUsers deletes users or, if the conditions pick some of their
// associations, those and any user who is left with none.
func (m *manager) deleteUsers(r *request, c *change) error {
	if err := requireCondition(r); err != nil {
		return err
	}
	heading, users := "Deleting users...", m.users(r.where)
	if r.where.narrowsUser() {
		held, lost := map[string]int{}, map[string]int{}
		for _, a := range m.tree.Associations {
			held[a.User]++
		}
		var associations []string
		for _, a := range m.userAssociations(r) {
			lost[a.User]++
			c.edits = append(c.edits, r.set.associationEdit(api.EditDelete, a))
			associations = append(associations, m.describe(a.AssociationKey, deletedWidth))
		}
		c.sayList("Deleting user associations...", associations)
		heading = "Deleting users (No Associations)..."
		users = matching(users, func(u api.User) bool { return lost[u.Name] > 0 && lost[u.Name] == held[u.Name] })
	}
	var names []string
	for _, u := range users {
		c.edits, names = append(c.edits, r.set.userEdit(api.EditDelete, u.Name)), append(names, u.Name)
	}
	c.sayList(heading, names)
	return m.nothingDeleted(c)
}

func (m *manager) deleteQOS(r *request, c *change) error {
	if err := requireCondition(r); err != nil {
		return err
	}
	var names []string
	for _, q := range m.qos(r.where) {
		c.edits, names = append(c.edits, r.set.qosEdit(api.EditDelete, q)), append(names, q.Name)
	}
	c.sayList("Deleting QOS(s)...", names)
	return m.nothingDeleted(c)
}
