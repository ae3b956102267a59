package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/sluice-hpc/sluice/ctld/internal/sim/trace"
)

// caveat is a list of things that the figures rest on.
type caveat struct {
	Heading string
	Items   []string
}

func (r *Report) caveats() []caveat {
	var invented []string
	if n := r.Trace.Unfinished; n > 0 {
		invented = append(invented, fmt.Sprintf("The run time of %s that had not ended: the time run so far.", english.Plural(n, "job", "")))
	}
	return slices.DeleteFunc([]caveat{
		{"Rows left out", describe(r.Trace.LeftOut, "row")},
		{"Jobs skipped", r.gather(func(s *Scenario) []string { return describe(s.Skipped, "job") })},
		{"Invented", append(invented, r.gather(func(s *Scenario) []string { return s.Invented })...)},
		{"Configuration", r.gather(func(s *Scenario) []string {
			if len(s.Notes) == 0 {
				return nil
			}
			return []string{fmt.Sprintf("sluice config check has %s on settings without their full effect.", english.Plural(len(s.Notes), "note", ""))}
		})},
	}, func(c caveat) bool { return len(c.Items) == 0 })
}

const reasonsShown = 10

// describe gives the commonest reasons.
func describe(skips []trace.Skip, noun string) (items []string) {
	skips = slices.SortedStableFunc(slices.Values(skips), func(a, b trace.Skip) int { return b.Count - a.Count })
	rest := 0
	for i, skip := range skips {
		if i >= reasonsShown {
			rest += skip.Count
			continue
		}
		var lines []string
		for _, line := range skip.Lines {
			lines = append(lines, strconv.Itoa(line))
		}
		if skip.Count > len(lines) {
			lines = append(lines, "...")
		}
		where, subject := "lines", "each"
		if skip.Count == 1 {
			where, subject = "line", "it"
		}
		items = append(items, fmt.Sprintf("%s, on %s %s: %s %s.", english.Plural(skip.Count, noun, ""), where, strings.Join(lines, ", "), subject, skip.Reason))
	}
	if rest > 0 {
		items = append(items, english.Plural(rest, noun, "")+" for other reasons, which the JSON has.")
	}
	return items
}

// gather lists the items of every scenario. One that they all have is given once, and the others under their scenario's name.
func (r *Report) gather(of func(s *Scenario) []string) (items []string) {
	for i := range r.Scenarios {
		for _, item := range of(&r.Scenarios[i]) {
			if slices.ContainsFunc(r.Scenarios, func(other Scenario) bool { return !slices.Contains(of(&other), item) }) {
				items = append(items, r.Scenarios[i].Name+": "+item)
			} else if i == 0 {
				items = append(items, item)
			}
		}
	}
	return items
}
