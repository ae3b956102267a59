package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxRowBytes is the longest that a row may be.
const MaxRowBytes = 1 << 20

// rows yields a file's rows as trimmed cells, passing over blank ones.
type rows struct {
	file  string
	line  int // Where the latest row starts.
	read  int // The lines so far.
	width int

	budget    *io.LimitedReader // Filled again for each row.
	text      *bufio.Reader
	delimiter string
	quoting   bool // Unset for sacct's output, in which a quote is text.
}

// open reads up to the header, whose commonest delimiter is the file's.
func open(file string, input io.Reader) (*rows, []string, error) {
	raw := bufio.NewReader(input)
	r := &rows{file: file, budget: &io.LimitedReader{R: raw}}
	if magic, _ := raw.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		var err error
		if r.budget.R, err = gzip.NewReader(raw); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	r.text = bufio.NewReader(r.budget)
	line, err := r.nextLine()
	for err == nil && (isComment(line) || strings.HasPrefix(line, "sep=")) { // The latter is Excel's.
		line, err = r.nextLine()
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil, nil, fmt.Errorf("%s is empty", file)
	case err != nil:
		return nil, nil, err
	case !utf8.ValidString(line) || strings.ContainsAny(line, "\x00\r"):
		return nil, nil, r.errorf("a trace is text in UTF-8 with lines that end in LF or CRLF, and this is not")
	}
	r.delimiter = slices.MaxFunc([]string{",", "|", "\t", ";"}, func(a, b string) int {
		return strings.Count(line, a) - strings.Count(line, b)
	})
	r.quoting = r.delimiter != "|" || strings.Contains(line, `"`)
	header, err := r.split(line)
	r.width = len(header)
	return r, header, err
}

func isComment(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") }

// next returns a row that is as wide as the header, or io.EOF. A comment of that
// width could be meant as a row, so it is returned too, as commented and without cells.
func (r *rows) next() (cells []string, commented bool, err error) {
	for {
		line, err := r.nextLine()
		if err != nil {
			return nil, false, err
		}
		if isComment(line) {
			if strings.Count(line, r.delimiter) >= r.width-1 {
				return nil, true, nil
			}
			continue
		}
		switch cells, err := r.split(line); {
		case err != nil:
			return nil, false, err
		case !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }):
		case len(cells) == r.width:
			return cells, false, nil
		case r.quoting:
			return nil, false, r.errorf("%d columns, where the header has %d", len(cells), r.width)
		default:
			return nil, false, r.errorf("%d columns, where the header has %d; sacct does not quote a | or a line break, "+
				"so leave out free text such as JobName and Constraints", len(cells), r.width)
		}
	}
}

// split returns the cells of the row that starts with a line.
func (r *rows) split(line string) (cells []string, err error) {
	if r.quoting && strings.Contains(line, `"`) {
		cells, err = r.splitQuoted(line)
	} else {
		cells = strings.Split(line, r.delimiter)
	}
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells, err
}

func (r *rows) splitQuoted(line string) ([]string, error) {
	lines := []string{line}
	for quotes := strings.Count(line, `"`); quotes%2 == 1; quotes += strings.Count(line, `"`) {
		var err error
		if line, err = r.readLine(); errors.Is(err, io.EOF) || r.budget.N == 0 {
			return nil, r.errorf("a quote is not closed")
		} else if err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	table := csv.NewReader(strings.NewReader(strings.TrimRight(strings.Join(lines, "\n"), " ")))
	table.Comma, table.TrimLeadingSpace = rune(r.delimiter[0]), r.delimiter != "\t"
	cells, err := table.Read()
	if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
		return nil, r.errorf("%w", malformed.Err)
	}
	return cells, err
}

// nextLine starts a row, at the next line that has text.
func (r *rows) nextLine() (string, error) {
	for {
		r.budget.N, r.line = MaxRowBytes, r.read+1
		line, err := r.readLine()
		// Files that have been joined may each have brought a byte order mark.
		if line = strings.TrimPrefix(line, "\uFEFF"); err != nil || strings.Trim(line, " \t,;|") != "" {
			return line, err
		}
	}
}

func (r *rows) readLine() (string, error) {
	r.read++
	switch line, err := r.text.ReadString('\n'); {
	case r.budget.N == 0: // This looks like the end of the file, and is not.
		return "", r.errorf("a row has at most %d MiB", MaxRowBytes>>20)
	case err != nil && !errors.Is(err, io.EOF):
		return "", r.errorf("%w", err)
	case line == "":
		return "", io.EOF
	default:
		return strings.TrimRight(line, "\r\n"), nil
	}
}

// errorf returns an error about the latest row.
func (r *rows) errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", r.file, r.line, fmt.Errorf(format, args...))
}
