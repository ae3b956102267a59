package cluster

import (
	"slices"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// EditAccounts changes the account tree, wholly or not at all.
type EditAccounts struct {
	Caller Caller
	Edits  []api.AccountEdit
}

func (e EditAccounts) apply(c *Cluster) (Done, error) {
	level := api.LevelOperator
	if slices.ContainsFunc(e.Edits, c.needsAdministrator) {
		level = api.LevelAdmin
	}
	if err := c.Require(e.Caller, level); err != nil {
		return Done{}, err
	}
	tree, diff, err := c.accounts.Apply(e.Edits, func(name api.ResourceName) bool { return slices.Contains(c.config.Tracked, name) })
	if err != nil {
		return Done{}, err
	}
	if job := c.chargedTo(diff.Deleted); job != nil {
		return Done{}, api.Errorf(api.ErrInUse, "job %v of %s in account %s has not ended", job.Ref(), job.Owner.User, job.Spec.Account)
	}
	c.accounts = tree
	for _, r := range records(diff.Deleted) {
		c.store(model.Deletion(r.Key()))
	}
	for _, r := range records(diff.Put) {
		c.store(r)
	}
	c.queue.Rebind()
	return Done{}, nil
}

// needsAdministrator reports whether an edit touches a QOS or gives or takes privilege.
func (c *Cluster) needsAdministrator(e api.AccountEdit) bool {
	return e.QOS != nil || (e.User != nil && (e.User.Level != nil || c.accounts.Level(e.User.Name) != api.LevelNone))
}

// chargedTo returns a job that has not ended and that uses one of those associations or QOS.
func (c *Cluster) chargedTo(deleted api.Accounts) (found *model.Job) {
	if len(deleted.Associations)+len(deleted.QOS) == 0 {
		return nil
	}
	c.namesakes.Scan(func(n namesake) bool {
		job := c.Job(n.job)
		if slices.ContainsFunc(deleted.QOS, func(q api.QOS) bool { return q.Name == job.Spec.QOS }) ||
			slices.ContainsFunc(deleted.Associations, func(a api.Association) bool {
				return a.User == job.Owner.User && a.Account == job.Spec.Account &&
					(a.Partition == "" || slices.Contains(job.Spec.Partitions, a.Partition))
			}) {
			found = job
		}
		return found == nil
	})
	return found
}

func records(a api.Accounts) []model.Record {
	var all []model.Record
	for i := range a.Accounts {
		all = append(all, (*model.Account)(&a.Accounts[i]))
	}
	for i := range a.Users {
		all = append(all, (*model.User)(&a.Users[i]))
	}
	for i := range a.Associations {
		all = append(all, (*model.Association)(&a.Associations[i]))
	}
	for i := range a.QOS {
		all = append(all, (*model.QOS)(&a.QOS[i]))
	}
	return all
}
