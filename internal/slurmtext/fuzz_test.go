package slurmtext

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// fuzz checks that whatever a parser accepts is sound.
func fuzz[T any](f *testing.F, seed string, parse func(string) (T, error), sound func(T) bool) {
	f.Add(seed)
	f.Fuzz(func(t *testing.T, text string) {
		if value, err := parse(text); err == nil && !sound(value) {
			t.Errorf("%q gives %v", text, value)
		}
	})
}

func FuzzParseMinutes(f *testing.F) {
	fuzz(f, "1-2:3:4", ParseMinutes, func(m api.Minutes) bool { return m >= 0 })
}

func FuzzParseTime(f *testing.F) {
	parse := func(text string) (time.Time, error) { return ParseTime(text, time.Unix(1e9, 0).UTC()) }
	fuzz(f, "01/02/30-03:04pm", parse, func(t time.Time) bool {
		_, err := t.MarshalJSON()
		return err == nil
	})
}

func FuzzParseMiB(f *testing.F) {
	fuzz(f, "4GB", ParseMiB, func(mib int64) bool { return mib >= 0 && api.Units(mib) <= api.MaxAmount })
}

func FuzzParseSignal(f *testing.F) {
	fuzz(f, "SIGUSR1", ParseSignal, func(s api.Signal) bool { return s > 0 && s <= lastSignal })
}

func FuzzParseState(f *testing.F) {
	fuzz(f, "pd", ParseState, func(state api.JobState) bool { return slices.Contains(States(), state) })
}

func FuzzParseArray(f *testing.F) {
	fuzz(f, "1-9:2,20%3", ParseArray, func(a *api.ArrayRequest) bool {
		return !a.Tasks.IsZero() && a.Tasks.Max() <= api.MaxIndex && a.Step > 0 && a.Limit >= 0
	})
}

func FuzzParseTRES(f *testing.F) {
	fuzz(f, "cpu=8,mem=4G", ParseTRES, func(tres api.TRES) bool {
		for name, amount := range tres {
			if name == "" || amount < -api.One || amount > api.MaxAmount {
				return false
			}
		}
		return true
	})
}

func FuzzParseDependency(f *testing.F) {
	f.Add("after:7+5:8_2,singleton")
	f.Fuzz(func(t *testing.T, text string) { dependencyIsStable(t, text) })
}

func FuzzParseGRES(f *testing.F) {
	f.Add("gres/gpu:a100:2,nic")
	f.Fuzz(func(t *testing.T, text string) { gresIsStable(t, text) })
}

func FuzzOutputPaths(f *testing.F) {
	f.Add("%4j/%x%%")
	f.Fuzz(func(t *testing.T, pattern string) {
		job := &api.Job{ID: 7, Spec: api.JobSpec{Batch: api.Batch{WorkDir: "/w", Stdout: api.Bytes(pattern)}}}
		if _, path, _ := OutputPaths(job, "n1"); !strings.HasPrefix(path, "/") {
			t.Errorf("%q gives the relative name %q", pattern, path)
		}
	})
}

func FuzzParseLicenses(f *testing.F) {
	fuzz(f, "a,b@db:2;a=3,c:0", ParseLicenses, func(licenses api.Licenses) bool {
		for _, l := range licenses {
			if l.Count <= 0 || licenses.Count(l.Name) != l.Count {
				return false
			}
		}
		return true
	})
}
