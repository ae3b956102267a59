package account

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// above returns the effective policy that an account inherits.
func (t *Tree) above(account string) api.Policy {
	if account == api.RootAccount {
		return api.Policy{QOS: api.ListSet{Only: []string{api.NormalQOS}}}
	}
	return t.effective(api.AssociationKey{Account: t.parent(account)})
}

// effective returns the policy in force on an association that exists.
func (t *Tree) effective(k api.AssociationKey) api.Policy {
	a, _ := t.association(k)
	if k.User == "" {
		return inherit(t.above(k.Account), a.Policy)
	}
	return inherit(t.effective(api.AssociationKey{Account: k.Account}), a.Policy)
}

// walk visits the associations of a subtree, depth first, with Effective filled.
func (t *Tree) walk(account string, above api.Policy, visit func(api.Association)) {
	for a := range under(t.associations, account) {
		a.Effective = inherit(above, a.Policy)
		if a.User == "" { // The account's own, which sorts first.
			above = a.Effective
		}
		visit(a)
	}
	for child := range under(t.children, account) {
		t.walk(child, above, visit)
	}
}

// inherit lays a policy over the effective one above it.
func inherit(above, own api.Policy) api.Policy {
	return api.Policy{
		Priority:   cmp.Or(own.Priority, above.Priority),
		DefaultQOS: cmp.Or(own.DefaultQOS, above.DefaultQOS),
		QOS:        api.ListSet{Only: derive(above.QOS.Only, own.QOS)},
		Limits:     overlay(above.Limits, own.Limits, passesDown),
	}
}

func passesDown(name api.LimitName) bool { return !strings.HasPrefix(string(name), "Grp") }

func isEmpty(s api.ListSet) bool { return len(s.Only)+len(s.Add)+len(s.Remove) == 0 }

// derive applies a ListSet to a sorted list, and returns a sorted list.
func derive(list []string, s api.ListSet) []string {
	if isEmpty(s) {
		return list
	}
	if len(s.Only) > 0 {
		list = s.Only
	}
	list = slices.Concat(list, s.Add)
	slices.Sort(list)
	list = slices.DeleteFunc(slices.Compact(list), func(name string) bool { return slices.Contains(s.Remove, name) })
	if len(list) == 0 {
		return nil
	}
	return list
}

// amend applies an edit to the QOS that an association sets for itself. One with
// a list of its own keeps a list, and any other keeps its differences from its
// parent. As in Slurm, one whose list becomes empty inherits again.
func amend(own, edit api.ListSet) api.ListSet {
	switch {
	case isEmpty(edit):
		return api.ListSet{}
	case len(own.Only) > 0 || len(edit.Only) > 0:
		return api.ListSet{Only: derive(own.Only, edit)}
	default:
		return api.ListSet{
			Add:    derive(own.Add, edit),
			Remove: derive(derive(own.Remove, api.ListSet{Remove: edit.Add}), api.ListSet{Add: edit.Remove}),
		}
	}
}
