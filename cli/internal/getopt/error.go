package getopt

import (
	"fmt"
	"strings"
)

// ErrorKind says what is wrong with an option.
type ErrorKind uint8

// What can be wrong. The first four are faults of syntax.
const (
	Unknown ErrorKind = iota + 1
	Ambiguous
	MissingValue
	ExtraValue
	Refused
	BadValue // The option's Set failed.
)

// Error is a fault in a command line or in a variable that supplies an option.
type Error struct {
	Kind       ErrorKind
	Option     string // With its dashes.
	Value      string
	Variable   string   // The variable that supplied the option, if one did.
	Word       int      // Otherwise, the position of its word among the arguments.
	Candidates []string // What an Ambiguous option could mean.
	Reason     string   // Why a Refused option is not supported.
	Err        error    // What Set returned for a BadValue.
}

// Syntax reports whether the words could not be read as options at all. Slurm's
// commands print such a fault as "NAME: text" and point to --help.
func (e *Error) Syntax() bool { return e.Kind < Refused }

// Error words a fault of syntax as getopt_long does. A BadValue reads just as
// Set worded it, because each command has its own texts that tools match.
func (e *Error) Error() string {
	letter, long := strings.TrimPrefix(e.Option, "-"), strings.HasPrefix(e.Option, "--")
	switch {
	case e.Kind == Unknown && long:
		return fmt.Sprintf("unrecognized option '%s'", e.Option)
	case e.Kind == Unknown:
		return fmt.Sprintf("invalid option -- '%s'", letter)
	case e.Kind == Ambiguous:
		return fmt.Sprintf("option '%s' is ambiguous; possibilities: '%s'", e.Option, strings.Join(e.Candidates, "' '"))
	case e.Kind == MissingValue && long:
		return fmt.Sprintf("option '%s' requires an argument", e.Option)
	case e.Kind == MissingValue:
		return fmt.Sprintf("option requires an argument -- '%s'", letter)
	case e.Kind == ExtraValue:
		return fmt.Sprintf("option '%s' doesn't allow an argument", e.Option)
	case e.Kind == Refused && e.Variable != "":
		return fmt.Sprintf("%s (set by %s) is not supported: %s", e.Option, e.Variable, e.Reason)
	case e.Kind == Refused:
		return fmt.Sprintf("%s is not supported: %s", e.Option, e.Reason)
	default:
		return e.Err.Error()
	}
}

// Unwrap returns what Set returned, so that a setter can end its command with an
// error of its own.
func (e *Error) Unwrap() error { return e.Err }
