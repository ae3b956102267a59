package scontrol

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// maxLineBytes bounds one command on standard input.
const maxLineBytes = 1 << 20

// converse carries out the commands on standard input. It goes on after one
// that fails, and then fails itself. It prompts only at a terminal.
func (s *scontrol) converse(ctx context.Context) error {
	lines := bufio.NewScanner(s.env.Stdin)
	lines.Buffer(nil, maxLineBytes)
	prompt := s.atTerminal()
	var last string
	var outcome error
	for !s.done && ctx.Err() == nil {
		if prompt {
			s.env.Stdout.WriteString("scontrol: ")
		}
		if err := s.env.Stdout.Flush(); err != nil {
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
		words, err := splitLine(last)
		if len(words) > 0 {
			err = s.execute(ctx, words)
		}
		if err != nil {
			s.print(err)
			outcome = errReported()
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a command is longer than the limit of %d MiB", maxLineBytes>>20)
	}
	return errors.Join(lines.Err(), outcome)
}

func (s *scontrol) atTerminal() bool {
	file, ok := s.env.Stdin.(*os.File)
	if !ok {
		return false
	}
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil
}

// splitLine splits a command at white space. Quotes of either kind group, and are dropped.
func splitLine(line string) ([]string, error) {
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
