package table

import (
	"bufio"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

func columns() []Column[string] {
	same := func(s string) string { return s }
	return []Column[string]{
		{Name: "NameRaw", Width: 4, Overflow: Spill, Value: same},
		{Name: "Name", Width: -6, Value: same},
		{Name: "Start", Title: "Began at", Aliases: []string{"Since"}, Shortest: 2, Width: 5, Overflow: Mask, Value: same},
	}
}

func render(t *testing.T, style Style, format string, rows ...string) (string, error) {
	t.Helper()
	selected, err := Select(columns(), format)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	out := bufio.NewWriter(&text)
	table := New(out, style, selected)
	for _, row := range rows {
		table.Row(row)
	}
	err = out.Flush()
	return text.String(), err
}

func TestLayouts(t *testing.T) {
	for _, c := range []struct {
		style        Style
		format, want string
	}{
		{Style{}, "name,nam,si", "Name   Name Began \n------ ---- ----- \nab       ab    ab \néléph+ éléphant ##### \n"},
		{Style{NoHeader: true}, "NAME%3, name%-9,", " ab ab        \nél+ éléphant  \n"},
		{Style{Layout: Parsable}, "name%2,start", "Name|Began at|\nab|ab|\néléphant|éléphant|\n"},
		{Style{Layout: Parsable2, NoHeader: true, Delimiter: "::"}, "name,name", "ab::ab\néléphant::éléphant\n"},
	} {
		if got, err := render(t, c.style, c.format, "ab", "éléphant"); got != c.want {
			t.Errorf("%q gives %q (%v), want %q", c.format, got, err, c.want)
		}
	}
}

func TestBadFormats(t *testing.T) {
	for format, unknown := range map[string]bool{"nope": true, "s": true, "%5": true, "name%x": false, "name%99999999": false} {
		_, err := Select(columns(), format)
		if _, isUnknown := errors.AsType[*UnknownFieldError](err); err == nil || isUnknown != unknown {
			t.Errorf("%q gives the error %v", format, err)
		}
	}
}

func FuzzSelect(f *testing.F) {
	f.Add("name%-3,start%7")
	f.Fuzz(func(t *testing.T, format string) {
		if text, err := render(t, Style{}, format, "éléphant"); err == nil && (!utf8.ValidString(text) || strings.Count(text, "\n") != 3) {
			t.Errorf("%q gives %q", format, text)
		}
	})
}
