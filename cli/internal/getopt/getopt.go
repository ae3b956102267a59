// Package getopt reads command lines as GNU getopt_long does, from a table in
// which each option is declared once. Parsing, environment defaults and help
// all derive from that table.
//
// A command calls Table.ParseEnv and then Table.Parse on the same settings, so
// that the command line wins. What is wrong comes back as an *Error.
package getopt

import (
	"iter"
	"os"
	"slices"
	"strings"
	"unicode/utf8"
)

// ArgKind says whether an option takes a value.
type ArgKind uint8

// The kinds of option. An optional value must be attached: -k3 or --kill=3.
const (
	None ArgKind = iota
	Required
	Optional
)

// Option declares one option of a command whose settings are an S.
type Option[S any] struct {
	Long    string   // Without dashes. Empty for an option that has only a letter.
	Aliases []string // Other long names.
	Short   rune     // Zero for none.
	Arg     ArgKind
	Value   string   // What help calls the value, such as "TIME".
	Env     []string // Variables that supply the option. A later one overrides an earlier one.
	Help    string
	// Set stores the option. The value is empty if none was given.
	Set func(settings *S, value string) error
	// Refused is why the option is not supported. Such an option needs no Set.
	// It is still declared so that it is refused by name, and so that no
	// abbreviation changes its meaning once the option is supported.
	Refused string
}

// Name returns the option as messages spell it: "--long", or else "-s".
func (o *Option[S]) Name() string {
	if o.Long == "" {
		return "-" + string(o.Short)
	}
	return "--" + o.Long
}

func (o *Option[S]) longNames() []string {
	if o.Long == "" {
		return o.Aliases
	}
	return append([]string{o.Long}, o.Aliases...)
}

// Table declares a command's options.
type Table[S any] struct {
	Command  string // The command's name.
	Operands string // What help shows after the options, such as "[SCRIPT [ARG...]]".
	Summary  string // What the command does, for the head of its help.
	Options  []Option[S]
	// StopAtOperand makes every word from the first operand on an operand.
	// Otherwise options may follow operands.
	StopAtOperand bool
}

// Use is one appearance of an option.
type Use[S any] struct {
	Option   *Option[S]
	Value    string
	Variable string // The environment variable that supplied it, if one did.
	Word     int    // Otherwise, the position of its word among the arguments.
}

// Apply stores the option in settings, or refuses it.
func (u Use[S]) Apply(settings *S) error {
	problem := Error{Option: u.Option.Name(), Value: u.Value, Variable: u.Variable, Word: u.Word}
	if u.Option.Refused != "" {
		problem.Kind, problem.Reason = Refused, u.Option.Refused
		return &problem
	}
	if err := u.Option.Set(settings, u.Value); err != nil {
		problem.Kind, problem.Err = BadValue, err
		return &problem
	}
	return nil
}

// Parse applies the options in args to settings, in order, and returns the operands.
func (t *Table[S]) Parse(settings *S, args []string) (operands []string, err error) {
	uses, operands, err := t.Scan(args)
	if err != nil {
		return nil, err
	}
	for _, use := range uses {
		if err := use.Apply(settings); err != nil {
			return nil, err
		}
	}
	return operands, nil
}

// ParseEnv applies the options that the process's environment supplies.
func (t *Table[S]) ParseEnv(settings *S) error {
	for use := range t.FromEnv(os.LookupEnv) {
		if err := use.Apply(settings); err != nil {
			return err
		}
	}
	return nil
}

// FromEnv yields the options whose variables are set, in the table's order.
// An option that takes no value is given by its variable whatever that holds,
// and Set receives the text.
func (t *Table[S]) FromEnv(lookup func(name string) (string, bool)) iter.Seq[Use[S]] {
	return func(yield func(Use[S]) bool) {
		for i := range t.Options {
			for _, name := range t.Options[i].Env {
				value, ok := lookup(name)
				if ok && !yield(Use[S]{Option: &t.Options[i], Value: value, Variable: name}) {
					return
				}
			}
		}
	}
}

// Scan splits args into options and operands, and stores nothing.
func (t *Table[S]) Scan(args []string) (uses []Use[S], operands []string, err error) {
	s := scanner[S]{table: t, rest: args}
	for len(s.rest) > 0 {
		var problem *Error
		s.at = len(args) - len(s.rest)
		word := s.next()
		switch {
		case word == "--":
			return s.uses, append(operands, s.rest...), nil
		case strings.HasPrefix(word, "--"):
			problem = s.long(word)
		case len(word) > 1 && word[0] == '-':
			problem = s.letters(word[1:])
		case t.StopAtOperand:
			return s.uses, append([]string{word}, s.rest...), nil
		default:
			operands = append(operands, word)
		}
		if problem != nil {
			problem.Word = s.at
			return nil, nil, problem
		}
	}
	return s.uses, operands, nil
}

type scanner[S any] struct {
	table *Table[S]
	rest  []string
	at    int // The position of the word being read.
	uses  []Use[S]
}

func (s *scanner[S]) next() string {
	word := s.rest[0]
	s.rest = s.rest[1:]
	return word
}

// long reads a word of the form --name or --name=value.
func (s *scanner[S]) long(word string) *Error {
	name, value, attached := strings.Cut(word[2:], "=")
	option, candidates := s.table.lookup(name)
	switch {
	case len(candidates) > 1:
		return &Error{Kind: Ambiguous, Option: word, Candidates: candidates}
	case option == nil:
		return &Error{Kind: Unknown, Option: word}
	case option.Arg == None && attached:
		return &Error{Kind: ExtraValue, Option: candidates[0]}
	case option.Arg == Required && !attached:
		if len(s.rest) == 0 {
			return &Error{Kind: MissingValue, Option: candidates[0]}
		}
		value = s.next()
	}
	s.uses = append(s.uses, Use[S]{Option: option, Value: value, Word: s.at})
	return nil
}

// lookup finds the option that name spells or abbreviates. It returns one full
// name for each option that name could mean.
func (t *Table[S]) lookup(name string) (found *Option[S], candidates []string) {
	if name == "" {
		return nil, nil
	}
	for i := range t.Options {
		option := &t.Options[i]
		names := option.longNames()
		if slices.Contains(names, name) {
			return option, []string{"--" + name}
		}
		if at := slices.IndexFunc(names, func(n string) bool { return strings.HasPrefix(n, name) }); at >= 0 {
			found, candidates = option, append(candidates, "--"+names[at])
		}
	}
	return found, candidates
}

// letters reads a bundle of short options. The first that takes a value ends it.
func (s *scanner[S]) letters(bundle string) *Error {
	for bundle != "" {
		letter, size := utf8.DecodeRuneInString(bundle)
		bundle = bundle[size:]
		at := slices.IndexFunc(s.table.Options, func(o Option[S]) bool { return o.Short == letter })
		if at < 0 || letter == 0 {
			return &Error{Kind: Unknown, Option: "-" + string(letter)}
		}
		use := Use[S]{Option: &s.table.Options[at], Word: s.at}
		if use.Option.Arg == Required && bundle == "" {
			if len(s.rest) == 0 {
				return &Error{Kind: MissingValue, Option: "-" + string(letter)}
			}
			use.Value = s.next()
		} else if use.Option.Arg != None {
			use.Value, bundle = bundle, ""
		}
		s.uses = append(s.uses, use)
	}
	return nil
}
