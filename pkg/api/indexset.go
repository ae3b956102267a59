package api

import (
	"fmt"
	"iter"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// IndexSet is an immutable set of integers from 0 to MaxIndex, kept as ranges:
// the tasks of a job array, or the CPUs or GPUs of a node. Its text form, also
// used in JSON, is a list such as "0-3,8,10-20:5". The zero value is empty.
type IndexSet struct {
	spans []span // Ascending; each ends before the next begins.
}

// span is first, first+step, ... last. Its step is 1 if it has one member.
type span struct{ first, last, step int }

func (s span) len() int { return (s.last-s.first)/s.step + 1 }

func (s span) has(i int) bool { return i >= s.first && i <= s.last && (i-s.first)%s.step == 0 }

// IndexRange returns the set of first to last inclusive.
func IndexRange(first, last int) IndexSet {
	if last < first {
		return IndexSet{}
	}
	return IndexSet{[]span{{first, last, 1}}}
}

// Indices returns the set of the given members, which may come in any order.
func Indices(members ...int) IndexSet {
	return collect(slices.Values(slices.Compact(slices.Sorted(slices.Values(members)))))
}

// collect builds a set from strictly ascending members.
func collect(members iter.Seq[int]) IndexSet {
	var spans []span
	for i := range members {
		n := len(spans)
		switch {
		case n > 0 && i == spans[n-1].last+spans[n-1].step:
			spans[n-1].last = i
		case n > 1 && spans[n-1].len() == 1 && spans[n-2].len() == 1 &&
			i-spans[n-1].first == spans[n-1].first-spans[n-2].first:
			spans = append(spans[:n-2], span{spans[n-2].first, i, i - spans[n-1].first})
		default:
			spans = append(spans, span{i, i, 1})
		}
	}
	return IndexSet{spans}
}

// ParseIndexSet reads a list of numbers, ranges "a-b" and stepped ranges
// "a-b:step", in any order and with any overlap. Empty text is the empty set.
func ParseIndexSet(text string) (IndexSet, error) {
	if text == "" {
		return IndexSet{}, nil
	}
	var spans []span
	members := 0
	for item := range strings.SplitSeq(text, ",") {
		s, err := parseSpan(item)
		if err != nil {
			return IndexSet{}, err
		}
		if members += s.len(); members > 2*MaxIndex {
			return IndexSet{}, fmt.Errorf("index list names more than %d members", 2*MaxIndex)
		}
		spans = append(spans, s)
	}
	return merge(spans), nil
}

func parseSpan(item string) (span, error) {
	bounds, step, stepped := strings.Cut(item, ":")
	first, last, ranged := strings.Cut(bounds, "-")
	if !ranged {
		last = first
	}
	if !stepped {
		step = "1"
	}
	var numbers [3]int
	for i, word := range [...]string{first, last, step} {
		n, err := strconv.ParseUint(word, 10, 32)
		if err != nil || n > MaxIndex {
			return span{}, fmt.Errorf("%q is not an index or range within 0-%d", item, MaxIndex)
		}
		numbers[i] = int(n)
	}
	s := span{numbers[0], numbers[1], numbers[2]}
	if s.last < s.first || s.step == 0 || (stepped && !ranged) {
		return span{}, fmt.Errorf("%q is not an ascending range", item)
	}
	return s.upTo(s.last), nil
}

// upTo returns the members of s that are no greater than limit; there must be one.
func (s span) upTo(limit int) span {
	s.last = limit - (limit-s.first)%s.step
	if s.first == s.last {
		s.step = 1
	}
	return s
}

// merge returns the union of spans, which it may reorder. Only those that
// overlap cost more than their number.
func merge(spans []span) IndexSet {
	slices.SortFunc(spans, func(a, b span) int { return a.first - b.first })
	var merged []span
	for len(spans) > 0 {
		n, last := 1, spans[0].last
		for ; n < len(spans) && spans[n].first <= last; n++ {
			last = max(last, spans[n].last)
		}
		group := spans[:n]
		if spans = spans[n:]; n > 1 {
			group = Indices(slices.Collect(IndexSet{group}.All())...).spans
		}
		for _, s := range group {
			if k := len(merged) - 1; k >= 0 && merged[k].step == 1 && s.step == 1 && merged[k].last+1 == s.first {
				merged[k].last = s.last
			} else {
				merged = append(merged, s)
			}
		}
	}
	return IndexSet{merged}
}

// IsZero reports whether the set is empty.
func (s IndexSet) IsZero() bool { return len(s.spans) == 0 }

// Len returns the number of members.
func (s IndexSet) Len() int {
	n := 0
	for _, r := range s.spans {
		n += r.len()
	}
	return n
}

// Min returns the smallest member of a set that is not empty.
func (s IndexSet) Min() int { return s.spans[0].first }

// Max returns the largest member of a set that is not empty.
func (s IndexSet) Max() int { return s.spans[len(s.spans)-1].last }

// find returns the position of the span that holds i.
func (s IndexSet) find(i int) (int, bool) {
	at := sort.Search(len(s.spans), func(k int) bool { return s.spans[k].last >= i })
	return at, at < len(s.spans) && s.spans[at].has(i)
}

// Has reports whether i is a member.
func (s IndexSet) Has(i int) bool {
	_, found := s.find(i)
	return found
}

// All yields the members in ascending order.
func (s IndexSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, r := range s.spans {
			for i := r.first; i <= r.last; i += r.step {
				if !yield(i) {
					return
				}
			}
		}
	}
}

