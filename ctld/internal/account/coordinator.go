package account

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// Coordinates reports whether a user is a coordinator of an account or of one above it.
// As for Level, the user's name must match exactly.
func (t *Tree) Coordinates(user, account string) bool {
	for a, ok := t.accounts.Get(account); ok && user != ""; a, ok = t.accounts.Get(a.Parent) {
		if _, named := t.coordinators.Get(pathOf(a.Name, user)); named {
			return true
		}
		if _, member := first(under(t.memberships, user, a.Name)); member && a.UsersCoordinate {
			return true
		}
	}
	return false
}

// editCoordinator lets a coordinator be added again, as Slurm does.
func (e *editor) editCoordinator(op api.EditOp, c api.Coordinator) error {
	account, user := fold(c.Account), fold(c.User)
	u, exists := e.users.Get(user)
	switch err := e.checkKey(api.AssociationKey{Account: account}); {
	case err != nil:
		return err
	case !exists:
		return notFound("user", user)
	case op == api.EditAdd:
		e.setCoordinates(user, api.ListSet{Add: []string{account}})
	case op == api.EditModify:
		return invalid(user, "a coordinator is added or deleted, and has nothing to modify")
	case !slices.Contains(u.Coordinates, account):
		return api.Errorf(api.ErrNotFound, "user %q is not a coordinator of account %q", user, account).About(user)
	default:
		e.setCoordinates(user, api.ListSet{Remove: []string{account}})
	}
	return nil
}

func (e *editor) setCoordinates(user string, accounts api.ListSet) {
	u, _ := e.users.Get(user)
	u.Coordinates = derive(u.Coordinates, accounts)
	e.putUser(u)
	e.touched.users.Insert(user)
}

// permit refuses the delegate an edit of what is not theirs. It is asked before the
// edit is made; what the edits come to is for checkDelegate.
func (e *editor) permit(edit api.AccountEdit) error {
	switch {
	case e.delegate == "":
		return nil
	case edit.Account != nil:
		return e.permitAccount(edit.Op, *edit.Account)
	case edit.User != nil:
		return e.permitUser(edit.Op, *edit.User)
	case edit.Coordinator != nil:
		return e.requireWithin(fold(edit.Coordinator.Account))
	case edit.Association == nil || edit.Association.ClearUsage:
		return denied("only an administrator may edit a QOS or clear usage")
	case edit.Association.User != "":
		return e.requireWithin(fold(edit.Association.Account))
	default:
		return e.requireBelow(fold(edit.Association.Account))
	}
}

func (e *editor) requireWithin(account string) error {
	if !e.Coordinates(e.delegate, account) {
		return denied("%s is not a coordinator of account %.130q", e.delegate, account)
	}
	return nil
}

// requireBelow keeps a coordinator from the settings of their own account, which bound what they give out.
func (e *editor) requireBelow(account string) error {
	if !e.Coordinates(e.delegate, e.parent(account)) {
		return denied("%s is not a coordinator of any account above %.130q", e.delegate, account)
	}
	return nil
}

func (e *editor) permitAccount(op api.EditOp, patch api.AccountPatch) error {
	switch {
	case op == api.EditAdd:
		return e.requireWithin(fold(*cmp.Or(patch.Parent, new(api.RootAccount))))
	case patch.Description != nil || patch.Organization != nil || patch.UsersCoordinate != nil:
		return denied("only an operator may change an account's description, organization or flags")
	case patch.Parent != nil:
		return cmp.Or(e.requireBelow(fold(patch.Name)), e.requireWithin(fold(*patch.Parent)))
	default:
		return e.requireBelow(fold(patch.Name))
	}
}

func (e *editor) permitUser(op api.EditOp, patch api.UserPatch) error {
	name := fold(patch.Name)
	was, existed := e.before.users.Get(name)
	switch {
	case patch.Level != nil && *patch.Level != was.Level, op == api.EditDelete && was.Level != api.LevelNone:
		return denied("a coordinator may not give or take an admin level")
	case op == api.EditAdd && !existed, op == api.EditModify && name == e.delegate:
		return nil
	case op != api.EditDelete:
		return denied("only an operator may change user %.130q", name)
	}
	// A user can be deleted by whoever looks after all that they have.
	accounts := slices.Clone(was.Coordinates)
	for key := range under(e.before.memberships, name) {
		accounts = append(accounts, key.Account)
	}
	if len(accounts) == 0 || slices.ContainsFunc(accounts, func(account string) bool { return !e.before.Coordinates(e.delegate, account) }) {
		return denied("user %.130q is not wholly within the accounts that %s coordinates", name, e.delegate)
	}
	return nil
}

