package account

import "github.com/sluice-hpc/sluice/pkg/api"

// Lineage returns an account and those above it, nearest first. An account that
// the tree does not know stands alone.
func (t *Tree) Lineage(name string) []string {
	lineage := []string{name}
	for a, ok := t.accounts.Get(name); ok && a.Parent != ""; a, ok = t.accounts.Get(a.Parent) {
		lineage = append(lineage, a.Parent)
	}
	return lineage
}

// Path returns the association that a resolved charge falls on, and those of the
// accounts above it up to root. It is empty if the user has no such association.
func (t *Tree) Path(c Charge) []api.Association {
	key, found := t.membership(c)
	if !found {
		return nil
	}
	own, _ := t.association(key)
	path := []api.Association{own}
	for _, name := range t.Lineage(c.Account) {
		a, _ := t.association(api.AssociationKey{Account: name})
		path = append(path, a)
	}
	return path
}

// membership returns the user's association for the partition, or else the one for all partitions.
func (t *Tree) membership(c Charge) (api.AssociationKey, bool) {
	key := api.AssociationKey{Account: c.Account, User: fold(c.User), Partition: fold(c.Partition)}
	if _, found := t.memberships.Get(byUser(key)); found {
		return key, true
	}
	key.Partition = ""
	_, found := t.memberships.Get(byUser(key))
	return key, found
}

// QOS returns a QOS by its name in any letter case, or nil.
func (t *Tree) QOS(name string) *api.QOS {
	if q, found := t.qos.Get(fold(name)); found {
		return &q
	}
	return nil
}
