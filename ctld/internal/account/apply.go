package account

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/tidwall/btree"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// Diff is what to store so that New gives the edited tree. No record is in both lists.
type Diff struct{ Put, Deleted api.Accounts }

// An editor changes a private fork of a tree, and remembers which keys it touched.
type editor struct {
	*Tree
	before *Tree
	known  func(api.ResourceName) bool
	// delegate is the user who makes the edits, unless an operator does.
	delegate string
	touched  struct {
		accounts, users, qos btree.Set[string]
		associations         btree.Set[path]
	}

	// item is the edit being made, from 1. The rest remember the last that touched
	// each thing, so that the checks at the end can name the edit at fault.
	item             int
	userItems        map[string]int
	associationItems map[api.AssociationKey]int
	preemptors       []preemptor
}

// Apply returns the tree with all of the edits made, in order, or else an
// *api.Error. Known says which resources a limit may name. Defaults, quota and
// loops of preemption are checked once, at the end, so that a user can be added
// before their associations, and quota moved from one account to another.
func (t *Tree) Apply(edits []api.AccountEdit, known func(api.ResourceName) bool) (*Tree, Diff, error) {
	return t.edit(&editor{known: known}, edits)
}

// ApplyAs is Apply for a user who is no operator, and so may only change their own
// default account and what they coordinate.
func (t *Tree) ApplyAs(user string, edits []api.AccountEdit, known func(api.ResourceName) bool) (*Tree, Diff, error) {
	if _, exists := t.users.Get(user); !exists {
		return nil, Diff{}, denied("%s is neither an operator nor a coordinator", user)
	}
	return t.edit(&editor{known: known, delegate: user}, edits)
}

func (t *Tree) edit(e *editor, edits []api.AccountEdit) (*Tree, Diff, error) {
	if len(edits) > MaxEdits {
		return nil, Diff{}, invalid("", "%d edits are more than the %d allowed at once", len(edits), MaxEdits)
	}
	e.Tree, e.before, e.userItems, e.associationItems = t.fork(), t, map[string]int{}, map[api.AssociationKey]int{}
	for i, edit := range edits {
		e.item = i + 1
		if err := e.permit(edit); err != nil {
			return nil, Diff{}, blame(e.item, err)
		}
		if err := cmp.Or(e.apply(edit), e.checkSize()); err != nil {
			return nil, Diff{}, blame(e.item, err)
		}
	}
	if err := cmp.Or(e.checkDelegate(), e.checkPreemption(), e.checkDefaultAccounts(), e.checkDefaultQOS(), e.checkQuota()); err != nil {
		return nil, Diff{}, err
	}
	var d Diff
	d.Put.Accounts, d.Deleted.Accounts = changes(&e.touched.accounts, t.accounts, e.accounts)
	d.Put.Users, d.Deleted.Users = changes(&e.touched.users, t.users, e.users)
	d.Put.Associations, d.Deleted.Associations = changes(&e.touched.associations, t.associations, e.associations)
	d.Put.QOS, d.Deleted.QOS = changes(&e.touched.qos, t.qos, e.qos)
	return e.Tree, d, nil
}

func (e *editor) touchUser(name string) {
	e.touched.users.Insert(name)
	e.userItems[name] = e.item
}

func (e *editor) touchAssociation(k api.AssociationKey) {
	e.touched.associations.Insert(byAccount(k))
	e.associationItems[k] = e.item
}

// blame marks a refusal with the edit that brought it about.
func blame(item int, err error) error {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		refusal.Item = item
	}
	return err
}

func changes[K ~string, V any](touched *btree.Set[K], before, after *btree.Map[K, V]) (put, deleted []V) {
	for key := range touched.Scan {
		old, existed := before.Get(key)
		switch now, exists := after.Get(key); {
		case exists && !reflect.DeepEqual(old, now):
			put = append(put, now)
		case existed && !exists:
			deleted = append(deleted, old)
		}
	}
	return put, deleted
}

func (e *editor) apply(edit api.AccountEdit) error {
	if edit.Op != api.EditAdd && edit.Op != api.EditModify && edit.Op != api.EditDelete {
		return invalid(string(edit.Op), "%.20q is not add, modify or delete", edit.Op)
	}
	switch edit {
	case api.AccountEdit{Op: edit.Op}:
	case api.AccountEdit{Op: edit.Op, Account: edit.Account}:
		return e.editAccount(edit.Op, *edit.Account)
	case api.AccountEdit{Op: edit.Op, User: edit.User}:
		return e.editUser(edit.Op, *edit.User)
	case api.AccountEdit{Op: edit.Op, Association: edit.Association}:
		return e.editAssociation(edit.Op, *edit.Association)
	case api.AccountEdit{Op: edit.Op, QOS: edit.QOS}:
		return e.editQOS(edit.Op, *edit.QOS)
	case api.AccountEdit{Op: edit.Op, Coordinator: edit.Coordinator}:
		return e.editCoordinator(edit.Op, *edit.Coordinator)
	}
	return invalid("", "an edit is of exactly one account, user, association, QOS or coordinator")
}

func (e *editor) checkSize() error {
	if e.associations.Len() > MaxAssociations || e.users.Len() > MaxUsers || e.qos.Len() > MaxQOS {
		return invalid("", "a cluster has at most %d associations, %d users and %d QOS", MaxAssociations, MaxUsers, MaxQOS)
	}
	return nil
}

func (e *editor) checkDefaultAccounts() error {
	for name := range e.touched.users.Scan {
		u, _ := e.users.Get(name)
		if _, member := first(under(e.memberships, name, u.DefaultAccount)); member || u.DefaultAccount == "" {
			continue
		}
		if _, was := first(under(e.before.memberships, name, u.DefaultAccount)); was {
			return blame(e.userItems[name],
				inUse(u.DefaultAccount, "account %q is the default account of user %q; change their default first", u.DefaultAccount, name))
		}
		return blame(e.userItems[name], invalid(u.DefaultAccount, "user %q has no association with the default account %.130q", name, u.DefaultAccount))
	}
	return nil
}

// checkDefaultQOS looks at each touched association and all that inherit from it.
func (e *editor) checkDefaultQOS() (err error) {
	check := func(a api.Association) {
		if qos := a.Effective.DefaultQOS; err == nil && qos != "" && !slices.Contains(a.Effective.QOS.Only, qos) {
			err = blame(e.associationItems[a.AssociationKey],
				invalid(qos, "%s would not have access to its default QOS %q", describe(a.AssociationKey), qos))
		}
	}
	for key := range e.touched.associations.Scan {
		switch a, exists := e.associations.Get(key); {
		case !exists || e.belowTouched(a.AssociationKey):
		case a.User == "":
			e.walk(a.Account, e.above(a.Account), check)
		default:
			a.Effective = e.effective(a.AssociationKey)
			check(a)
		}
	}
	return err
}

func (e *editor) belowTouched(k api.AssociationKey) bool {
	account := k.Account
	if k.User == "" {
		account = e.parent(account)
	}
	for ; account != ""; account = e.parent(account) {
		if e.touched.associations.Contains(byAccount(api.AssociationKey{Account: account})) {
			return true
		}
	}
	return false
}
