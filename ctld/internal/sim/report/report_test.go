package report

import (
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"errors"
	"html"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sluice-hpc/sluice/ctld/internal/sim/replay"
	"github.com/sluice-hpc/sluice/ctld/internal/sim/trace"
	"github.com/sluice-hpc/sluice/pkg/api"
)

const s = time.Second

// example has 4 GPUs and jobs that arrive in the first 100 s. One of a's is requeued after
// 50 s on 2 GPUs, for one of the other account's, and one job is refused.
func example(other string) (*trace.Trace, *replay.Outcome) {
	t := &trace.Trace{Name: "jobs.csv"}
	for _, second := range []int64{0, 50, 100, 100} {
		t.Jobs = append(t.Jobs, trace.Job{Arrives: time.Unix(second, 0)})
	}
	t.LeftOut.Add(9, "has no run time")
	gpus := func(n float64) replay.Load { return replay.Load{Nodes: 1, CPUs: 1, GPUs: n} }
	o := &replay.Outcome{
		Capacity: replay.Load{Nodes: 1, CPUs: 10, GPUs: 4},
		Jobs: []replay.Job{
			{Account: "a", Fate: replay.Completed, Waited: 50 * s, Ran: 100 * s, Ended: 200 * s, Reclaimed: 1},
			{Account: other, Fate: replay.TimedOut, Ran: 50 * s, Arrived: 50 * s, Ended: 100 * s},
			{Account: "a", Fate: replay.Completed, Waited: 28 * s, Ran: 2 * s, Arrived: 100 * s, Ended: 130 * s},
			{},
		},
		Runs: []replay.Span{
			{Job: 0, To: 50 * s, Load: gpus(2), Lost: true},
			{Job: 1, From: 50 * s, To: 100 * s, Load: gpus(4)},
			{Job: 0, From: 100 * s, To: 200 * s, Load: gpus(2)},
			{Job: 2, From: 128 * s, To: 130 * s, Load: gpus(0)},
		},
		Waits:    []replay.Span{{Job: 0, From: 50 * s, To: 100 * s}, {Job: 2, From: 100 * s, To: 128 * s}},
		Invented: []string{"The user of " + other + "."},
	}
	o.Skipped.Add(5, "was refused: "+other)
	for i, name := range []string{api.RootAccount, "a", other, "idle"} {
		account, shares := api.Account{Name: name}, []api.Shares{1, 3, 1, 9}[i]
		o.Accounts.Associations = append(o.Accounts.Associations, api.Association{AssociationKey: api.AssociationKey{Account: name}, Shares: shares})
		if name != api.RootAccount {
			account.Parent = api.RootAccount
			o.Accounts.Associations = append(o.Accounts.Associations, api.Association{AssociationKey: api.AssociationKey{Account: name, User: "u"}, Shares: 1})
		}
		o.Accounts.Accounts = append(o.Accounts.Accounts, account)
	}
	return t, o
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Scenario{})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var text strings.Builder
	if err := write(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestFigures(t *testing.T) {
	jobs, o := example("b")
	var r Report
	if err := json.Unmarshal([]byte(written(t, New(jobs, []Result{{Name: "x", Outcome: o}}).WriteJSON)), &r); err != nil {
		t.Fatal(err)
	}
	expect(t, r.Resource, api.ResourceGPU)
	expect(t, r.Scenarios, []Scenario{{
		Name: "x", Cluster: Cluster{Nodes: 1, CPUs: 10, GPUs: 4}, Jobs: Fates{Completed: 2, TimedOut: 1, Skipped: 1}, Makespan: 200,
		Utilisation: map[api.ResourceName]Utilisation{api.ResourceGPU: {0.75, 0.625}, api.ResourceCPU: {0.1, 0.101}},
		Wait:        Spread[Seconds]{Mean: 26, Median: 28, P95: 50, Max: 50},
		Slowdown:    Spread[float64]{Mean: 2, Median: 2, P95: 3, Max: 3},
		Preemptions: Preemptions{Reclaimed: 1, Lost: 0.2},
		Accounts: []Account{
			{Name: "b", Jobs: 1, Entitled: 0.25, Used: 2.0 / 3},
			{Name: "a", Jobs: 2, Entitled: 0.75, Used: 1.0 / 3, Wait: Spread[Seconds]{39, 28, 50, 50}, Preemptions: 1},
		},
		Timeline: Timeline{
			Step:        1,
			Utilisation: slices.Concat(slices.Repeat([]Fraction{0.5}, 50), slices.Repeat([]Fraction{1}, 50), slices.Repeat([]Fraction{0.5}, 100)),
			Waiting:     slices.Concat(make([]float64, 50), slices.Repeat([]float64{1}, 78), make([]float64, 72)),
		},
		Invented: o.Invented, Skipped: o.Skipped.List, Notes: []string{},
	}})
}

func TestSideBySide(t *testing.T) {
	jobs, first := example("b")
	_, second := example("c")
	second.Capacity.GPUs, second.Invented = 8, first.Invented
	text := written(t, New(jobs, []Result{{Name: "small", Outcome: first}, {Name: "large", Outcome: second}}).WriteText)
	text = regexp.MustCompile(" +").ReplaceAllString(text, " ")
	for _, line := range []string{
		" small large",
		"GPU utilisation while jobs arrive 75.0% 37.5%",
		"b 1 / - 25.0% / - 66.7% / - 0 s / - 0 s / - 0 / -",
		"- 1 row, on line 9: it has no run time.",
		"- large: 1 job, on line 5: it was refused: c.",
		"- The user of b.",
	} {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("no line %q in:\n%s", line, text)
		}
	}
}

