package api_test

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// indexSets draws a set, by way of its text, with its members as a map.
func indexSets(t *rapid.T, name string) (api.IndexSet, map[int]bool) {
	members, text := map[int]bool{}, ""
	for range rapid.IntRange(0, 4).Draw(t, name) {
		first, length, step := rapid.IntRange(0, 40).Draw(t, "first"), rapid.IntRange(0, 12).Draw(t, "length"), rapid.IntRange(1, 4).Draw(t, "step")
		text += "," + api.JobID(first).String() + "-" + api.JobID(first+length).String() + ":" + api.JobID(step).String()
		for i := first; i <= first+length; i += step {
			members[i] = true
		}
	}
	set, err := api.ParseIndexSet(text[min(1, len(text)):])
	if err != nil {
		t.Fatal(err)
	}
	return set, members
}

func TestIndexSetAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, inA := indexSets(t, "a")
		b, inB := indexSets(t, "b")
		one := rapid.IntRange(0, 52).Draw(t, "one")
		check := func(what string, got api.IndexSet, has func(int) bool) {
			want := map[int]bool{}
			for i := range 60 {
				if has(i) != got.Has(i) {
					t.Fatalf("%s is %v, which is wrong about %d", what, got, i)
				} else if has(i) {
					want[i] = true
				}
			}
			members := slices.Sorted(maps.Keys(want))
			again, err := api.ParseIndexSet(got.String())
			if !slices.Equal(slices.Collect(got.All()), members) || got.Len() != len(members) || err != nil || !again.Equal(got) ||
				(len(members) > 0 && (got.Min() != members[0] || got.Max() != members[len(members)-1])) {
				t.Fatalf("%s is %v, and should be %v", what, got, members)
			}
		}
		check("a", a, func(i int) bool { return inA[i] })
		check("the union", a.Union(b), func(i int) bool { return inA[i] || inB[i] })
		check("the intersection", a.Intersect(b), func(i int) bool { return inA[i] && inB[i] })
		check("the difference", a.Subtract(b), func(i int) bool { return inA[i] && !inB[i] })
		check("a less one", a.Subtract(api.Indices(one)), func(i int) bool { return inA[i] && i != one })
	})
}

func TestMalformedReferencesAreRefused(t *testing.T) {
	for _, text := range []string{"", "0", "x", "-1", "7_", "7_[]", "7_[3-1]", "7_[1-5:0]", "7_3:2", "7_4000001", "7_[1,]", "7_[0-4000000,0-4000000,0-9]"} {
		if ref, err := api.ParseJobRef(text); err == nil {
			t.Errorf("%q was read as %v", text, ref)
		}
	}
}

func FuzzJobRef(f *testing.F) {
	for _, text := range []string{"7", "7_3", "7_*", "7_[1-9:2,4%3]"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if ref, err := api.ParseJobRef(text); err == nil {
			if again, err := api.ParseJobRef(ref.String()); err != nil || again.ID != ref.ID || !again.Tasks.Equal(ref.Tasks) {
				t.Fatalf("%q became %v and then %v (%v)", text, ref, again, err)
			}
		}
	})
}

func roundTrip[T comparable](t *rapid.T, value T) {
	var back T
	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, &back)
	}
	if err != nil || back != value {
		t.Fatalf("%v went as %s and came back as %v (%v)", value, encoded, back, err)
	}
}

func TestValuesSurviveJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		roundTrip(t, api.Bytes(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
		roundTrip(t, api.Bytes(rapid.String().Draw(t, "text")))
		roundTrip(t, api.Amount(rapid.Int64Range(-1<<40, 1<<40).Draw(t, "fraction")))
		roundTrip(t, api.Units(rapid.Int64Range(0, api.MaxAmount.Whole()).Draw(t, "whole")))
	})
}
