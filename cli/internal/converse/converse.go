// Package converse is what the commands that take keywords share: abbreviations, and
// the interactive mode, which reads commands from standard input, a line each.
package converse

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sluice-hpc/sluice/cli/internal/command"
)

const maxLineBytes = 1 << 20

// Lines returns the reader of standard input, which a command that asks questions shares with Run.
func Lines(in io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxLineBytes)
	return lines
}

// ErrQuit is what a command returns to end the conversation.
var ErrQuit = errors.New("quit")

// Run carries out the commands in lines. It goes on after one that fails, and then
// fails itself. It prompts only at a terminal.
func Run(ctx context.Context, env *command.Env, lines *bufio.Scanner, execute func(words []string) error) error {
	var last string
	var outcome error
	for prompt := atTerminal(env.Stdin); ctx.Err() == nil; {
		if prompt {
			env.Stdout.WriteString(env.Name + ": ")
		}
		if err := env.Stdout.Flush(); err != nil {
			return err
		}
		if !lines.Scan() {
			break
		}
		line := strings.TrimSpace(lines.Text())
		if line == "" || line[0] == '#' {
			continue
		}
		if line != "!!" {
			last = line
		}
		words, err := split(last)
		if len(words) > 0 {
			err = execute(words)
		}
		if errors.Is(err, ErrQuit) {
			return outcome
		}
		if err != nil {
			report(env, err)
			outcome = &command.Exit{Status: 1}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a command is longer than the limit of %d MiB", maxLineBytes>>20)
	}
	return errors.Join(lines.Err(), outcome)
}

func report(env *command.Env, err error) {
	if exit, ok := errors.AsType[*command.Exit](err); !ok {
		env.Errorf("%s", command.Explain(err))
	} else if exit.Text != "" {
		fmt.Fprintln(env.Stderr, exit.Text)
	}
}

func atTerminal(in io.Reader) bool {
	file, ok := in.(*os.File)
	if !ok {
		return false
	}
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil
}

// split splits a command at white space. Quotes of either kind group, and are dropped.
func split(line string) ([]string, error) {
	var (
		words   []string
		current []byte
		begun   bool
		quote   byte
	)
	for _, c := range []byte(line + " ") {
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			current = append(current, c)
		case c == '"' || c == '\'':
			quote, begun = c, true
		case c != ' ' && c != '\t':
			current, begun = append(current, c), true
		case begun:
			words, current, begun = append(words, string(current)), current[:0], false
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("unmatched `%c` in: %s", quote, line)
	}
	return words, nil
}
