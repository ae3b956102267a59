package feature_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/internal/feature"
)

// TestMain fixes the seed, which -rapid.seed can still replace.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// matched lists which of four nodes satisfy an expression.
func matched(e feature.Expr) (nodes string) {
	for i, features := range []string{"intel ib rack1", "intel ssd rack1", "amd ib rack2", "amd ib ssd rack2"} {
		if e.Matches(strings.Fields(features)) {
			nodes += fmt.Sprint(i + 1)
		}
	}
	return nodes
}

func TestAlternatives(t *testing.T) {
	for text, want := range map[string]string{
		"":                         "1234",
		"ib":                       "134",
		"IB":                       "",
		"ib&":                      "134",
		"intel,ssd":                "2",
		"intel|amd&ssd":            "24",
		"ssd&intel|amd":            "234",
		"ssd&(intel|amd)":          "24",
		"[rack1]":                  "12",
		"[rack1|rack2]":            "12 or 34",
		"[rack1|rack2]&ssd":        "2 or 4",
		"ib&[(intel&rack1)|rack2]": "1 or 34",
		"ssd*2":                    "1234, 2 of 24",
		"[rack1*1&(ib&ssd)*2]":     "1234, 1 of 12, 2 of 4",
		"[rack1*1,rack2*1]&ssd":    "24, 1 of 12, 1 of 34",
	} {
		c, err := feature.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, a := range c.Alternatives() {
			one := matched(a.Every)
			for _, count := range a.Counts {
				one += fmt.Sprintf(", %d of %s", count.Nodes, matched(count.Expr))
			}
			got = append(got, one)
		}
		if strings.Join(got, " or ") != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for want, texts := range map[string][]string{
		"feature is missing":      {"&a", "a&&b", "()", "[]", "(a&)", "*2"},
		"& or | is missing":       {"a(b)", "a)", "[a|b]*2", "(a]"},
		"a ) is missing":          {"(a"},
		"a ] is missing":          {"[a|b"},
		"do not nest":             {"((a))", strings.Repeat("(", 4000)},
		"used once":               {"[a|b]&[c|d]", "([a|b])", "[[a]]"},
		"needs brackets":          {"a*1&b*1", "a*1&b", "(a&b)*1"},
		"needs a count":           {"[a&b]", "[a|b&c]"},
		"every feature needs one": {"[a*1&b]", "[a*1|b*1]"},
		"one side of a |":         {"[a*1&b*1]|c"},
		"after the parentheses":   {"(a*1&b)"},
		"not a count":             {"a*0", "a*x", "a*", "a*99999999999"},
		"space":                   {"a b"},
		"more than 256":           {strings.Repeat("a|", 257)},
		"longer than 4096":        {strings.Repeat("a", 4097)},
	} {
		for _, text := range texts {
			if _, err := feature.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("Parse(%.30q): %v; want %q", text, err, want)
			}
		}
	}
}

func TestOperatorsApplyLeftToRight(t *testing.T) {
	name := rapid.SampledFrom([]string{"a", "b", "c", "d"})
	rapid.Check(t, func(t *rapid.T) {
		has := rapid.SliceOf(name).Draw(t, "features")
		names := rapid.SliceOfN(name, 1, 8).Draw(t, "names")
		text, want := names[0], slices.Contains(has, names[0])
		for _, next := range names[1:] {
			if rapid.Bool().Draw(t, "or") {
				text, want = text+"|"+next, want || slices.Contains(has, next)
			} else {
				text, want = text+"&"+next, want && slices.Contains(has, next)
			}
		}
		slices.Sort(names)
		names = slices.Compact(names)
		for _, text := range []string{text, "(" + text + ")", "[(" + text + ")]"} {
			c, err := feature.Parse(text)
			if err != nil || c.Alternatives()[0].Every.Matches(has) != want || !slices.Equal(c.Names(), names) {
				t.Fatalf("%s: %+v, %v", text, c, err)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add("x&[a*2&(b|c)*4]")
	f.Add("[a|(b&c)]|d")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := feature.Parse(text)
		if err != nil {
			return
		}
		if len(c.Alternatives()) == 0 {
			t.Fatal("no alternative")
		}
		for _, a := range c.Alternatives() {
			if !a.Every.Matches(c.Names()) {
				t.Fatalf("a node with every feature of %q does not satisfy it", text)
			}
		}
	})
}
