package getopt_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/cli/internal/getopt"
)

type (
	log    = []string
	option = getopt.Option[log]
)

func newTable() *getopt.Table[log] {
	table := &getopt.Table[log]{Command: "try", Operands: "[FILE...]", Summary: "Try things.", Options: []option{
		{Long: "all", Short: 'a', Help: "everything", Env: []string{"TRY_ALL"}},
		{Long: "job", Aliases: []string{"jobs"}, Short: 'j', Arg: getopt.Required, Value: "ID", Help: "one job", Env: []string{"TRY_OLD", "TRY_JOB"}},
		{Long: "job-name", Arg: getopt.Required, Value: "NAME", Help: strings.Repeat("many words ", 6)},
		{Long: "kill", Aliases: []string{"killer"}, Short: 'k', Arg: getopt.Optional, Value: "N", Help: "end it"},
		{Short: 'x', Help: "a letter alone"},
		{Long: "alarm", Refused: "there is no clock", Env: []string{"TRY_ALARM"}},
	}}
	for i := range table.Options {
		name := table.Options[i].Name()
		table.Options[i].Set = func(l *log, value string) error {
			if value == "bad" {
				return errors.New("that is bad")
			}
			*l = append(*l, name+"="+value)
			return nil
		}
	}
	return table
}

func TestParse(t *testing.T) {
	for line, want := range map[string]string{
		"one -j 7 two --all": "--job=7 --all= | one two",
		"-axj7 -j -a":        "--all= -x= --job=7 --job=-a | ",
		"--job=a=b --jobs 2": "--job=a=b --job=2 | ",
		"--job- n --job=":    "--job-name=n --job= | ",
		"--ki -k3 -k 4":      "--kill= --kill=3 --kill= | 4",
		"--kill=5 --kill 6":  "--kill=5 --kill= | 6",
		"- -- -a --":         " | - -a --",
		"--jo=1":             "option '--jo=1' is ambiguous; possibilities: '--job' '--job-name'",
		"--al":               "option '--al' is ambiguous; possibilities: '--all' '--alarm'",
		"--ala":              "--alarm is not supported: there is no clock",
		"--nope=1":           "unrecognized option '--nope=1'",
		"--=1":               "unrecognized option '--=1'",
		"-aé":                "invalid option -- 'é'",
		"-a\x00":             "invalid option -- '\x00'",
		"-aj":                "option requires an argument -- 'j'",
		"--job-n":            "option '--job-name' requires an argument",
		"--all=1":            "option '--all' doesn't allow an argument",
		"-jbad":              "that is bad",
	} {
		var seen log
		operands, err := newTable().Parse(&seen, strings.Fields(line))
		got := strings.Join(seen, " ") + " | " + strings.Join(operands, " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestStopAtOperand(t *testing.T) {
	table := newTable()
	table.StopAtOperand = true
	uses, operands, err := table.Scan(strings.Fields("-j 7 -ax script -j 8 --nope"))
	if err != nil || len(uses) != 3 || uses[2].Word != 2 || strings.Join(operands, " ") != "script -j 8 --nope" {
		t.Errorf("got %+v, %q, %v", uses, operands, err)
	}
}

func TestParseEnv(t *testing.T) {
	t.Setenv("TRY_JOB", "new")
	t.Setenv("TRY_OLD", "old")
	t.Setenv("TRY_ALL", "")
	var seen log
	if err := newTable().ParseEnv(&seen); err != nil || strings.Join(seen, " ") != "--all= --job=old --job=new" {
		t.Errorf("got %q, %v", seen, err)
	}
	t.Setenv("TRY_ALARM", "1")
	if err := newTable().ParseEnv(&seen); err == nil || err.Error() != "--alarm (set by TRY_ALARM) is not supported: there is no clock" {
		t.Errorf("got %v", err)
	}
}

func TestHelpAndUsage(t *testing.T) {
	const help = `Usage: try [OPTION...] [FILE...]
Try things.

  -a, --all                     everything [$TRY_ALL]
  -j, --job=ID                  one job (also --jobs) [$TRY_OLD, $TRY_JOB]
      --job-name=NAME           many words many words many words many words many
                                words many words
  -k, --kill[=N]                end it (also --killer)
  -x                            a letter alone

Not supported: --alarm
`
	if got := newTable().Help(); got != help {
		t.Errorf("help is\n%s", got)
	}
	if got := newTable().Usage(); got != "Usage: try [--all] [--job=ID] [--job-name=NAME] [--kill[=N]] [-x] [FILE...]\n" {
		t.Errorf("usage is\n%s", got)
	}
}

// However an option is spelled, and wherever it stands, its value arrives unchanged.
func TestSpellingsAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var args, values, operands []string
		for range rapid.IntRange(0, 8).Draw(t, "options") {
			value := rapid.StringN(1, 6, -1).Draw(t, "value")
			spelling := rapid.SampledFrom([][]string{{"-j", value}, {"-j" + value}, {"--job", value}, {"--jobs=" + value}}).Draw(t, "spelling")
			args, values = append(args, spelling...), append(values, value)
			if rapid.Bool().Draw(t, "operand") {
				args, operands = append(args, "x"+value), append(operands, "x"+value)
			}
		}
		uses, got, err := newTable().Scan(args)
		same := slices.EqualFunc(uses, values, func(u getopt.Use[log], value string) bool { return u.Option.Long == "job" && u.Value == value })
		if err != nil || !same || !slices.Equal(got, operands) {
			t.Fatalf("%q gave %+v, %q, %v", args, uses, got, err)
		}
	})
}

func FuzzScan(f *testing.F) {
	f.Add("-axj7 one --kill=3 -- -x")
	f.Add("--jo -\xff")
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		uses, _, err := newTable().Scan(args)
		if problem, ok := errors.AsType[*getopt.Error](err); err != nil && (!ok || !problem.Syntax() || args[problem.Word][0] != '-') {
			t.Fatalf("%q: %v does not point at an option", args, err)
		}
		for _, use := range uses {
			if args[use.Word][0] != '-' || !strings.Contains(line, use.Value) {
				t.Fatalf("%q gave %+v", args, use)
			}
		}
	})
}
