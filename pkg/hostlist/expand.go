// Package hostlist reads and writes Slurm's notation for lists of hosts, such
// as "login,gpu[01-16,20]".
package hostlist

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxHosts is the most names that one list may stand for.
const MaxHosts = 100_000

const (
	maxNameBytes = 255
	maxDigits    = 18 // Any such number fits an int64.
	separators   = ", \t\r\n"
)

var errTooMany = fmt.Errorf("it names more than %d hosts", MaxHosts)

// Expand returns the names in a list, in order and with any duplicates. Commas
// or white space separate its entries. A range is padded with zeros to the
// width of its first number. A list of more than MaxHosts names, or with a name
// of more than 255 bytes, is refused before any name is built.
func Expand(list string) ([]string, error) {
	var patterns []pattern
	var total int64
	for rest := strings.TrimLeft(list, separators); rest != ""; rest = strings.TrimLeft(rest, separators) {
		p, after, err := cutPattern(rest)
		if total += p.count; err == nil && total > MaxHosts {
			err = errTooMany
		}
		if err != nil {
			return nil, fmt.Errorf("invalid host list %.80q: %w", list, err)
		}
		patterns, rest = append(patterns, p), after
	}
	names := slices.Grow([]string(nil), int(total))
	for _, p := range patterns {
		names = p.appendNames(names)
	}
	return names, nil
}

// A pattern is one entry of a list: brackets, with a text before each and one after the last.
type pattern struct {
	texts    []string
	brackets [][]span
	count    int64
}

type span struct {
	first, last int64
	width       int
}

func cutPattern(text string) (p pattern, rest string, err error) {
	p.count = 1
	for longest := 0; ; {
		end := strings.IndexAny(text, "[]"+separators)
		if end < 0 {
			end = len(text)
		}
		p.texts, text = append(p.texts, text[:end]), text[end:]
		if longest += end; longest > maxNameBytes {
			return p, "", fmt.Errorf("a name is longer than %d bytes", maxNameBytes)
		}
		if strings.HasPrefix(text, "]") {
			return p, "", errors.New("a ] has no [")
		}
		if !strings.HasPrefix(text, "[") {
			return p, text, nil
		}
		inside, after, closed := strings.Cut(text[1:], "]")
		if !closed {
			return p, "", errors.New("a [ has no ]")
		}
		var spans []span
		var count int64
		widest := 0
		for item := range strings.SplitSeq(inside, ",") {
			s, err := parseSpan(item)
			if err != nil {
				return p, "", err
			}
			if count += s.last - s.first + 1; count > MaxHosts/p.count {
				return p, "", errTooMany
			}
			spans, widest = append(spans, s), max(widest, len(pad(s.last, s.width)))
		}
		p.brackets, p.count = append(p.brackets, spans), p.count*count
		text, longest = after, longest+widest
	}
}

func parseSpan(item string) (span, error) {
	low, high, isRange := strings.Cut(item, "-")
	if !isRange {
		high = low
	}
	low, high = strings.TrimSpace(low), strings.TrimSpace(high)
	first, firstOK := parseNumber(low)
	last, lastOK := parseNumber(high)
	if !firstOK || !lastOK || first > last {
		return span{}, fmt.Errorf("%.40q is not a number or a rising range", item)
	}
	return span{first, last, len(low)}, nil
}

func parseNumber(digits string) (int64, bool) {
	n, err := strconv.ParseUint(digits, 10, 63)
	return int64(n), err == nil && len(digits) <= maxDigits
}

func pad(n int64, width int) string {
	digits := strconv.FormatInt(n, 10)
	return strings.Repeat("0", max(0, width-len(digits))) + digits
}

// appendNames counts through the brackets in Slurm's order: the last turns
// fastest, then the first, the second and so on.
func (p pattern) appendNames(names []string) []string {
	n := len(p.brackets)
	numbers := make([][]string, n)
	for i, spans := range p.brackets {
		for _, s := range spans {
			for number := s.first; number <= s.last; number++ {
				numbers[i] = append(numbers[i], pad(number, s.width))
			}
		}
	}
	at := make([]int, n)
	var name []byte
	for range p.count {
		name = name[:0]
		for i := range n {
			name = append(append(name, p.texts[i]...), numbers[i][at[i]]...)
		}
		names = append(names, string(name)+p.texts[n])
		for turn := range n {
			i := (turn + n - 1) % n
			if at[i] = (at[i] + 1) % len(numbers[i]); at[i] != 0 {
				break
			}
		}
	}
	return names
}
