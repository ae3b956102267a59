package slurmconf

import (
	"slices"
	"strings"
)

const blanks = " \t\r\v\f"

// A pair is one Key=value. The zero pair is a key that was not given.
type pair struct {
	key, value string
	at         position
}

func (p pair) given() bool { return p.key != "" }

// A line is the pairs of one entry, which may be continued over several lines of its file. It is not empty.
type line []pair

// An entry is the text of a line, without comments, escapes or continuations.
type entry struct {
	text   []byte
	starts []int // Where in text each line of the file begins.
	first  position
}

func (e *entry) at(offset int) position {
	p := e.first
	n, _ := slices.BinarySearch(e.starts, offset+1)
	p.start, p.line = p.line, p.line+n-1
	return p
}

// add appends a line of the file, and reports whether the next one continues it.
// As in Slurm, # starts a comment even between quotes, unless it follows a backslash.
func (e *entry) add(text string) (continued bool) {
	e.starts = append(e.starts, len(e.text))
	for i := 0; i < len(text) && text[i] != '#'; i++ {
		if text[i] == '\\' {
			i++
			if rest := strings.TrimLeft(text[i:], blanks); rest == "" || rest[0] == '#' && text[i] != '#' {
				return true
			}
		}
		e.text = append(e.text, text[i])
	}
	return false
}

// scan parts the text of a file into lines, with those of included files in place.
func (l *loader) scan(file, text string) (lines []line) {
	l.files.count++
	e := entry{first: position{file: file, line: 1, order: l.files.count}}
	if nul := strings.IndexByte(text, 0); nul >= 0 {
		e.first.line += strings.Count(text[:nul], "\n")
		l.faultf(e.first, "a NUL byte: this is not plain text; save it as UTF-8")
		return nil
	}
	if !strings.Contains(text, "\n") && strings.Contains(strings.TrimSpace(text), "\r") {
		l.faultf(e.first, "the lines end in a carriage return alone; save the file with LF or CRLF")
		return nil
	}
	text = strings.ToValidUTF8(strings.TrimPrefix(text, "\uFEFF"), "\uFFFD")
	text = strings.ReplaceAll(text, "\u00A0", " ") // Text copied from a web page has no-break spaces.
	for row := range strings.SplitSeq(text+"\n", "\n") {
		if len(l.faults) >= maxFaults {
			break
		}
		if e.add(row) {
			continue
		}
		if path, isInclude := includedPath(string(e.text)); isInclude {
			lines = append(lines, l.include(e.first, path)...)
		} else if ln := l.pairs(&e); len(ln) > 0 {
			lines = append(lines, ln)
			if fold(ln[0].key) == "clustername" {
				l.files.clusterName = fold(ln[0].value)
			}
		}
		e.first.line += len(e.starts)
		e.text, e.starts = e.text[:0], e.starts[:0]
	}
	return lines
}

func (l *loader) pairs(e *entry) (ln line) {
	text := string(e.text)
	for rest := strings.TrimLeft(text, blanks); rest != ""; rest = strings.TrimLeft(rest, blanks) {
		at := e.at(len(text) - len(rest))
		afterKey := strings.TrimLeftFunc(rest, isKeyRune)
		key := rest[:len(rest)-len(afterKey)]
		// Slurm reads += and -= in a file as =.
		afterEquals, found := strings.CutPrefix(strings.TrimLeft(afterKey, blanks+"+-"), "=")
		if key == "" || !found {
			word, _ := cutWord(rest)
			l.faultf(at, "expected Key=value, found %.60q; a value with spaces needs double quotes", word)
			return nil
		}
		if rest = strings.TrimLeft(afterEquals, blanks); rest == "" {
			l.faultf(at, `%.60s has no value; remove it, or write "" for an empty one`, key)
			return nil
		}
		spaced := len(rest) < len(afterEquals) && rest[0] != '"'
		var value string
		value, rest = cutValue(rest)
		if spaced && len(ln) > 0 && strings.Contains(value, "=") {
			l.notef(at, "%s takes %.60q as its value", key, value)
		}
		ln = append(ln, pair{key, value, at})
	}
	return ln
}

func isKeyRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '.'
}

// cutValue takes a word, or the text between quotes that enclose a whole value.
func cutValue(text string) (value, rest string) {
	if text[0] == '"' {
		if value, rest, closed := strings.Cut(text[1:], `"`); closed && (rest == "" || strings.ContainsAny(rest[:1], blanks)) {
			return value, rest
		}
	}
	return cutWord(text)
}

func cutWord(text string) (word, rest string) {
	if end := strings.IndexAny(text, blanks); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}
