package trace

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// Jobs come back as they were written, whatever the order of the columns, the delimiter and the other text.
func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		jobs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Job {
			return Job{
				Arrives: time.Unix(rapid.Int64Range(0, 4e9).Draw(t, "submit"), 0),
				Run:     time.Duration(rapid.IntRange(0, 1e8).Draw(t, "run")) * time.Second,
				User:    rapid.StringMatching(`[a-zé]([a-z ,;|"#<]*[a-z])?`).Draw(t, "user"),
				GPUs:    rapid.Int64Range(0, maxAmount).Draw(t, "gpus"),
			}
		}), 1, 10).Draw(t, "jobs")
		var text strings.Builder
		w, order := csv.NewWriter(&text), rapid.Permutation([]int{0, 1, 2, 3, 4}).Draw(t, "order")
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t")).Draw(t, "delimiter"), rapid.Bool().Draw(t, "CRLF")
		var table [][]string
		add := func(cells ...string) {
			var row []string
			for _, i := range order {
				row = append(row, cells[i])
			}
			table = append(table, row)
		}
		add("Submit", "duration", "USER", "num_gpu", "note")
		for _, job := range jobs {
			note := rapid.StringMatching(`([a-z][a-z ,;|"#\n\t]*)?`).Draw(t, "note")
			add(job.Arrives.UTC().Format(time.RFC3339), fmt.Sprint(job.Run.Seconds()), job.User, fmt.Sprint(job.GPUs), note)
		}
		if err := w.WriteAll(table); err != nil {
			t.Fatal(err)
		}
		trace, err := Read("t", strings.NewReader(text.String()), nil)
		if err != nil {
			t.Fatal(err)
		}
		slices.SortStableFunc(jobs, func(a, b Job) int { return a.Arrives.Compare(b.Arrives) })
		if diff := cmp.Diff(jobs, trace.Jobs, anyLine); diff != "" {
			t.Fatalf("%q:\n%s", text.String(), diff)
		}
	})
}

// Whatever a cell holds, its row is refused by line, or counted, or gives a job within bounds.
func TestAnyCell(t *testing.T) {
	header := []string{"JobID", "Submit", "Eligible", "Start", "End", "Elapsed", "Timelimit", "State", "User", "NNodes", "NCPUS", "ReqMem", "AllocTRES"}
	sound := []string{"2", "10", "10", "20", "30", "10", "5", "COMPLETED", "ann", "2", "4", "1Gn", "cpu=4"}
	cell := rapid.OneOf(
		rapid.StringMatching(`(cpu=|mem=|gres/gpu=|-)?[0-9]{0,20}([-:.eE][0-9]{1,12}){0,3}[KGPnchB]{0,2}`),
		rapid.SampledFrom([]string{"NaN", "+Inf", "Unknown", "UNLIMITED", "PENDING", "0001-01-01", "9999-01-01", "1.batch", "=", "#"}),
		rapid.StringMatching(`[^|\n]{0,8}`),
	)
	rapid.Check(t, func(t *rapid.T) {
		row := slices.Clone(sound)
		for range 2 {
			row[rapid.IntRange(0, len(row)-1).Draw(t, "column")] = cell.Draw(t, "cell")
		}
		text := strings.Join(header, "|") + "\n1|" + strings.Join(sound[1:], "|") + "\n" + strings.Join(row, "|")
		trace, err := Read("t", strings.NewReader(text), nil)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "t:3: column ") {
				t.Fatal(err)
			}
			return
		}
		if len(trace.Jobs)+len(trace.LeftOut.List) != 2 {
			t.Fatalf("a row is lost: %+v", trace)
		}
		for _, job := range trace.Jobs {
			if job.Run < 0 || job.Run > maxRun || job.Arrives.Year() < 1969 || job.Arrives.Year() > lastYear || job.MemoryMiB > maxMiB ||
				min(job.Nodes, job.CPUs, job.GPUs, job.MemoryMiB, int64(job.Limit)) < 0 || max(job.Nodes, job.CPUs, job.GPUs) > maxAmount {
				t.Fatalf("out of bounds: %+v", job)
			}
		}
	})
}
