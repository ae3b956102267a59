package replay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/ctld/internal/sim/trace"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// anonymous is the user and the account of a job that names neither.
const anonymous = "all"

// owner returns a job's user and account. One that the trace lacks is the user's default, or is named after the other.
func (f *fitting) owner(job *trace.Job) (user, account string) {
	user = cmp.Or(job.User, job.Account, anonymous)
	return user, cmp.Or(job.Account, f.defaultAccounts[user], user)
}

// enrol returns the edits that give every job an association. A new account goes under root.
func (f *fitting) enrol(jobs []trace.Job) (edits []api.AccountEdit) {
	users, known := map[string]bool{}, map[api.AssociationKey]bool{}
	for _, user := range f.tree.Users {
		users[user.Name], f.defaultAccounts[user.Name] = true, user.DefaultAccount
	}
	for _, association := range f.tree.Associations {
		known[association.AssociationKey] = true
	}
	for i := range jobs {
		user, account := f.owner(&jobs[i])
		key := api.AssociationKey{Account: account, User: user}
		if known[key] || slices.ContainsFunc(f.partitionsOf(&jobs[i]), func(p *partition) bool {
			return known[api.AssociationKey{Account: account, User: user, Partition: strings.ToLower(p.Name)}]
		}) {
			continue
		}
		if own := (api.AssociationKey{Account: account}); !known[own] {
			known[own], f.madeUp.accounts = true, f.madeUp.accounts+1
			edits = append(edits, api.AccountEdit{Op: api.EditAdd, Account: &api.AccountPatch{Name: account}})
		}
		if !users[user] {
			users[user] = true
			edits = append(edits, api.AccountEdit{Op: api.EditAdd, User: &api.UserPatch{Name: user, DefaultAccount: &account}})
		}
		known[key], f.madeUp.associations = true, f.madeUp.associations+1
		edits = append(edits, api.AccountEdit{Op: api.EditAdd, Association: &api.AssociationEdit{AssociationKey: key}})
	}
	return edits
}
