package target_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/cli/internal/target"
)

func TestSplitJobsUndoesJoin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := rapid.SliceOfN(rapid.StringMatching(`[1-9]{1,3}(_[0-9]|_\[[0-9](,[0-9]-[0-9]){0,2}\])?`), 1, 5).Draw(t, "ids")
		list := strings.Join(ids, ",") + rapid.SampledFrom([]string{"", ","}).Draw(t, "end")
		if got := target.SplitJobs(list); !slices.Equal(got, ids) {
			t.Fatalf("%q gave %q", list, got)
		}
	})
}

func FuzzSplitJobs(f *testing.F) {
	f.Add("")
	f.Add("7_[1,3],,8,")
	f.Fuzz(func(t *testing.T, list string) {
		words := target.SplitJobs(list)
		if joined := strings.Join(words, ","); len(words) == 0 || (joined != list && joined+"," != list) {
			t.Fatalf("%q gave %q", list, words)
		}
	})
}