// checkDelegate refuses edits by which the delegate would give out more than they were given.
func (e *editor) checkDelegate() (err error) {
	if e.delegate == "" {
		return nil
	}
	for name := range e.touched.users.Scan {
		_, existed := e.before.users.Get(name)
		_, exists := e.users.Get(name)
		if _, member := first(under(e.memberships, name)); exists && !existed && !member {
			return denied("a coordinator adds user %q only with an association", name)
		}
	}
	for key := range e.touched.associations.Scan {
		a, exists := e.associations.Get(key)
		old, existed := e.before.associations.Get(key)
		switch {
		case !exists:
		case a.User == "" && existed && e.parent(a.Account) != e.before.parent(a.Account):
			// All that the moved accounts set for themselves is new to the place that they come to.
			e.walk(a.Account, e.above(a.Account), func(below api.Association) { err = cmp.Or(err, e.checkGrant(below, api.Policy{})) })
		default:
			err = cmp.Or(err, e.checkGrant(a, old.Policy))
		}
	}
	return cmp.Or(err, e.checkOwnQuota())
}

// checkGrant compares what an association has come to set with the account above it.
func (e *editor) checkGrant(a api.Association, old api.Policy) error {
	account := a.Account
	if a.User == "" {
		account = e.parent(account)
	}
	bound := e.effective(api.AssociationKey{Account: account})
	var allowed []string
	for _, name := range e.Lineage(account) {
		key := api.AssociationKey{Account: name}
		if e.Coordinates(e.delegate, name) {
			allowed = append(allowed, e.effective(key).QOS.Only...)
		}
		// Grp limits do not pass down, so the nearest one is looked for.
		own, _ := e.association(key)
		bound.Limits = overlay(own.Policy.Limits, bound.Limits, func(api.LimitName) bool { return true })
	}
	had := slices.Concat(old.QOS.Only, old.QOS.Add)
	for _, qos := range slices.Concat(a.Policy.QOS.Only, a.Policy.QOS.Add) {
		if !slices.Contains(allowed, qos) && !slices.Contains(had, qos) {
			return denied("a coordinator may not grant QOS %q, which account %q does not have", qos, account)
		}
	}
	is, was, most := bounds(a.Policy), bounds(old), bounds(bound)
	for _, name := range slices.Sorted(maps.Keys(is)) {
		before, wasSet := was[name]
		if limit, bounded := most[name]; bounded && is[name] > limit && (!wasSet || is[name] > before) {
			return denied("Coordinators can not increase job limits beyond the parent ones: %s would have %s=%v, and account %q has %v",
				describe(a.AssociationKey), name, is[name], account, limit)
		}
	}
	return nil
}

// bounds returns each number of a policy that a coordinator may not raise at will.
func bounds(p api.Policy) map[string]api.Amount {
	numbers := map[string]api.Amount{}
	if p.Priority != nil {
		numbers["Priority"] = api.Units(int64(*p.Priority))
	}
	for name, n := range p.Limits.Counts {
		numbers[string(name)] = api.Units(n)
	}
	for name, tres := range p.Limits.TRES {
		for resource, amount := range tres {
			numbers[string(name)+"="+string(resource)] = amount
		}
	}
	return numbers
}

// checkOwnQuota looks at the accounts that the delegate may not edit. One that sets no
// quota has the sum of its children's, which would otherwise be the coordinator's to choose.
func (e *editor) checkOwnQuota() (err error) {
	before := map[string]api.Quota{}
	e.before.quota(api.RootAccount, func(own api.Association, _, q api.Quota) { before[own.Account] = q })
	e.quota(api.RootAccount, func(own api.Association, _, q api.Quota) {
		was, existed := before[own.Account]
		same := maps.Equal(was.Guarantee, q.Guarantee) && maps.Equal(was.Deserved, q.Deserved)
		if err == nil && existed && !same && !e.before.Coordinates(e.delegate, e.before.parent(own.Account)) {
			err = denied("that would change the quota of account %q; a coordinator can only share out what an operator has set on it", own.Account)
		}
	})
	return err
}
