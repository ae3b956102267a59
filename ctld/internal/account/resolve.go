package account

import (
	"cmp"
	"slices"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// Charge says on whose behalf, and under which QOS, a job runs in one partition.
type Charge struct{ User, Account, Partition, QOS string }

// Resolve fills in the default account and QOS, and puts both in lower case. It
// refuses with api.ErrAccount or api.ErrQOS what AccountingStorageEnforce
// forbids; enforcing QOS implies enforcing associations. Root is no exception.
func (t *Tree) Resolve(asked Charge, enforceAssociations, enforceQOS bool) (Charge, error) {
	user, _ := t.users.Get(fold(asked.User))
	c := asked
	c.Account, c.QOS = cmp.Or(fold(asked.Account), user.DefaultAccount), fold(asked.QOS)

	key, found := t.membership(c)
	if !found {
		if enforceAssociations || enforceQOS {
			return asked, api.Errorf(api.ErrAccount, "user %q has no association with account %q in partition %q",
				asked.User, c.Account, asked.Partition).About(c.Account)
		}
		c.QOS = cmp.Or(c.QOS, api.NormalQOS)
		return c, nil
	}

	policy := t.effective(key)
	c.QOS = cmp.Or(c.QOS, policy.DefaultQOS)
	if c.QOS == "" && len(policy.QOS.Only) == 1 {
		c.QOS = policy.QOS.Only[0]
	}
	c.QOS = cmp.Or(c.QOS, api.NormalQOS)
	if !enforceQOS || slices.Contains(policy.QOS.Only, c.QOS) {
		return c, nil
	}
	return asked, api.Errorf(api.ErrQOS, "%s may not use QOS %q", describe(key), c.QOS).About(c.QOS)
}
