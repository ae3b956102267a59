package sacctmgr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// The widths of columns in the descriptions of changes.
const (
	addedWidth   = 20
	deletedWidth = 10
	policyWidth  = 13
)

// maxAdded bounds the users times accounts times partitions of one command.
const maxAdded = 50_000

func named(names []string) []string {
	return matching(names, func(name string) bool { return name != "" })
}

func (m *manager) addAccounts(r *request, c *change) error {
	names, s, accounts := named(r.where[byAccount]), &r.set, m.accountsByName()
	if len(names) == 0 {
		return failf(" Need name of account to add.")
	}
	policy := s.policy
	if parent := s.account.Parent; parent != nil {
		if _, exists := accounts[*parent]; !exists {
			return failf(" error: No parent account '%s' on cluster '%s'", *parent, m.cluster.Name)
		}
		policy = append(slices.Clone(policy), api.Setting{Key: "Parent", Value: *parent})
	}
	var added, associations []string
	for _, name := range names {
		if _, exists := accounts[name]; exists {
			c.sayf(" Already existing account %s on cluster %s", name, m.cluster.Name)
			continue
		}
		key := api.AssociationKey{Account: name}
		c.edits = append(c.edits, s.accountEdit(api.EditAdd, name))
		if len(s.policy) > 0 {
			c.edits = append(c.edits, s.associationEdit(api.EditModify, api.Association{AssociationKey: key}))
		}
		added, associations = append(added, name), append(associations, m.describe(key, addedWidth))
	}
	if len(added) == 0 {
		return m.unchangedf("%s", strings.TrimSuffix(c.text.String(), "\n"))
	}
	c.sayList("Adding Account(s)", added)
	c.sayf(" Settings\n  Description     = %s\n  Organization    = %s",
		*cmp.Or(s.account.Description, new("Account Name")), *cmp.Or(s.account.Organization, new("Parent/Account Name")))
	c.sayList("Associations =", associations)
	c.saySettings("Settings", policyWidth, policy)
	return nil
}

const nothingAdded = "Nothing added.\nMake sure the accounts requested here have been added to the system/cluster. (sacctmgr add account...)"

func (m *manager) addUsers(r *request, c *change) error {
	keys, err := m.newMemberships(r)
	if err != nil {
		return err
	}
	s, users := &r.set, m.usersByName()
	seen := map[string]bool{}
	var added, associations []string
	for _, key := range keys {
		switch _, exists := users[key.User]; {
		case seen[key.User]:
		case !exists:
			c.edits, added = append(c.edits, s.userEdit(api.EditAdd, key.User)), append(added, key.User)
		case s.user != api.UserPatch{}:
			c.edits = append(c.edits, s.userEdit(api.EditModify, key.User))
		}
		seen[key.User] = true
		c.edits = append(c.edits, s.associationEdit(api.EditAdd, api.Association{AssociationKey: key}))
		associations = append(associations, m.describe(key, addedWidth))
	}
	if c.sayList("Adding User(s)", added); len(added) > 0 {
		c.sayf(" Settings")
		if s.user.DefaultAccount != nil {
			c.sayf("  Default Account = %s", *s.user.DefaultAccount)
		}
		if s.user.Level != nil {
			c.sayf("  Admin Level     = %s", formatLevel(*s.user.Level))
		}
	}
	c.sayList("Associations =", associations)
	c.saySettings("Non Default Settings", policyWidth, s.policy)
	return nil
}

// newMemberships returns the associations that add user names and that do not exist yet.
func (m *manager) newMemberships(r *request) (keys []api.AssociationKey, err error) {
	users, accounts, partitions := named(r.where[byUser]), named(r.where[byAccount]), r.where[byPartition]
	if preferred := r.set.user.DefaultAccount; preferred != nil {
		accounts = distinct(append(accounts, *preferred))
	}
	if partitions == nil {
		partitions = []string{""}
	}
	switch {
	case len(users) == 0:
		return nil, failf(" Need name of user to add.")
	case len(accounts) == 0:
		return nil, failf(" Need name of account or wckey to add.")
	case len(users)*len(accounts)*len(partitions) > maxAdded:
		return nil, fmt.Errorf("one command adds at most %d associations", maxAdded)
	}
	exists := map[api.AssociationKey]bool{}
	for _, a := range m.tree.Associations {
		exists[a.AssociationKey] = true
	}
	for _, account := range accounts {
		if !exists[api.AssociationKey{Account: account}] {
			return nil, m.unchangedf("No account %s on cluster %s, skipping.\n%s", account, m.cluster.Name, nothingAdded)
		}
		for _, user := range users {
			for _, partition := range partitions {
				if key := (api.AssociationKey{Account: account, User: user, Partition: partition}); !exists[key] {
					keys = append(keys, key)
				}
			}
		}
	}
	if len(keys) == 0 {
		return nil, m.unchangedf("Request didn't affect anything\n%s", nothingAdded)
	}
	return keys, nil
}

func (m *manager) addQOS(r *request, c *change) error {
	names := named(r.where[byQOS])
	if len(names) == 0 {
		return failf(" Need name of qos to add.")
	}
	existing := byNames(m.tree.QOS, func(q api.QOS) string { return q.Name })
	if names = matching(names, func(name string) bool { return existing[name].Name == "" }); len(names) == 0 {
		return m.unchangedf(" Nothing new added.")
	}
	for _, name := range names {
		c.edits = append(c.edits, r.set.qosEdit(api.EditAdd, api.QOS{Name: name}))
	}
	const width = 24
	c.sayList("Adding QOS(s)", names)
	c.sayList("Settings", append(
		[]string{"Description    = " + *cmp.Or(r.set.qos.Description, new(strings.Join(names, ",")))},
		settingLines(width, r.set.policy)...))
	return nil
}

// addCluster succeeds, where Slurm fails on a cluster that it knows: scripts add
// the cluster first, and here it always exists.
func (m *manager) addCluster(r *request, c *change) error {
	if len(r.where[byCluster]) == 0 {
		return failf(" Need name of cluster to add.")
	}
	if len(r.set.policy) > 0 {
		return m.modifyCluster(r, c)
	}
	fmt.Fprintf(m.env.Stdout, " This cluster %s already exists.  Not adding.\n", m.cluster.Name)
	return nil
}
