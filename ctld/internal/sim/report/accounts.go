package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/ctld/internal/fairshare"
	"github.com/sluice-hpc/sluice/ctld/internal/sim/replay"
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

type tally struct {
	waits       []Seconds
	preemptions int
	work        float64
}

// accounts measures each account that has a job that was not skipped.
func accounts(o *replay.Outcome, resource api.ResourceName, window time.Duration) []Account {
	tallies := map[string]*tally{}
	for _, job := range o.Jobs {
		if job.Fate == replay.Skipped {
			continue
		}
		if tallies[job.Account] == nil {
			tallies[job.Account] = &tally{}
		}
		t := tallies[job.Account]
		t.waits, t.preemptions = append(t.waits, seconds(job.Waited)), t.preemptions+job.Preempted+job.Reclaimed+job.Suspended
	}
	for _, run := range o.Runs {
		if t := tallies[o.Jobs[run.Job].Account]; t != nil {
			t.work += work(run, resource, window)
		}
	}
	entitled, total := entitlements(o.Accounts, tallies), totalWork(o, resource, window)
	list := []Account{}
	for _, name := range slices.Sorted(maps.Keys(tallies)) {
		t := tallies[name]
		list = append(list, Account{
			Name: name, Jobs: len(t.waits), Entitled: entitled[name], Used: fraction(t.work, total),
			Wait: spreadOf(t.waits), Preemptions: t.preemptions,
		})
	}
	slices.SortStableFunc(list, func(a, b Account) int { return cmp.Compare(b.Used, a.Used) })
	return list
}

// entitlements divides the cluster by shares among the users of the accounts that have jobs.
// Idle accounts are left out, since fair-share gives their part to their siblings.
func entitlements(tree api.Accounts, busy map[string]*tally) map[string]Fraction {
	parents, kept := map[string]string{}, map[string]bool{}
	for _, account := range tree.Accounts {
		parents[account.Name] = account.Parent
	}
	for name := range busy {
		for ; name != "" && !kept[name]; name = parents[name] {
			kept[name] = true
		}
	}
	tree.Associations = slices.DeleteFunc(slices.Clone(tree.Associations), func(a api.Association) bool {
		return !kept[a.Account] || (a.User != "" && busy[a.Account] == nil)
	})
	for i, a := range tree.Associations {
		// Users who all follow their account still have its part between them.
		if a.User != "" && a.Shares == api.ParentShares {
			tree.Associations[i].Shares = 1
		}
	}
	entitled := map[string]Fraction{}
	for _, share := range fairshare.Compute(tree, func(api.AssociationKey) float64 { return 0 }, model.ClassicFairShare, 1) {
		if share.User != "" {
			entitled[share.Account] += Fraction(share.NormalShares)
		}
	}
	return entitled
}
