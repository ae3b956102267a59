package slurmconf

import (
	"iter"
	"maps"
	"strings"
)

// An effect is what Sluice does with a key.
type effect uint8

const (
	honoured    effect = iota
	plumbing           // It configures a part of Slurm that Sluice does not have or need.
	unsupported        // It would change what jobs or users get.
	dropped            // Current Slurm refuses or ignores it.
)

// A key is one row of the tables in keys.go.
type key struct {
	name   string
	old    string // Other names for it, parted by spaces.
	effect effect
	kind   kind
	unset  string // Its value when it is not given.
	unit   string // What scontrol show config prints after the value.
	secret bool   // Its value is never shown.
	repeat bool   // Each line adds a value.
}

// A table finds a key by any of its names, in lower case.
type table map[string]*key

func fold(text string) string { return strings.ToLower(text) }

func index(keys []key) table {
	t := table{}
	for i := range keys {
		t[fold(keys[i].name)] = &keys[i]
		for old := range strings.FieldsSeq(keys[i].old) {
			t[fold(old)] = &keys[i]
		}
	}
	return t
}

// indexRecords finds the table of a kind of line by the key that starts the line.
func indexRecords(kinds ...[]key) map[string]table {
	tables := map[string]table{}
	for _, keys := range kinds {
		tables[fold(keys[0].name)] = index(keys)
	}
	return tables
}

// A section holds well-formed values by the current names of their keys.
type section map[string]pair

// section checks the pairs of a record, such as a NodeName line.
func (l *loader) section(ln line, keys table) section {
	s := section{}
	for i, p := range ln {
		if i > 0 && fold(p.key) == fold(ln[0].key) {
			l.faultf(p.at, "a second %s needs a line of its own", p.key)
			continue
		}
		l.add(s, p, keys, "a "+keys[fold(ln[0].key)].name+" line")
	}
	return s
}

// add checks one pair and puts it in a section. It reports whether the key is known.
func (l *loader) add(s section, p pair, keys table, where string) bool {
	k := keys[fold(p.key)]
	if k == nil {
		l.faultf(p.at, "%.60s is not a key of %s", p.key, where)
		return false
	}
	if err := k.kind.check(p.value); err != nil {
		l.faultf(p.at, "%s=%.60q: %v", p.key, p.value, err)
		return true
	}
	// Plumbing such as Port can be on thousands of lines, and one note will do.
	if k.effect != plumbing || l.firstTime(where+k.name) {
		l.noteEffect(p.at, p.key, k.effect)
	}
	switch earlier := s[k.name]; {
	case !earlier.given():
	case k.repeat:
		p.value = earlier.value + "\n" + p.value
	default:
		l.notef(p.at, "%s replaces the value at %s", p.key, earlier.at)
	}
	s[k.name] = p
	return true
}

// requireAlone refuses, as Slurm does, a key after one that does not start a record.
func (l *loader) requireAlone(ln line) {
	if len(ln) > 1 {
		l.faultf(ln[1].at, "%.60s cannot share a line with %s", ln[1].key, ln[0].key)
	}
}

// overDefaults yields each record laid over the DEFAULT records before it.
func overDefaults(records []section, nameKey string) iter.Seq[section] {
	return func(yield func(section) bool) {
		defaults := section{}
		for _, record := range records {
			merged := maps.Clone(defaults)
			maps.Copy(merged, record)
			if strings.EqualFold(record[nameKey].value, "DEFAULT") {
				defaults = merged
			} else if !yield(merged) {
				return
			}
		}
	}
}

// number returns the value of a numeric key, or unset.
func (s section) number(name string, unset int64) int64 {
	if !s[name].given() {
		return unset
	}
	n, _ := parseNumber(s[name].value)
	return n
}

// yes returns the value of a Boolean key, or unset.
func (s section) yes(name string, unset bool) bool {
	if !s[name].given() {
		return unset
	}
	yes, _ := parseBoolean(s[name].value)
	return yes
}

// words returns the items of a list, without blanks or repeats.
func (p pair) words() (words []string) {
	seen := map[string]bool{"": true}
	for word := range strings.SplitSeq(p.value, ",") {
		if word = strings.TrimSpace(word); !seen[word] {
			words, seen[word] = append(words, word), true
		}
	}
	return words
}
