package hostlist_test

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// TestMain fixes the seed, which -rapid.seed can still replace.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"":                   "",
		"a[1,3-4],b,c7":      "a1 a3 a4 b c7",
		"a[08-11]":           "a08 a09 a10 a11",
		"n[01-3],n[1-02]":    "n01 n02 n03 n1 n2",
		"n[3,1,3]":           "n3 n1 n3",
		"a b,,c\r\nd":        "a b c d",
		"r[1-2]a":            "r1a r2a",
		"r[1-2]n[1-2]":       "r1n1 r1n2 r2n1 r2n2",
		"a[1-2]b[3-4]c[5-6]": "a1b3c5 a1b3c6 a2b3c5 a2b3c6 a1b4c5 a1b4c6 a2b4c5 a2b4c6",
	} {
		if got, err := hostlist.Expand(list); err != nil || strings.Join(got, " ") != want || want == "" && got != nil {
			t.Errorf("Expand(%q) = %q, %v; want %q", list, got, err, want)
		}
	}
	if names, err := hostlist.Expand("n[1-100000]"); len(names) != hostlist.MaxHosts {
		t.Errorf("got %d names and %v at the limit", len(names), err)
	}
}

func TestExpandRefuses(t *testing.T) {
	for list, want := range map[string]string{
		"n[3-1]":                       "rising range",
		"n[]":                          "rising range",
		"n[1,,2]":                      "rising range",
		"n[a-c]":                       "rising range",
		"n[[1-2]]":                     "rising range",
		"n[1-99999999999999999999]":    "rising range",
		"n[1-3":                        "has no ]",
		"n1-3]":                        "has no [",
		"n[0-100000]":                  "more than 100000",
		"n[1-100000],m":                "more than 100000",
		"n[1-999]m[1-999]k[1-999]":     "more than 100000",
		"n[0-999999999999999999]":      "more than 100000",
		strings.Repeat("n", 256):       "longer than 255",
		strings.Repeat("[0001]", 1000): "longer than 255",
	} {
		if _, err := hostlist.Expand(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Expand(%.40q): %v; want %q", list, err, want)
		}
	}
}

func TestCompress(t *testing.T) {
	for names, want := range map[string]string{
		"":               "",
		"n1":             "n1",
		"n3 n1 n2":       "n[3,1-2]",
		"n1 n1 n2":       "n[1,1-2]",
		"a01 a02 a04 b1": "a[01-02,04],b1",
		"n9 n10 n11":     "n[9-11]",
		"n099 n100":      "n[099-100]",
		"n9 n010":        "n[9,010]",
		"n08 n9":         "n[08,9]",
		"n n1 n2":        "n,n[1-2]",
		"n1a n2a":        "n1a,n2a",
		"r1n1 r1n2 r2n1": "r1n[1-2],r2n1",
	} {
		if got := hostlist.Compress(strings.Fields(names)); got != want {
			t.Errorf("Compress(%s) = %q, want %q", names, got, want)
		}
	}
}

func TestCompare(t *testing.T) {
	ordered := strings.Fields("N3 n n1 n2 n01 n10 n-1 r2n1 r2n2 r2n10 r10n1")
	for i, a := range ordered {
		for j, b := range ordered {
			if got := hostlist.Compare(a, b); got < 0 != (i < j) || got == 0 != (i == j) {
				t.Errorf("Compare(%s, %s) = %d", a, b, got)
			}
		}
	}
}

func TestCompressedListsExpandToTheirNames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOf(rapid.StringMatching(`(n|r1n|x-)[0129]{0,3}`)).Draw(t, "names")
		if rapid.Bool().Draw(t, "sorted") {
			slices.SortFunc(names, hostlist.Compare)
		}
		if got, err := hostlist.Expand(hostlist.Compress(names)); err != nil || !slices.Equal(got, names) {
			t.Fatalf("%s expands to %q, %v", hostlist.Compress(names), got, err)
		}
	})
}

func FuzzExpand(f *testing.F) {
	f.Add("a[1,03-04]b[9-10]c, d")
	f.Fuzz(func(t *testing.T, list string) {
		names, err := hostlist.Expand(list)
		if err != nil {
			return
		}
		if again, err := hostlist.Expand(hostlist.Compress(names)); err != nil || !slices.Equal(again, names) {
			t.Fatalf("%q does not survive compression: %v", list, err)
		}
	})
}
