package account

import (
	"cmp"
	"slices"

	"github.com/sluice-hpc/sluice/pkg/api"
)

func (e *editor) editAccount(op api.EditOp, patch api.AccountPatch) error {
	name := fold(patch.Name)
	a, exists := e.accounts.Get(name)
	if err := cmp.Or(checkName("an account", patch.Name), checkPresence(op, exists, "account", name)); err != nil {
		return err
	}
	e.touched.accounts.Insert(name)
	if op == api.EditDelete {
		return e.deleteAccount(name)
	}
	own := api.AssociationKey{Account: name}
	if op == api.EditAdd {
		a = api.Account{Name: name, Parent: api.RootAccount, Description: name}
	}
	if patch.Parent != nil && fold(*patch.Parent) != a.Parent {
		a.Parent = fold(*patch.Parent)
		if err := e.checkParent(a); err != nil {
			return err
		}
		e.touchAssociation(own) // It inherits anew.
	}
	if op == api.EditAdd {
		if a.Organization = a.Parent; a.Parent == api.RootAccount {
			a.Organization = name
		}
		e.setAssociation(newAssociation(own))
	}
	if err := cmp.Or(
		setText("description", &a.Description, patch.Description),
		setText("organization", &a.Organization, patch.Organization),
	); err != nil {
		return err
	}
	a.UsersCoordinate = *cmp.Or(patch.UsersCoordinate, &a.UsersCoordinate)
	e.putAccount(a)
	return nil
}

func (e *editor) checkParent(a api.Account) error {
	if _, exists := e.accounts.Get(a.Parent); !exists {
		return notFound("parent account", a.Parent)
	}
	depth := e.height(a.Name)
	for above := a.Parent; above != ""; above = e.parent(above) {
		if above == a.Name {
			return invalid(a.Parent, "account %q cannot have %q as its parent: it would be below itself", a.Name, a.Parent)
		}
		depth++
	}
	if depth > MaxDepth {
		return invalid(a.Parent, "below %q, accounts would nest more than %d deep", a.Parent, MaxDepth)
	}
	return nil
}

// height counts the levels of accounts below one.
func (t *Tree) height(account string) int {
	levels := 0
	for child := range under(t.children, account) {
		levels = max(levels, 1+t.height(child))
	}
	return levels
}

func (e *editor) deleteAccount(name string) error {
	if name == api.RootAccount {
		return inUse(name, "the root account cannot be deleted")
	}
	if child, found := first(under(e.children, name)); found {
		return inUse(name, "account %q is the parent of %q", name, child)
	}
	for _, a := range slices.Collect(under(e.associations, name)) {
		e.deleteAssociation(a.AssociationKey)
	}
	for _, user := range slices.Collect(under(e.coordinators, name)) {
		e.setCoordinates(user, api.ListSet{Remove: []string{name}})
	}
	e.removeAccount(name)
	return nil
}

func (e *editor) editUser(op api.EditOp, patch api.UserPatch) error {
	name := fold(patch.Name)
	u, exists := e.users.Get(name)
	if err := cmp.Or(checkName("a user", patch.Name), checkPresence(op, exists, "user", name)); err != nil {
		return err
	}
	e.touchUser(name)
	if op == api.EditDelete {
		if name == rootUser {
			return inUse(name, "the user root cannot be deleted")
		}
		for _, key := range slices.Collect(under(e.memberships, name)) {
			e.deleteAssociation(key)
		}
		e.removeUser(name)
		return nil
	}
	u.Name = name
	if patch.DefaultAccount != nil {
		if err := checkName("a default account", *patch.DefaultAccount); err != nil {
			return err
		}
		u.DefaultAccount = fold(*patch.DefaultAccount)
	}
	if patch.Level != nil {
		u.Level = *patch.Level
	}
	switch {
	case u.Level != api.LevelNone && u.Level != api.LevelOperator && u.Level != api.LevelAdmin:
		return invalid(string(u.Level), "%.20q is not an admin level", u.Level)
	case name == rootUser && u.Level != api.LevelAdmin:
		return invalid(name, "the user root is always an administrator")
	}
	e.putUser(u)
	return nil
}
