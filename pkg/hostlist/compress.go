package hostlist

import (
	"cmp"
	"strings"
)

const digits = "0123456789"

// Compress writes names as a list that expands to the same names in the same
// order, as scontrol show hostlist does. Sort them with Compare first for the
// shortest list.
func Compress(names []string) string {
	var entries []string
	for len(names) > 0 {
		prefix, _, numbered := split(names[0])
		var spans []span
		n := 0
		for ; numbered && n < len(names); n++ {
			p, s, ok := split(names[n])
			if !ok || p != prefix {
				break
			}
			if last := len(spans) - 1; last >= 0 && pad(spans[last].last+1, spans[last].width) == names[n][len(p):] {
				spans[last].last++
			} else {
				spans = append(spans, s)
			}
		}
		if n <= 1 {
			entries, names = append(entries, names[0]), names[1:]
			continue
		}
		items := make([]string, len(spans))
		for i, s := range spans {
			if items[i] = pad(s.first, s.width); s.last > s.first {
				items[i] += "-" + pad(s.last, s.width)
			}
		}
		entries, names = append(entries, prefix+"["+strings.Join(items, ",")+"]"), names[n:]
	}
	return strings.Join(entries, ",")
}

// split parts a name from the number that ends it, if one does.
func split(name string) (prefix string, number span, ok bool) {
	prefix = strings.TrimRight(name, digits)
	n, ok := parseNumber(name[len(prefix):])
	return prefix, span{n, n, len(name) - len(prefix)}, ok
}

// Compare orders names naturally, so that n2 comes before n10. As in Slurm, a
// number written with fewer digits comes first: n9, n01, n10. It returns zero
// only for equal names.
func Compare(a, b string) int {
	for a != "" && b != "" {
		var textA, textB, numberA, numberB string
		textA, numberA, a = cutNumber(a)
		textB, numberB, b = cutNumber(b)
		if c := cmp.Or(cmp.Compare(textA, textB), cmp.Compare(len(numberA), len(numberB)), cmp.Compare(numberA, numberB)); c != 0 {
			return c
		}
	}
	return cmp.Compare(a, b)
}

// cutNumber parts a name at its first number.
func cutNumber(name string) (text, number, rest string) {
	start := 0
	for start < len(name) && !isDigit(name[start]) {
		start++
	}
	end := start
	for end < len(name) && isDigit(name[end]) {
		end++
	}
	return name[:start], name[start:end], name[end:]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
