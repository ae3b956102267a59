package sprio

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/format"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// row is a job in one partition under one QOS, or nil for the line of weights.
type row = *api.JobPriority

// factor is a term of the priority, with its two letters.
type factor struct {
	normalized, weighted byte
	header               string
	of                   func(api.Factors) float64
}

func factors() []factor {
	return []factor{
		{'a', 'A', "AGE", func(f api.Factors) float64 { return f.Age }},
		{'b', 'B', "ASSOC", func(f api.Factors) float64 { return f.Association }},
		{'f', 'F', "FAIRSHARE", func(f api.Factors) float64 { return f.FairShare }},
		{'j', 'J', "JOBSIZE", func(f api.Factors) float64 { return f.JobSize }},
		{'p', 'P', "PARTITION", func(f api.Factors) float64 { return f.Partition }},
		{'q', 'Q', "QOS", func(f api.Factors) float64 { return f.QOS }},
	}
}

func decimal(n float64, places int) string { return strconv.FormatFloat(n, 'f', places, 64) }

// field declares one that prints a text of its own on the line of weights.
func field(letter byte, header string, weight func() string, value func(row) string) format.Field[row] {
	return format.Text(letter, header, header, func(p row) string {
		if p == nil {
			return weight()
		}
		return value(p)
	})
}

func constant(text string) func() string { return func() string { return text } }

// term is a field for a number that counts towards the priority, unless that was set directly.
func term(letter byte, header string, weight func() string, places int, value func(row) float64) format.Field[row] {
	counted := func(p row) float64 {
		if p.Fixed {
			return 0
		}
		return value(p)
	}
	return field(letter, header, weight, func(p row) string {
		if p.Fixed {
			return "0"
		}
		return decimal(value(p), places)
	}).Sorted(format.By(counted))
}

func (r *report) fields() format.Fields[row] {
	blank, priority := constant(""), format.By(func(p row) uint32 { return p.Priority })
	fields := format.Fields[row]{
		field('i', "JOBID", constant("Weights"), func(p row) string { return p.Job.String() }).Sorted(format.By(func(p row) api.JobID { return p.Job })),
		field('s', "SLUID", blank, func(p row) string { return r.sluids[p.Job] }),
		field('c', "CLUSTER", blank, func(row) string { return "(null)" }), // Slurm names only the members of a federation.
		field('r', "PARTITION", blank, func(p row) string { return p.Partition }),
		field('u', "USER", blank, func(p row) string { return p.Owner.User }),
		field('o', "ACCOUNT", blank, func(p row) string { return p.Account }),
		field('n', "QOSNAME", blank, func(p row) string { return p.QOS }),
		field('Y', "PRIORITY", blank, func(p row) string { return decimal(float64(p.Priority), 0) }).Sorted(priority),
		field('y', "PRIORITY", blank, func(p row) string {
			if p.Fixed { // Slurm does not scale it.
				return decimal(float64(p.Priority), 14)
			}
			return decimal(float64(p.Priority)/math.MaxUint32, 14)
		}).Sorted(priority),
		term('S', "SITE", constant("1"), 0, func(p row) float64 { return float64(p.Site) }),
		term('N', "NICE", blank, 0, func(p row) float64 { return float64(p.Nice) }),
		field('t', "TRES", blank, func(p row) string { return r.tres(p, false) }).Sorted(format.By(r.tresSum)),
		field('T', "TRES", func() string { return cmp.Or(r.tresWeights, "(null)") }, func(p row) string { return r.tres(p, true) }).Sorted(format.By(r.tresSum)),
	}
	for _, f := range factors() {
		weight := f.of(r.list.Weights)
		fields = append(fields,
			term(f.weighted, f.header, constant(decimal(weight, 0)), 0, func(p row) float64 { return f.of(p.Factors) * weight }),
			term(f.normalized, f.header, constant(decimal(weight, 0)), 7, func(p row) float64 {
				if weight == 0 {
					return 0
				}
				return f.of(p.Factors)
			}))
	}
	return fields
}

// counted returns the resources that count towards a job's priority, in Slurm's order.
func (r *report) counted(p row) []api.ResourceName {
	if p.Fixed {
		return nil
	}
	lastFirst := []api.ResourceName{api.ResourceNode, api.ResourceMemory, api.ResourceCPU}
	names := slices.SortedFunc(maps.Keys(p.Factors.TRES), func(a, b api.ResourceName) int {
		return cmp.Or(cmp.Compare(slices.Index(lastFirst, b), slices.Index(lastFirst, a)), cmp.Compare(a, b))
	})
	return slices.DeleteFunc(names, func(name api.ResourceName) bool { return p.Factors.TRES[name]*r.list.Weights.TRES[name] == 0 })
}

func (r *report) tres(p row, weighted bool) string {
	var items []string
	for _, name := range r.counted(p) {
		value := decimal(p.Factors.TRES[name], 2)
		if weighted {
			value = decimal(p.Factors.TRES[name]*r.list.Weights.TRES[name], 0)
		}
		items = append(items, string(name)+"="+value)
	}
	return strings.Join(items, ",")
}

func (r *report) tresSum(p row) (sum float64) {
	for _, name := range r.counted(p) {
		sum += p.Factors.TRES[name] * r.list.Weights.TRES[name]
	}
	return sum
}
