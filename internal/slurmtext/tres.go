package slurmtext

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// ParseTRES reads a list such as "cpu=8,mem=4G,gres/gpu:a100=2". Memory is in
// MiB unless it has a unit. "-1", with which sacctmgr clears a limit, gives a
// negative amount.
func ParseTRES(text string) (api.TRES, error) {
	tres := api.TRES{}
	for item := range strings.SplitSeq(text, ",") {
		if item == "" {
			continue
		}
		name, value, found := strings.Cut(item, "=")
		if !found || name == "" {
			return nil, fmt.Errorf("%q is not a resource and its amount, such as cpu=8", item)
		}
		// A resource's kind ignores case; a name that a site gave does not.
		kind, _, _ := strings.Cut(name, "/")
		resource := api.ResourceName(strings.ToLower(kind) + name[len(kind):])
		n, err := parseAmount(resource, value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		tres[resource] = api.Units(n)
	}
	return tres, nil
}

func parseAmount(name api.ResourceName, text string) (int64, error) {
	switch {
	case text == "-1":
		return -1, nil
	case name == api.ResourceMemory:
		return ParseMiB(text)
	default:
		return ParseCount(text)
	}
}

// FormatTRES writes every member, in the order of CompareTRES.
func FormatTRES(tres api.TRES) string {
	return Scale{}.FormatTRES(tres, slices.SortedFunc(maps.Keys(tres), CompareTRES))
}

// CompareTRES orders names as sacct and sacctmgr do. They sort the printed
// items, so "gres/gpu:a100=1" comes before "gres/gpu=1".
func CompareTRES(a, b api.ResourceName) int { return strings.Compare(string(a)+"=", string(b)+"=") }

// FormatTRES writes the named members that are present, in the order given. The scale applies to memory.
func (s Scale) FormatTRES(tres api.TRES, names []api.ResourceName) string {
	var text strings.Builder
	for _, name := range names {
		amount, present := tres[name]
		if !present {
			continue
		}
		if text.Len() > 0 {
			text.WriteByte(',')
		}
		text.WriteString(string(name))
		text.WriteByte('=')
		if name == api.ResourceMemory {
			text.WriteString(s.Format(amount.Float(), Mega))
		} else {
			text.WriteString(amount.String())
		}
	}
	return text.String()
}