// Equal reports whether two sets have the same members.
func (s IndexSet) Equal(other IndexSet) bool {
	return s.Len() == other.Len() && s.Subtract(other).IsZero()
}

// Union returns the members of any of the sets.
func (s IndexSet) Union(others ...IndexSet) IndexSet {
	spans := slices.Clone(s.spans)
	for _, other := range others {
		spans = append(spans, other.spans...)
	}
	return merge(spans)
}

// Intersect returns the members of both sets. Its cost follows the smaller one.
func (s IndexSet) Intersect(other IndexSet) IndexSet {
	if other.Len() < s.Len() {
		s, other = other, s
	}
	return s.filter(other.Has)
}

// Subtract returns the members of s that are not in other. Removing one member
// costs as many steps as s has ranges, however many members it has.
func (s IndexSet) Subtract(other IndexSet) IndexSet {
	if other.Len() != 1 {
		return s.filter(func(i int) bool { return !other.Has(i) })
	}
	i := other.Min()
	at, found := s.find(i)
	if !found {
		return s
	}
	cut := s.spans[at]
	var rest []span
	if i > cut.first {
		rest = append(rest, cut.upTo(i-1))
	}
	if i < cut.last {
		rest = append(rest, span{i + cut.step, cut.last, cut.step}.upTo(cut.last))
	}
	return IndexSet{slices.Concat(s.spans[:at], rest, s.spans[at+1:])}
}

func (s IndexSet) filter(keep func(int) bool) IndexSet {
	return collect(func(yield func(int) bool) {
		for i := range s.All() {
			if keep(i) && !yield(i) {
				return
			}
		}
	})
}

// String returns the text form.
func (s IndexSet) String() string {
	text, _ := s.MarshalText()
	return string(text)
}

// MarshalText implements encoding.TextMarshaler.
func (s IndexSet) MarshalText() ([]byte, error) {
	var text []byte
	for i, r := range s.spans {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(r.first), 10)
		if r.last > r.first {
			text = strconv.AppendInt(append(text, '-'), int64(r.last), 10)
		}
		if r.step > 1 {
			text = strconv.AppendInt(append(text, ':'), int64(r.step), 10)
		}
	}
	return text, nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *IndexSet) UnmarshalText(text []byte) (err error) {
	*s, err = ParseIndexSet(string(text))
	return err
}