func TestRareReasonsAreSummed(t *testing.T) {
	var skips trace.Skips
	for line := range 20 {
		skips.Add(line+1, strings.Repeat("x", min(line, reasonsShown+2)))
	}
	items := describe(skips.List, "job")
	expect(t, []string{items[0], items[len(items)-1]}, []string{
		"8 jobs, on lines 13, 14, 15, 16, 17, ...: each xxxxxxxxxxxx.", "3 jobs for other reasons, which the JSON has.",
	})
}

// plotTexts returns the text in a page's plots, which must be sound XML with no script.
func plotTexts(t *testing.T, page string) (texts []string) {
	t.Helper()
	for _, source := range regexp.MustCompile(`src="([^"]*)"`).FindAllStringSubmatch(page, -1) {
		svg, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(html.UnescapeString(source[1]), "data:image/svg+xml;base64,"))
		if err != nil {
			t.Fatalf("%.40s is no inline picture: %v", source[1], err)
		}
		for decoder := xml.NewDecoder(strings.NewReader(string(svg))); ; {
			token, err := decoder.Token()
			if errors.Is(err, io.EOF) {
				break
			} else if start, _ := token.(xml.StartElement); err != nil || start.Name.Local == "script" {
				t.Fatalf("a plot has %v: %v", token, err)
			} else if text, ok := token.(xml.CharData); ok {
				texts = append(texts, string(text))
			}
		}
	}
	return texts
}

func TestNamesStayText(t *testing.T) {
	const account, scenario = "<script>a&b</script>", "<script>c</script>"
	jobs, o := example(account)
	jobs.Name, jobs.Columns = "</title>"+account, []trace.Column{{Field: "user", Name: account}}
	page := written(t, New(jobs, []Result{{Name: scenario, Outcome: o}, {Name: "other", Outcome: o}}).WriteHTML)
	if strings.Contains(page, "<script") || !strings.Contains(page, `<th scope="row">`+html.EscapeString(account)) {
		t.Errorf("the names are not text in:\n%.6000s", page)
	}
	if texts := plotTexts(t, page); !slices.Contains(texts, account) || !slices.Contains(texts, scenario) {
		t.Errorf("the plots lack the names: %q", texts)
	}
}

func TestNothingRan(t *testing.T) {
	r := New(&trace.Trace{Jobs: make([]trace.Job, 1)}, []Result{{Name: "x", Outcome: &replay.Outcome{Jobs: make([]replay.Job, 1)}}})
	expect(t, r.Scenarios[0].Jobs, Fates{Skipped: 1})
	all := written(t, r.WriteText) + written(t, r.WriteJSON) + strings.Join(plotTexts(t, written(t, r.WriteHTML)), " ")
	if bad := regexp.MustCompile(`NaN|Inf`).FindString(all); bad != "" {
		t.Errorf("%s in:\n%s", bad, all)
	}
}
