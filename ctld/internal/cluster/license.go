package cluster

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/ctld/internal/sched"
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// licensed is how many of each licence jobs hold, in all and within each reservation.
type licensed map[licenseUse]api.Amount

type licenseUse struct {
	name        api.ResourceName
	reservation string // Empty for the total.
}

func (l licensed) count(spec *api.JobSpec, adding bool) {
	for name, amount := range spec.Licenses {
		for _, reservation := range slices.Compact([]string{"", spec.Reservation}) {
			use := licenseUse{name, reservation}
			if l[use] += api.Amount(signOf(adding)) * amount; l[use] == 0 {
				delete(l, use)
			}
		}
	}
}

// checkLicenses refuses more of a licence than the cluster has.
func (v *View) checkLicenses(asked api.TRES) error {
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		bare, _ := name.License()
		if total, known := v.config.Licenses[name]; !known {
			return api.Errorf(api.ErrLicense, "the cluster has no licence %q", bare).About(bare)
		} else if asked[name] > total {
			return api.Errorf(api.ErrLicense, "%v of licence %s are asked for, and the cluster has %v", asked[name], bare, total).About(bare)
		}
	}
	return nil
}

// licenseShortfall returns the reason if a job that ran for so long would take a
// licence that is in use, or that another's reservation will need.
func (c *Cluster) licenseShortfall(b *sched.Binding, length api.Minutes) api.Reason {
	if len(b.Licenses) == 0 {
		return api.Reason{}
	}
	for _, name := range slices.Sorted(maps.Keys(b.Licenses)) {
		open := c.config.Licenses[name]
		for _, r := range c.reservations {
			if _, meets := r.During(c.now, model.After(c.now, length)); meets && r.Name != b.Reservation {
				open -= max(0, r.Licenses[name]-c.licensed[licenseUse{name, r.Name}])
			}
		}
		if used := c.licensed[licenseUse{name: name}]; used+b.Licenses[name] > open {
			return api.Reason{Code: api.ReasonLicenses, Resource: name, Asked: b.Licenses[name].Whole(), Used: used.Whole(), Limit: max(0, open).Whole()}
		}
	}
	return api.Reason{}
}

// Licenses lists the cluster's licences.
func (v *View) Licenses(now time.Time) []api.License {
	used, list := licensed{}, []api.License{}
	for _, t := range v.holders.Values() {
		if !t.claimed {
			used.count(t.job.Spec, true)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.config.Licenses)) {
		l := api.License{Total: v.config.Licenses[name].Whole(), Used: used[licenseUse{name: name}].Whole()}
		l.Name, _ = name.License()
		for _, r := range v.reservations {
			if r.Active(now) {
				l.Reserved += r.Licenses[name].Whole()
			}
		}
		list = append(list, l)
	}
	return list
}
