package account

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/pkg/api"
)

func (e *editor) editQuota(a *api.Association, edit api.Quota) error {
	if a.User != "" && len(edit.Guarantee)+len(edit.Deserved) > 0 {
		return invalid(a.User, "%s cannot have a Guarantee or a Deserved amount: only an account can", describe(a.AssociationKey))
	}
	err := cmp.Or(e.checkTRES("Guarantee", a.Quota.Guarantee, edit.Guarantee), e.checkTRES("Deserved", a.Quota.Deserved, edit.Deserved))
	a.Quota = api.Quota{Guarantee: overlayTRES(a.Quota.Guarantee, edit.Guarantee), Deserved: overlayTRES(a.Quota.Deserved, edit.Deserved)}
	return err
}

// Guaranteed returns the sum of all guarantees.
func (t *Tree) Guaranteed() api.TRES {
	return t.quota(api.RootAccount, func(api.Association, api.Quota, api.Quota) {}).Guarantee
}

// quota returns an account's effective quota: for each resource its own or else the
// sum of its children's, with Deserved at least Guarantee. It visits each account of
// the subtree, children first, with that sum and its effective quota.
func (t *Tree) quota(account string, visit func(own api.Association, children, effective api.Quota)) api.Quota {
	var sum api.Quota
	for child := range under(t.children, account) {
		q := t.quota(child, visit)
		sum = api.Quota{Guarantee: addTRES(sum.Guarantee, q.Guarantee), Deserved: addTRES(sum.Deserved, q.Deserved)}
	}
	own, _ := t.association(api.AssociationKey{Account: account})
	q := api.Quota{Guarantee: overlayTRES(sum.Guarantee, own.Quota.Guarantee), Deserved: overlayTRES(sum.Deserved, own.Quota.Deserved)}
	for resource, amount := range q.Guarantee {
		q.Deserved = with(q.Deserved, resource, max(amount, q.Deserved[resource]), true)
	}
	visit(own, sum, q)
	return q
}

func addTRES(sum, more api.TRES) api.TRES {
	if sum == nil {
		return maps.Clone(more)
	}
	for resource, amount := range more {
		sum.Add(resource, "", amount)
	}
	return sum
}

// checkQuota refuses a tree in which an account promises more than it has. What an
// account deserves counts towards each one above, so every GrpTRES on the way binds it.
func (e *editor) checkQuota() (err error) {
	if e.touched.associations.Len() == 0 {
		return nil
	}
	e.quota(api.RootAccount, func(own api.Association, children, effective api.Quota) {
		for _, resource := range slices.Sorted(maps.Keys(effective.Deserved)) {
			if err == nil {
				err = blame(e.associationItems[own.AssociationKey], overpromise(own, children, resource))
			}
		}
	})
	return err
}

func overpromise(own api.Association, children api.Quota, resource api.ResourceName) error {
	type figure struct {
		name    string
		amounts api.TRES
	}
	guarantee, deserved := figure{"its Guarantee", own.Quota.Guarantee}, figure{"its Deserved", own.Quota.Deserved}
	guarantees, deserts := figure{"its children's Guarantee", children.Guarantee}, figure{"its children's Deserved", children.Deserved}
	limit := figure{"its GrpTRES", own.Policy.Limits.TRES[api.GrpTRES]}
	for _, rule := range []struct{ part, whole figure }{
		{guarantee, deserved},
		{guarantee, limit},
		{deserved, limit},
		{guarantees, guarantee},
		{guarantees, deserved},
		{guarantees, limit},
		{deserts, deserved},
		{deserts, limit},
	} {
		if whole, isSet := rule.whole.amounts[resource]; isSet && rule.part.amounts[resource] > whole {
			return invalid(own.Account, "account %q: %s of %s=%v would be more than %s of %v",
				own.Account, rule.part.name, resource, rule.part.amounts[resource], rule.whole.name, whole)
		}
	}
	return nil
}
