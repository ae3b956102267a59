package jobopt

import (
	"errors"
	"fmt"
)

// The exit statuses of Slurm's commands for a bad option.
const (
	StatusFailed = 1
	StatusUsage  = 255
)

// Fault is a request that is wrong whatever the cluster, with the words and the
// exit status that Slurm has for it.
type Fault struct {
	Status int
	Fatal  bool // Slurm calls it "fatal" and not "error".
	Text   string
	Cause  error  // What Text leaves unsaid, if anything.
	Where  string // The variable, or the file and line, that the option came from.
	// Exact marks a Text that scripts compare whole, so nothing may follow it on its line.
	Exact bool
}

// Error returns all that is known, Slurm's words first.
func (f *Fault) Error() string {
	text := f.Text
	if f.Cause != nil {
		text += ": " + f.Cause.Error()
	}
	if f.Where != "" {
		text += " (" + f.Where + ")"
	}
	return text
}

func failf(format string, args ...any) *Fault {
	return &Fault{Status: StatusFailed, Text: fmt.Sprintf(format, args...)}
}

func fatal(text string) *Fault { return &Fault{Status: StatusFailed, Fatal: true, Text: text} }

func badGRES(format string, args ...any) *Fault {
	fault := failf("Invalid generic resource (gres) specification")
	fault.Cause = fmt.Errorf(format, args...)
	return fault
}

// unsupported is a setter's reason for refusing one value of an option that otherwise works.
type unsupported string

func (u unsupported) Error() string { return string(u) }

// faultOf words what an option's setter returned, or the option's refusal if that is nil.
func faultOf(use Use, err error) *Fault {
	name := use.Option.Name()
	fault, worded := errors.AsType[*Fault](err)
	_, refusedValue := errors.AsType[unsupported](err)
	switch {
	case worded:
	case err == nil:
		fault = &Fault{Status: StatusUsage, Text: name + " is not supported", Cause: unsupported(use.Option.Refused)}
	case refusedValue && use.Value == "":
		fault = &Fault{Status: StatusUsage, Text: name + " is not supported", Cause: err}
	case refusedValue:
		fault = &Fault{Status: StatusUsage, Text: name + "=" + use.Value + " is not supported", Cause: err}
	default:
		fault = &Fault{Status: StatusUsage, Text: "Invalid " + name + " specification", Cause: err}
		fault.Exact = name == "--time" || name == "--mem"
	}
	if use.Variable != "" {
		fault.Where = "set by " + use.Variable
	}
	return fault
}
