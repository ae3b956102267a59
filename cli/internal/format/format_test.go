package format

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// TestMain fixes the seed, which -rapid.seed can still replace.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func fields() Fields[string] {
	return Fields[string]{
		Text('j', "Name", "NAME", func(s string) string { return s }).Also("JobName"),
		Number('L', "Length", "LEN", utf8.RuneCountInString),
	}
}

func line(l *Layout[string], row string) string {
	var text strings.Builder
	out := bufio.NewWriter(&text)
	l.Row(out, row)
	out.Flush()
	return strings.TrimSuffix(text.String(), "\n")
}

func TestFormats(t *testing.T) {
	short, long := fields().Short, fields().Long
	for _, c := range []struct {
		read                  func(string) *Layout[string]
		format, want, invalid string
	}{
		{short, "[%4j][%.4j][%8j][%.8j][%j]", "[élép][élép][éléphé  ][  éléphé][éléphé]", ""},
		{short, " {\"n\": %L}\x1f\\t", " {\"n\": 6}\x1f\\t", ""},
		{short, "%0j|%.j|%%L%", "éléphé|éléphé|6", ""},
		{short, "%L %-5j %? 100%% x", "6 %-5j %? 100% x", "-? "},
		{short, "", "", ""},
		{long, "length,NAME:", "6                   éléphé", ""},
		{long, "jobname:3|,length:.3,length:\x1f,", "élé|  66\x1f", ""},
		{long, "nam:/,length:", "/6", "nam"},
	} {
		layout := c.read(c.format)
		if got, invalid := line(layout, "éléphé"), strings.Join(layout.Invalid, ""); got != c.want || invalid != c.invalid {
			t.Errorf("%q gives %q with %q invalid, want %q with %q", c.format, got, invalid, c.want, c.invalid)
		}
	}
}

func TestSort(t *testing.T) {
	for text, want := range map[string]string{
		"j": "a aaaaaaaaaa b bb", "-j": "bb b aaaaaaaaaa a", "L": "b a bb aaaaaaaaaa", "+L,j": "a b bb aaaaaaaaaa",
		"-Lj": "aaaaaaaaaa bb a b", "-cluster,j": "a aaaaaaaaaa b bb", "j,?": "Invalid sort specification: ?",
	} {
		rows := []string{"bb", "b", "aaaaaaaaaa", "a"}
		keys, err := fields().ParseSort(text)
		var orders []func(a, b string) int
		for _, key := range keys {
			orders = append(orders, fields().Order(key))
		}
		if Sort(rows, orders); err != nil {
			rows = []string{err.Error()}
		}
		if got := strings.Join(rows, " "); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestWidthsAgreeWithPrintf(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value, width := rapid.String().Draw(t, "value"), rapid.IntRange(1, 30).Draw(t, "width")
		want := fmt.Sprintf("%-*.*s|%*.*s", width, width, value, width, width, value)
		for _, l := range []*Layout[string]{
			fields().Short(fmt.Sprintf("%%%dj|%%.%dj", width, width)), fields().Long(fmt.Sprintf("name:%d|,name:.%d", width, width)),
		} {
			if got := line(l, value); got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

func FuzzFormats(f *testing.F) {
	f.Add("%.5j|%L,name:.3x")
	f.Fuzz(func(t *testing.T, text string) {
		if got := line(fields().Short(text), "x"); !strings.Contains(text, "%") && got != text {
			t.Errorf("the literal %q gives %q", text, got)
		}
		if l := fields().Long(text); len(l.Shown())+len(l.Invalid) > strings.Count(text, ",")+1 {
			t.Errorf("%q gives more fields than it names", text)
		}
		keys, _ := fields().ParseSort(text)
		if slices.ContainsFunc(keys, func(k Key) bool { return k.Letter != 'j' && k.Letter != 'L' }) {
			t.Errorf("%q gives the keys %v", text, keys)
		}
	})
}
