package format

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/listing"
	"github.com/sluice-hpc/sluice/cli/internal/table"
)

// Key is one letter of a --sort.
type Key struct {
	Letter     byte
	Descending bool // It had a "-".
	Configured bool // It had a "#".
}

// ParseSort reads a --sort: letters, each perhaps after "+", "-" or "#", with or
// without commas. The word "cluster" is passed over, because every row is of one cluster.
func (f Fields[R]) ParseSort(text string) ([]Key, error) {
	var keys []Key
	var key Key
	for ; text != ""; text = text[1:] {
		switch c := text[0]; {
		case strings.EqualFold(table.Truncate(text, len("cluster")), "cluster"):
			key, text = Key{}, text[len("cluster")-1:]
		case c == ',' || c == '+':
		case c == '-':
			key.Descending = true
		case c == '#':
			key.Configured = true
		case f.byLetter(c) == nil:
			return nil, listing.Errorf("Invalid sort specification: %s", table.Truncate(text, 1))
		default:
			key.Letter = c
			keys, key = append(keys, key), Key{}
		}
	}
	return keys, nil
}

// Order returns the comparison for a key that ParseSort gave.
func (f Fields[R]) Order(key Key) func(a, b R) int {
	field := f.byLetter(key.Letter)
	compare := field.Compare
	if compare == nil {
		compare = By(field.Value)
	}
	if key.Descending {
		return func(a, b R) int { return compare(b, a) }
	}
	return compare
}

// Sort orders rows by the first comparison that tells them apart, and leaves ties as they were.
func Sort[R any](rows []R, orders []func(a, b R) int) {
	slices.SortStableFunc(rows, func(a, b R) int {
		for _, compare := range orders {
			if c := compare(a, b); c != 0 {
				return c
			}
		}
		return 0
	})
}

// By returns the comparison of rows by a key.
func By[R any, K cmp.Ordered](key func(R) K) func(a, b R) int {
	return func(a, b R) int { return cmp.Compare(key(a), key(b)) }
}
