package slurmtext

import (
	"flag"
	"maps"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// TestMain fixes the seed, which -rapid.seed can still replace.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		minutes := api.Minutes(rapid.Int32Range(0, int32(api.Unlimited)).Draw(t, "minutes"))
		if got, err := ParseMinutes(FormatMinutes(minutes)); got != minutes {
			t.Fatalf("%d minutes read back as %d (%v)", minutes, got, err)
		}
		seconds := rapid.Int64Range(0, 1<<32).Draw(t, "seconds")
		if got, err := ParseSeconds(FormatSecondsShort(seconds)); got != seconds {
			t.Fatalf("%d seconds read back as %d (%v)", seconds, got, err)
		}
		moment := time.Unix(seconds, 0).UTC()
		if got, err := ParseTime(TimeFormat("").Format(moment, moment), time.Unix(0, 0).UTC()); !got.Equal(moment) {
			t.Fatalf("%v reads back as %v (%v)", moment, got, err)
		}
		mib := rapid.Int64Range(0, 1<<20).Draw(t, "size") << (10 * rapid.IntRange(0, 1).Draw(t, "unit"))
		if text := FormatMiB(mib); !strings.Contains(text, ".") {
			if got, err := ParseMiB(text); got != mib {
				t.Fatalf("%d MiB read back as %d (%v)", mib, got, err)
			}
		}
		tasks := api.Indices(rapid.SliceOfN(rapid.IntRange(0, 60), 1, 20).Draw(t, "tasks")...)
		if got, err := ParseArray(FormatTasks(tasks, 0)); err != nil || !got.Tasks.Equal(tasks) {
			t.Fatalf("%v reads back as %v (%v)", tasks, got, err)
		}
		names := rapid.SampledFrom([]api.ResourceName{"cpu", "node", "gres/gpu", "gres/gpu:a100", "license/x"})
		tres := api.TRES(rapid.MapOf(names, rapid.Map(rapid.Int64Range(-1, 1<<30), api.Units)).Draw(t, "tres"))
		if got, err := ParseTRES(FormatTRES(tres)); !maps.Equal(got, tres) {
			t.Fatalf("%v reads back as %v (%v)", tres, got, err)
		}
	})
}

func TestDependenciesAndGRESAreStable(t *testing.T) {
	condition := `(singleton|after:[1-9][0-9]{0,3}(\+[1-9])?|after(ok|any|corr|notok)(:[1-9](_[0-9])?){1,3})`
	rapid.Check(t, func(t *rapid.T) {
		if text := rapid.StringMatching(condition+`((,`+condition+`){0,3}|(\?`+condition+`){0,3})`).Draw(t, "dependency"); !dependencyIsStable(t, text) {
			t.Fatalf("%q is refused", text)
		}
		if text := rapid.StringMatching(`((gres/)?[a-c](:[a-c][0-9]?)?([:=][0-9]{1,3}k?)?,){1,4}`).Draw(t, "gres"); !gresIsStable(t, text) {
			t.Fatalf("%q is refused", text)
		}
	})
}

// dependencyIsStable checks that what a text gives is written as a text that gives the same, and reports whether it was accepted.
func dependencyIsStable(t rapid.TB, text string) bool {
	d, err := ParseDependency(text)
	if err != nil {
		return false
	}
	again, err := ParseDependency(strings.ReplaceAll(FormatDependency(d), "(unfulfilled)", ""))
	if !reflect.DeepEqual(again, d) {
		t.Fatalf("%q gives %v, which reads back as %v (%v)", text, d, again, err)
	}
	return true
}

func gresIsStable(t rapid.TB, text string) bool {
	requests, err := ParseGRES(text, api.PerNode)
	if err != nil {
		return false
	}
	written := FormatGRES(requests, api.PerNode)
	if again, err := ParseGRES(written, api.PerNode); err != nil || FormatGRES(again, api.PerNode) != written {
		t.Fatalf("%q gives %q, which reads back as %v (%v)", text, written, again, err)
	}
	return true
}
