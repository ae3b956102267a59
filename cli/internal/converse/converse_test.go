package converse

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestQuotedWordsSurvive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("a= \t#'\\é")))).Draw(t, "words")
		var line string
		for _, word := range words {
			line += rapid.SampledFrom([]string{" ", "\t "}).Draw(t, "gap") + `"` + word + `"`
		}
		if got, err := split(line); err != nil || !slices.Equal(got, words) {
			t.Fatalf("%q gave %q, %v", line, got, err)
		}
	})
}
