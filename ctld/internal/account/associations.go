package account

import (
	"cmp"

	"github.com/sluice-hpc/sluice/pkg/api"
)

func newAssociation(k api.AssociationKey) api.Association {
	return api.Association{AssociationKey: k, Shares: 1}
}

func rootMembership() api.AssociationKey {
	return api.AssociationKey{Account: api.RootAccount, User: rootUser}
}

func (e *editor) editAssociation(op api.EditOp, edit api.AssociationEdit) error {
	key := foldKey(edit.AssociationKey)
	if err := e.checkKey(key); err != nil {
		return err
	}
	a, exists := e.association(key)
	switch {
	case op == api.EditAdd && exists:
		return api.Errorf(api.ErrExists, "the association of %s already exists", describe(key)).About(key.Account)
	case op != api.EditAdd && !exists:
		return api.Errorf(api.ErrNotFound, "there is no association of %s", describe(key)).About(key.Account)
	case op == api.EditDelete && (key.User == "" || key == rootMembership()):
		return inUse(key.Account, "the association of %s lasts as long as the account", describe(key))
	case op == api.EditDelete:
		e.deleteAssociation(key)
		return nil
	case op == api.EditAdd:
		a = newAssociation(key)
		if u, _ := e.users.Get(key.User); u.DefaultAccount == "" {
			e.setDefaultAccount(key.User, key.Account)
		}
	}
	if edit.Shares != nil {
		if a.Shares = *edit.Shares; a.Shares < api.ParentShares || a.Shares > maxNumber {
			return invalid("shares", "%d shares are not between 0 and %d", a.Shares, maxNumber)
		}
	}
	if err := cmp.Or(setText("comment", &a.Comment, edit.Comment), e.editPolicy(&a.Policy, edit), e.editQuota(&a, edit.Quota)); err != nil {
		return err
	}
	e.setAssociation(a)
	return nil
}

func (t *Tree) checkKey(k api.AssociationKey) error {
	if _, exists := t.accounts.Get(k.Account); !exists {
		return notFound("account", k.Account)
	}
	if _, exists := t.users.Get(k.User); !exists && k.User != "" {
		return notFound("user", k.User)
	}
	switch {
	case k.Partition == "":
		return nil
	case k.User == "":
		return invalid(k.Partition, "only a user's association can name a partition")
	}
	return checkName("a partition", k.Partition)
}

func (e *editor) editPolicy(p *api.Policy, edit api.AssociationEdit) (err error) {
	switch {
	case edit.Priority == nil:
	case *edit.Priority < 0:
		p.Priority = nil
	case *edit.Priority > maxNumber:
		return invalid("priority", "priority %d is more than %d", *edit.Priority, maxNumber)
	default:
		p.Priority = new(uint32(*edit.Priority))
	}
	if edit.DefaultQOS != nil {
		p.DefaultQOS = fold(*edit.DefaultQOS)
		if _, exists := e.qos.Get(p.DefaultQOS); !exists && p.DefaultQOS != "" {
			return notFound("QOS", p.DefaultQOS)
		}
	}
	if edit.QOS != nil {
		set, err := spell(*edit.QOS, e.qosName)
		if err != nil {
			return err
		}
		p.QOS = amend(p.QOS, set)
	}
	p.Limits, err = e.editLimits(p.Limits, edit.Limits, onAssociation)
	return err
}

// spell checks each name in a ListSet, and gives it its stored spelling.
func spell(s api.ListSet, lookUp func(string) (string, error)) (api.ListSet, error) {
	var firstErr error
	each := func(names []string) (spelt []string) {
		for _, name := range names {
			name, err := lookUp(name)
			spelt, firstErr = append(spelt, name), cmp.Or(firstErr, err)
		}
		return derive(nil, api.ListSet{Only: spelt})
	}
	s = api.ListSet{Only: each(s.Only), Add: each(s.Add), Remove: each(s.Remove)}
	return s, firstErr
}

func (e *editor) setAssociation(a api.Association) {
	e.touchAssociation(a.AssociationKey)
	e.putAssociation(a)
}

// deleteAssociation leaves a user who has no other without a default account.
func (e *editor) deleteAssociation(k api.AssociationKey) {
	e.touchAssociation(k)
	e.removeAssociation(k)
	if k.User == "" {
		return
	}
	e.touchUser(k.User)
	if _, others := first(under(e.memberships, k.User)); !others {
		e.setDefaultAccount(k.User, "")
	}
}

func (e *editor) setDefaultAccount(user, account string) {
	u, _ := e.users.Get(user)
	u.DefaultAccount = account
	e.putUser(u)
	e.touchUser(user)
}
