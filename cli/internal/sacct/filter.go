package sacct

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/describe"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// localFilter holds the filters that the controller's history does not apply.
type localFilter struct {
	nodes, cpus          countRange
	shortest, longest    api.Minutes
	constraints, reasons []string
}

func (f *localFilter) keeps(j describe.Job) bool {
	limit := j.Spec.TimeLimit
	missing := func(feature string) bool { return !strings.Contains(j.Shape().Constraint, feature) }
	sameReason := func(name string) bool { return strings.EqualFold(name, blockedBy(j)) }
	return f.nodes.has(j.Allocated[api.ResourceNode].Whole()) && f.cpus.has(j.Allocated[api.ResourceCPU].Whole()) &&
		(f.shortest == 0 || limit == f.shortest || (limit > f.shortest && limit <= f.longest)) &&
		!slices.ContainsFunc(f.constraints, missing) &&
		(len(f.reasons) == 0 || slices.ContainsFunc(f.reasons, sameReason))
}

// countRange is "MIN[-MAX]". The zero value has every count.
type countRange struct{ least, most int64 }

func (r countRange) has(n int64) bool { return r == countRange{} || (n >= r.least && n <= r.most) }

func (r *countRange) parse(option, text string) (err error) {
	least, most, ranged := strings.Cut(text, "-")
	if !ranged {
		most = least
	}
	if r.least, err = slurmtext.ParseCount(least); err == nil {
		r.most, err = slurmtext.ParseCount(most)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", option, err)
	}
	return nil
}
