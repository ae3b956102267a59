// Package listing is what the commands that report have in common apart from
// their columns: the standard options, --clusters and --iterate.
package listing

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/cli/internal/command"
	"github.com/sluice-hpc/sluice/cli/internal/getopt"
)

// Flag declares an option that takes no value.
func Flag[S any](short rune, long, help string, set func(*S)) getopt.Option[S] {
	return getopt.Option[S]{Short: short, Long: long, Help: help, Set: func(s *S, _ string) error {
		set(s)
		return nil
	}}
}

// Value declares an option that takes any text.
func Value[S any](short rune, long, value, help string, set func(*S, string)) getopt.Option[S] {
	return Parsed(short, long, value, help, func(s *S, text string) error {
		set(s, text)
		return nil
	})
}

// Parsed declares an option whose value may be refused.
func Parsed[S any](short rune, long, value, help string, set func(*S, string) error) getopt.Option[S] {
	return getopt.Option[S]{Short: short, Long: long, Arg: getopt.Required, Value: value, Help: help, Set: set}
}

// FromEnv returns the option, which the variable now supplies too.
func FromEnv[S any](variable string, option getopt.Option[S]) getopt.Option[S] {
	option.Env = append(option.Env, variable)
	return option
}

// Also returns the option with another long name.
func Also[S any](alias string, option getopt.Option[S]) getopt.Option[S] {
	option.Aliases = append(option.Aliases, alias)
	return option
}

// AddStandard adds the options that they all have. Those that only
// print end the command with status 0. helpLetter is the short form of --help, or 0.
func AddStandard[S any](table *getopt.Table[S], env *command.Env, helpLetter rune) {
	prints := func(short rune, long, help string, write func()) getopt.Option[S] {
		return getopt.Option[S]{Short: short, Long: long, Help: help, Set: func(*S, string) error {
			write()
			return &command.Exit{}
		}}
	}
	const unstructured = "use a format, or the REST interface"
	table.Options = append(table.Options,
		Flag(0, "local", "report on this cluster alone, which is the default", func(*S) {}),
		Flag(0, "federation", "report on the federation; a cluster that is in none reports on itself", func(*S) {}),
		getopt.Option[S]{Long: "json", Arg: getopt.Optional, Refused: unstructured},
		getopt.Option[S]{Long: "yaml", Arg: getopt.Optional, Refused: unstructured},
		prints(helpLetter, "help", "print this help", func() { env.Stdout.WriteString(table.Help()) }),
		prints(0, "usage", "list the options briefly", func() { env.Stdout.WriteString(table.Usage()) }),
		prints('V', "version", "print the version", env.PrintVersion),
	)
}

// Parse applies the environment's options and then the command line's, and returns the operands.
func Parse[S any](table *getopt.Table[S], settings *S, args []string) ([]string, error) {
	if err := table.ParseEnv(settings); err != nil {
		return nil, err
	}
	operands, err := table.Parse(settings, args)
	if fault, ok := errors.AsType[*getopt.Error](err); ok && fault.Syntax() {
		return nil, command.Exitf(1, "%s: %v\nTry \"%[1]s --help\" for more information", table.Command, fault)
	}
	return operands, err
}

// Errorf is fmt.Errorf for Slurm's own sentences, which begin with a capital.
func Errorf(format string, args ...any) error { return fmt.Errorf(format, args...) }

// Split returns the items of a list parted by commas, without the empty ones.
// The result is never nil, so that an empty list differs from none.
func Split[T ~string](list string) []T {
	items := []T{}
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		items = append(items, T(item))
	}
	return items
}

// IsLocal reports whether a name given to --clusters means the local cluster.
func IsLocal(name, local string) bool {
	return strings.EqualFold(name, local) || strings.EqualFold(name, "all") || name == "-1"
}

// CheckClusters refuses a --clusters that names any cluster but the local one.
func CheckClusters(names []string, local string) error {
	for _, name := range names {
		if !IsLocal(name, local) {
			return Errorf("No cluster '%s' known by database.", name)
		}
	}
	return nil
}

// ParseInterval reads the value of --iterate.
func ParseInterval(text string) (time.Duration, error) {
	seconds, err := strconv.ParseUint(text, 10, 31)
	if err != nil || seconds == 0 {
		return 0, fmt.Errorf("--iterate=%s is not a whole number of seconds above 0", text)
	}
	return time.Duration(seconds) * time.Second, nil
}

// Repeat makes a report once or, with an interval, until ctx ends or a report fails.
func Repeat(ctx context.Context, env *command.Env, interval time.Duration, report func() error) error {
	for {
		if err := report(); err != nil || interval == 0 {
			return err
		}
		env.Stdout.WriteByte('\n')
		if err := env.Stdout.Flush(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
	}
}

// Date writes a moment as the line above a long or repeated report has it.
func Date(t time.Time) string { return t.Format("Mon Jan 02 15:04:05 2006") }
