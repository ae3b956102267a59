package scontrol

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// signed reports whether a setting changes a list, and does not replace it: +=a, -=a or =+a,-b.
func (s setting) signed() bool {
	return s.op != assign || strings.HasPrefix(s.value, "+") || strings.HasPrefix(s.value, "-")
}

// listChanges holds the members of a list under what is to be done with them.
type listChanges map[operator][]string

// changes sorts the members of the setting's value by their own signs, or else by the setting's.
func (s setting) changes(members []string) (listChanges, error) {
	changes := listChanges{}
	for _, name := range members {
		op := s.op
		if name[0] == '+' || name[0] == '-' {
			op, name = operator(name[:1]+"="), name[1:]
		}
		changes[op] = append(changes[op], name)
	}
	if len(changes[assign]) > 0 && len(changes) > 1 {
		return nil, fmt.Errorf("in %q, either every entry has a sign or none has", s.value)
	}
	return changes, nil
}

func (c listChanges) amend(list []string) []string {
	return amend(amend(list, subtract, c[subtract]), add, c[add])
}

// amend returns a list with some members added or taken away. It is never nil.
func amend(list []string, op operator, members []string) []string {
	named := make(map[string]bool, len(members))
	for _, member := range members {
		named[member] = true
	}
	kept := slices.DeleteFunc(append([]string{}, list...), func(member string) bool { return named[member] })
	if op == add {
		return append(kept, members...)
	}
	return kept
}

// wholeHostList spells ALL as the controller does, and leaves any other list as it is.
func wholeHostList(value string) string {
	if strings.EqualFold(value, "ALL") {
		return "ALL"
	}
	return value
}

func hostChanges(s setting) (listChanges, error) {
	names, err := hostlist.Expand(s.value)
	if err != nil {
		return nil, err
	}
	return s.changes(names)
}

func (c listChanges) amendHosts(list string) (string, error) {
	nodes, err := hostlist.Expand(list)
	nodes = c.amend(nodes)
	slices.SortFunc(nodes, hostlist.Compare)
	return hostlist.Compress(slices.Compact(nodes)), err
}
