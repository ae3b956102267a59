package slurmtext

import (
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/pkg/api"
)

func TestFormats(t *testing.T) {
	now := time.Date(2026, 6, 25, 16, 32, 55, 0, time.UTC)
	relative := func(days int) string { return TimeFormat("relative").Format(now.AddDate(0, 0, days), now) }
	scattered := api.Indices(1, 3, 4, 7, 9, 20, 22, 23, 27, 30)
	task := 3
	for i, c := range [][2]string{
		{FormatSecondsShort(5), "0:05"},
		{FormatSecondsShort(3600), "1:00:00"},
		{FormatSecondsShort(2*86400 + 61), "2-00:01:01"},
		{FormatSeconds(-1), "INVALID"},
		{FormatCPUTime(0), "00:00:00"},
		{FormatCPUTime(62129 * time.Millisecond), "01:02.129"},
		{FormatCPUTime(time.Hour + time.Millisecond), "01:00:00"},
		{TimeFormat("").Format(now, now), "2026-06-25T16:32:55"},
		{TimeFormat("%s").Format(now, now), "1782405175"},
		{TimeFormat("%a %T").Format(now, now), "Thu 16:32:55"},
		{TimeFormat("%s").Format(time.Time{}, now), "Unknown"},
		{relative(0), "16:32:55"},
		{relative(-1), "Ystday 16:32"},
		{relative(1), "Tomorr 16:32"},
		{relative(6), "Wed 16:32"},
		{relative(7), "2 Jul 16:32"},
		{relative(365), "25 Jun 2027"},
		{Scale{}.Format(64000, Mega), "62.50G"},
		{Scale{}.Format(56496128, Plain), "55172K"},
		{Scale{Keep: true}.Format(2048, Mega), "2048M"},
		{Scale{Keep: true, To: Giga}.Format(1000, Mega), "0.98G"},
		{Scale{To: Kilo}.Format(2, Mega), "2048K"},
		{FormatTasks(scattered, 20), "1,3-4,7,9,20,22-..."},
		{FormatTasks(scattered, 0), "1,3-4,7,9,20,22-23,27,30"},
		{FormatCounts([]int{2, 2, 2, 1}), "2(x3),1"},
		{FormatCounts(nil), ""},
		{SLUID(&api.Job{ID: 33, Restarts: 2}), "s0000000011002"},
		{FormatDependency(api.Dependency{Conditions: []api.Condition{
			{Kind: api.AfterOK, Job: 7, WholeArray: true, Failed: true}, {Kind: api.After, Job: 8, Task: &task, Delay: 5},
		}}), "afterok:7_*(failed),after:8_3+5(unfulfilled)"},
	} {
		if c[0] != c[1] {
			t.Errorf("case %d gives %q, want %q", i, c[0], c[1])
		}
	}
}

func TestFormatTimeReadsTheEnvironment(t *testing.T) {
	t.Setenv("SLURM_TIME_FORMAT", "%s")
	if got := FormatTime(time.Unix(12345, 0)); got != "12345" {
		t.Errorf("got %q", got)
	}
}

func TestOutputPaths(t *testing.T) {
	job := &api.Job{ID: 72, Restarts: 1, Owner: api.Identity{User: "ann"}}
	job.Spec.Name, job.Spec.Batch.WorkDir = "50%j", "/w%j"
	if in, out, errs := OutputPaths(job, "n1"); in != "/dev/null" || out != "/w%j/slurm-72.out" || errs != out {
		t.Errorf("the defaults are %q, %q and %q", in, out, errs)
	}
	job.Array = &api.Array{Job: 70, Tasks: api.Indices(13)}
	for pattern, want := range map[api.Bytes]string{
		"": "/w%j/slurm-70_13.out", "none": "/dev/null", "../x": "/w%j/../x", "%x": "/w%j/50%j",
		"/%A_%a_%b/%j.%J": "/70_13_3/72.72", "/%N%n%t%s%u%r": "/n100batchann1", "/%4a%4N%4t": "/0013n10000",
		"/%20j": "/0000000072", "/%%j": "/%j", `/a\%j%A`: "/a%j%A", "/%z%3z": "/%z%3z", "/a%": "/a", "/a%3": "/a%3",
	} {
		job.Spec.Batch.Stdout = pattern
		if _, got, _ := OutputPaths(job, "n1.example.org"); got != want {
			t.Errorf("%q gives %q, want %q", pattern, got, want)
		}
	}
	job.Array.Folded, job.Spec.Batch.Stdout = true, "/%a%N"
	if _, got, _ := OutputPaths(job, ""); got != "/4294967294(null)" {
		t.Errorf("a folded record gives %q", got)
	}
}
