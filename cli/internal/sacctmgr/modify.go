package sacctmgr

import (
	"fmt"

	"github.com/sluice-hpc/sluice/cli/internal/listing"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func nothingToSet() error { return failf(" You didn't give me anything to set") }

func (m *manager) nothingModified(c *change) error {
	if len(c.edits) > 0 {
		return nil
	}
	return m.unchangedf("  Nothing modified")
}

// describeOwn names an account's own association in a list.
func (m *manager) describeOwn(a api.Account) string {
	text := fmt.Sprintf("C = %-10s A = %s", m.cluster.Name, a.Name)
	if a.Parent != "" {
		text += " of " + a.Parent
	}
	return text
}

func (m *manager) modifyAccounts(r *request, c *change) error {
	s, accounts := &r.set, m.accountsByName()
	patches := s.account != api.AccountPatch{}
	if !patches && len(s.policy) == 0 {
		return nothingToSet()
	}
	var names, associations []string
	for _, a := range m.ownAssociations(r) {
		if patches {
			c.edits = append(c.edits, s.accountEdit(api.EditModify, a.Account))
		}
		if len(s.policy) > 0 {
			c.edits = append(c.edits, s.associationEdit(api.EditModify, a))
		}
		names, associations = append(names, a.Account), append(associations, m.describeOwn(accounts[a.Account]))
	}
	if s.account.Description != nil || s.account.Organization != nil || s.account.UsersCoordinate != nil {
		c.sayList("Modified accounts...", names)
	}
	if s.account.Parent != nil || len(s.policy) > 0 {
		c.sayList("Modified account associations...", associations)
	}
	return m.nothingModified(c)
}

func (m *manager) modifyUsers(r *request, c *change) error {
	s := &r.set
	patches := s.user != api.UserPatch{}
	if !patches && len(s.policy) == 0 {
		return nothingToSet()
	}
	if s.association.ClearUsage && !r.where.has(byAccount) {
		return listing.Errorf("An account must be specified")
	}
	matched := m.userAssociations(r)
	members := byNames(matched, func(a api.Association) string { return a.User })
	var names, associations []string
	for _, u := range m.users(r.where) {
		if _, member := members[u.Name]; patches && (member || !r.where.narrowsUser()) {
			c.edits, names = append(c.edits, s.userEdit(api.EditModify, u.Name)), append(names, u.Name)
		}
	}
	if len(s.policy) > 0 {
		for _, a := range matched {
			c.edits = append(c.edits, s.associationEdit(api.EditModify, a))
			associations = append(associations, m.describe(a.AssociationKey, addedWidth))
		}
	}
	c.sayList("Modified users...", names)
	c.sayList("Modified user associations...", associations)
	return m.nothingModified(c)
}

func (m *manager) modifyQOS(r *request, c *change) error {
	if len(r.set.policy) == 0 && r.set.qos.Description == nil {
		return nothingToSet()
	}
	var names []string
	for _, q := range m.qos(r.where) {
		c.edits, names = append(c.edits, r.set.qosEdit(api.EditModify, q)), append(names, q.Name)
	}
	c.sayList("Modified qos...", names)
	return m.nothingModified(c)
}

// modifyCluster edits the root account's association, which holds the cluster's defaults.
func (m *manager) modifyCluster(r *request, c *change) error {
	if len(r.set.policy) == 0 {
		return nothingToSet()
	}
	for _, a := range m.tree.Associations {
		if a.AssociationKey == rootKey() {
			c.edits = append(c.edits, r.set.associationEdit(api.EditModify, a))
		}
	}
	c.saySettings("Setting\n  Default Limits:", policyWidth, r.set.policy)
	c.sayList("Modified cluster defaults for associations...", []string{m.describeOwn(api.Account{Name: api.RootAccount})})
	return nil
}
