package show

import (
	"bufio"
	"fmt"
)

// record writes one thing as lines of Key=value words: indented and followed by
// a blank line or, with --oneliner, all on one line.
type record struct {
	out      *bufio.Writer
	oneLiner bool
	begun    bool
}

func (v *view) record() *record { return &record{out: v.env.Stdout, oneLiner: v.OneLiner} }

// linef begins a line.
func (r *record) linef(format string, args ...any) {
	switch {
	case !r.begun:
		r.begun = true
	case r.oneLiner:
		r.out.WriteByte(' ')
	default:
		r.out.WriteString("\n   ")
	}
	r.addf(format, args...)
}

// addf continues the line.
func (r *record) addf(format string, args ...any) { fmt.Fprintf(r.out, format, args...) }

// nestedf begins a line that belongs to the one above.
func (r *record) nestedf(format string, args ...any) {
	if !r.oneLiner {
		format = "  " + format
	}
	r.linef(format, args...)
}

// optional gives a key a line of its own, unless its value is empty.
func (r *record) optional(key, value string) {
	if value != "" {
		r.linef("%s=%s", key, value)
	}
}

func (r *record) end() {
	if r.out.WriteByte('\n'); !r.oneLiner {
		r.out.WriteByte('\n')
	}
}
