package sbatch

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/cli/internal/getopt"
)

// foreignReach is how many commands into a script Slurm still looks for #PBS and #BSUB lines.
const foreignReach = 100

// translation collects the options of sbatch's that one foreign directive stands for.
type translation struct {
	args    []string
	ignored []string // What has no meaning here, and changes nothing that the job gets.
}

func (t *translation) add(option, value string) { t.args = append(t.args, "--"+option+"="+value) }

type foreignOption = getopt.Option[translation]

// foreignDirectives returns the script's #BSUB lines, or else its #PBS lines, as options of sbatch's.
func (s *script) foreignDirectives(warn func(string)) ([]word, error) {
	for _, dialect := range []struct {
		mark    string
		options func() []foreignOption
	}{{"#BSUB", bsubOptions}, {"#PBS", pbsOptions}} {
		if !strings.Contains(s.body, "\n"+dialect.mark) {
			continue
		}
		words, err := s.translate(dialect.mark, getopt.Table[translation]{Options: dialect.options()}, warn)
		if err != nil || len(words) > 0 {
			return words, err
		}
	}
	return nil, nil
}

func (s *script) translate(mark string, table getopt.Table[translation], warn func(string)) ([]word, error) {
	var words []word
	number, commands := 0, 0
	for line := range strings.Lines(s.body) {
		if number++; isCommand(line) {
			if commands++; commands > foreignReach {
				break
			}
		}
		rest, found := strings.CutPrefix(line, mark)
		if !found || !strings.HasPrefix(strings.TrimSpace(rest), "-") {
			continue
		}
		t, err := translateLine(table, rest)
		if err != nil {
			return nil, s.faultAt(number, fmt.Sprintf("%s: %v; --ignore-pbs passes over such lines", mark, err))
		}
		for _, option := range t.ignored {
			warn(fmt.Sprintf("%s %s has no effect (%s)", mark, option, s.where(number)))
		}
		for _, arg := range t.args {
			words = append(words, word{arg, number})
		}
	}
	return words, nil
}

func translateLine(table getopt.Table[translation], line string) (t translation, err error) {
	args, err := splitWords(line)
	if err != nil {
		return t, err
	}
	if len(args) > 0 && args[0] == "-cwd" { // LSF's one long option has a single dash.
		args[0] = "--cwd"
	}
	operands, err := table.Parse(&t, args)
	if len(operands) > 0 {
		return t, fmt.Errorf("%q is not an option", operands[0])
	}
	return t, err
}

func valued(letter rune, set func(t *translation, value string) error) foreignOption {
	return foreignOption{Short: letter, Arg: getopt.Required, Set: set}
}

// same is a foreign option whose value one of sbatch's takes as it is.
func same(letter rune, option string) foreignOption {
	return valued(letter, func(t *translation, value string) error {
		t.add(option, value)
		return nil
	})
}

func switched(letter rune, arg string) foreignOption {
	return foreignOption{Short: letter, Set: func(t *translation, _ string) error {
		t.args = append(t.args, arg)
		return nil
	}}
}

func ignored(letter rune) foreignOption {
	return valued(letter, func(t *translation, _ string) error {
		t.ignored = append(t.ignored, "-"+string(letter))
		return nil
	})
}

func bsubOptions() []foreignOption {
	cwd := same(0, "chdir")
	cwd.Long = "cwd"
	return []foreignOption{
		cwd, same('e', "error"), same('J', "job-name"), same('m', "nodelist"), same('o', "output"), same('q', "partition"),
		switched('x', "--exclusive"),
		valued('M', func(t *translation, value string) error {
			if _, err := strconv.Atoi(value); err == nil {
				value += "K"
			}
			t.add("mem-per-cpu", value)
			return nil
		}),
		valued('n', func(t *translation, value string) error { // MIN[,MAX]
			t.add("ntasks", value[strings.LastIndex(value, ",")+1:])
			return nil
		}),
		valued('W', func(t *translation, value string) error { // [HOURS:]MINUTES
			if strings.Count(value, ":") == 1 {
				value += ":00"
			}
			t.add("time", value)
			return nil
		}),
	}
}
