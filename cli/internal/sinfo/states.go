package sinfo

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/describe"
	"github.com/sluice-hpc/sluice/cli/internal/listing"
)

type node = describe.Node

// stateFilter is the value of --states. The zero value passes every node.
type stateFilter struct {
	tests []func(node) bool
	every bool // A node must pass all of the tests, not just one.
}

func (f stateFilter) passes(n node) bool {
	for _, test := range f.tests {
		if test(n) != f.every {
			return !f.every
		}
	}
	return f.every || len(f.tests) == 0
}

// namedState is a word of --states. Without a test it is a state that no node here is ever in.
type namedState struct {
	names []string
	test  func(node) bool
}

// namedStates is in the order in which abbreviations are tried.
func namedStates() []namedState {
	base := func(want describe.BaseState) func(node) bool { return func(n node) bool { return n.Base() == want } }
	states := []namedState{
		{[]string{"unknown"}, base(describe.Unknown)},
		{[]string{"down"}, base(describe.Down)},
		{[]string{"idle"}, base(describe.Idle)},
		{[]string{"allocated"}, func(n node) bool { return n.Base() >= describe.Allocated }},
		{[]string{"mixed"}, base(describe.Mixed)},
		{[]string{"future", "futr"}, nil},
		{[]string{"drain"}, func(n node) bool { return n.Draining() }},
		{[]string{"drained"}, func(n node) bool { return n.Draining() && !n.Busy() }},
		{[]string{"draining", "drng"}, func(n node) bool { return n.Draining() && n.Busy() }},
		{[]string{"no_respond", "not_responding"}, func(n node) bool { return !n.Responding }},
		{[]string{"completing"}, func(n node) bool { return n.Completing }},
		{[]string{"fail"}, func(n node) bool { return n.Fail }},
		{[]string{"failing", "failg"}, func(n node) bool { return n.Fail && n.Busy() }},
		{[]string{"dynamic_norm"}, func(n node) bool { return n.Dynamic }},
		{[]string{"reserved", "resv"}, func(n node) bool { return n.Reservation != "" }},
		{[]string{"maint", "maintenance"}, func(n node) bool { return n.Maintenance }},
	}
	const never = "planned,plnd blocked cloud powering_down powered_down power_down,pow_dn powering_up " +
		"power_up,pow_up inval reboot,reboot_requested reboot^,reboot_issued external dynamic_future"
	for names := range strings.FieldsSeq(never) {
		states = append(states, namedState{names: strings.Split(names, ",")})
	}
	return states
}

func parseStates(text string) (stateFilter, error) {
	if strings.EqualFold(text, "all") {
		return stateFilter{}, nil
	}
	states := namedStates()
	filter := stateFilter{every: strings.ContainsAny(text, "+&")}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '+' || r == '&' }) {
		name, negated := strings.CutPrefix(strings.ToLower(word), "~")
		at := slices.IndexFunc(states, func(s namedState) bool {
			return slices.ContainsFunc(s.names, func(full string) bool { return strings.HasPrefix(full, name) })
		})
		if at < 0 || name == "" {
			valid := make([]string, len(states))
			for i, s := range states {
				valid[i] = s.names[0]
			}
			return stateFilter{}, listing.Errorf("Bad state string: %q\nsinfo: error: valid states: %s", word, strings.Join(valid, ","))
		}
		test := states[at].test
		filter.tests = append(filter.tests, func(n node) bool { return (test != nil && test(n)) != negated })
	}
	return filter, nil
}

// stateRank orders nodes for --sort=t: by their flags, and then by their base state.
func stateRank(n node) int {
	rank := int(n.Base())
	for i, flag := range [...]bool{n.Reservation != "", n.Draining(), n.Completing, !n.Responding, n.Fail, n.Maintenance} {
		if flag {
			rank += 8 << i
		}
	}
	return rank
}
