package account

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// A holder is a kind of record that has limits.
type holder string

const (
	onAssociation holder = "an association"
	onQOS         holder = "a QOS"
)

func (h holder) has(name api.LimitName) bool {
	switch name {
	case api.GrpJobs, api.GrpJobsAccrue, api.GrpSubmitJobs, api.GrpWall, api.GrpTRES, api.GrpTRESMins, api.GrpTRESRunMins,
		api.MaxWallDurationPerJob, api.MaxTRESPerJob, api.MaxTRESPerNode, api.MaxTRESMinsPerJob, api.MinPrioThreshold:
		return true
	case api.MaxJobs, api.MaxJobsAccrue, api.MaxSubmitJobs:
		return h == onAssociation
	case api.MaxJobsPerAccount, api.MaxJobsPerUser, api.MaxJobsAccruePerAccount, api.MaxJobsAccruePerUser,
		api.MaxSubmitJobsPerAccount, api.MaxSubmitJobsPerUser, api.MaxTRESPerAccount, api.MaxTRESPerUser,
		api.MaxTRESRunMinsPerAccount, api.MaxTRESRunMinsPerUser, api.MinTRESPerJob:
		return h == onQOS
	}
	return false
}

func countsTRES(name api.LimitName) bool { return strings.Contains(string(name), "TRES") }

// editLimits returns limits with an edit applied.
func (e *editor) editLimits(limits, edit api.Limits, h holder) (api.Limits, error) {
	for _, name := range slices.Sorted(maps.Keys(edit.Counts)) {
		if !h.has(name) || countsTRES(name) {
			return limits, invalid(string(name), "%.60q is not a limit on jobs or time that %s has", name, h)
		}
		if edit.Counts[name] > maxNumber {
			return limits, invalid(string(name), "%s=%d is more than %d", name, edit.Counts[name], maxNumber)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(edit.TRES)) {
		if !h.has(name) || !countsTRES(name) {
			return limits, invalid(string(name), "%.60q is not a limit on TRES that %s has", name, h)
		}
		if err := e.checkTRES(string(name), limits.TRES[name], edit.TRES[name]); err != nil {
			return limits, err
		}
	}
	return overlay(limits, edit, func(api.LimitName) bool { return true }), nil
}

// checkTRES checks an edit of a setting's amounts. One of a resource that is no
// longer tracked can still be cleared.
func (e *editor) checkTRES(setting string, current, edit api.TRES) error {
	for _, resource := range slices.Sorted(maps.Keys(edit)) {
		amount := edit[resource]
		_, isSet := current[resource]
		if clears := isSet && amount < 0; !clears && !e.known(resource) {
			return invalid(string(resource), "%s: no TRES known by type %.60q; see AccountingStorageTRES", setting, resource)
		}
		if amount > api.MaxAmount {
			return invalid(string(resource), "%s: %s=%s is more than %s", setting, resource, amount, api.MaxAmount)
		}
	}
	return nil
}

// overlayTRES returns base with the amounts of top laid over it. A negative one clears.
func overlayTRES(base, top api.TRES) api.TRES {
	merged := maps.Clone(base)
	for resource, amount := range top {
		merged = with(merged, resource, amount, amount >= 0)
	}
	return merged
}

// overlay returns the limits of base that keep allows, with those of top laid
// over them, resource by resource. A negative value in top clears one.
func overlay(base, top api.Limits, keep func(api.LimitName) bool) api.Limits {
	var out api.Limits
	for name, n := range base.Counts {
		if keep(name) {
			out.Counts = with(out.Counts, name, n, true)
		}
	}
	for name, n := range top.Counts {
		out.Counts = with(out.Counts, name, n, n >= 0)
	}
	for name, tres := range base.TRES {
		if keep(name) {
			out.TRES = with(out.TRES, name, tres, true)
		}
	}
	for name, tres := range top.TRES {
		merged := overlayTRES(out.TRES[name], tres)
		out.TRES = with(out.TRES, name, merged, len(merged) > 0)
	}
	return out
}

// with sets or clears a key. An empty map is always nil, so that equal limits look alike.
func with[M ~map[K]V, K comparable, V any](m M, key K, value V, set bool) M {
	if !set {
		if delete(m, key); len(m) == 0 {
			return nil
		}
		return m
	}
	if m == nil {
		m = M{}
	}
	m[key] = value
	return m
}
