package slurmconf

import (
	"errors"
	"fmt"
)

const maxFaults = 20

// A position is a line of a file, as an editor counts them.
type position struct {
	file  string
	line  int
	start int // The first line of the entry, if it is continued.
	order int // The file's place among those read.
}

func (p position) String() string { return fmt.Sprintf("%s:%d", p.file, p.line) }

type note struct {
	at   position
	text string
}

// faultf records why the configuration is invalid.
func (l *loader) faultf(at position, format string, args ...any) {
	if len(l.faults) >= maxFaults {
		return
	}
	text := fmt.Sprintf(format, args...)
	if at.file != "" {
		text = at.String() + ": " + text
	}
	if at.start != 0 && at.start != at.line {
		text += fmt.Sprintf(" (in the entry that starts at %s:%d)", at.file, at.start)
	}
	if l.firstTime(text) {
		l.faults = append(l.faults, errors.New(text))
	}
}

// notef records something that is valid and does not do what it says.
func (l *loader) notef(at position, format string, args ...any) {
	if text := at.String() + ": " + fmt.Sprintf(format, args...); l.firstTime(text) {
		l.notes = append(l.notes, note{at, text})
	}
}

// noteEffect says of a key, or of a key and value, why it changes nothing.
func (l *loader) noteEffect(at position, what string, e effect) {
	switch e {
	case plumbing:
		l.notef(at, "%s has no meaning in Sluice", what)
	case unsupported:
		l.notef(at, "%s is not supported, and has no effect in this version", what)
	case dropped:
		l.notef(at, "%s is no longer part of Slurm, and is ignored", what)
	case honoured:
	}
}

// noteWord is noteEffect for one word of a key's value.
func (l *loader) noteWord(p pair, word string, e effect) {
	l.noteEffect(p.at, fmt.Sprintf("%s=%.60s", p.key, word), e)
}

func (l *loader) firstTime(text string) bool {
	said := l.said[text]
	l.said[text] = true
	return !said
}
