package accounting

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func filter(t *testing.T, f api.JobFilter) *model.Filter {
	t.Helper()
	prepared, err := model.NewFilter(f, "u2")
	check(t, err)
	return prepared
}

// history returns the names of the jobs on a query's only page, as u2 asks for it.
func history(t *testing.T, s *Store, f api.JobFilter, q Query) string {
	t.Helper()
	q.Filter = filter(t, f)
	page, err := s.History(t.Context(), q)
	check(t, err)
	equal(t, "cursor", page.Next, "")
	var names []string
	for _, job := range page.Jobs {
		name := job.Root().String()
		if job.Array != nil {
			name += "_" + job.Array.Tasks.String()
		}
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

func TestHistoryFilters(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		commit(t, s,
			ended(1, api.JobCompleted),
			with(ended(2, api.JobFailed), func(j *model.Job) {
				j.Owner = api.Identity{User: "u2", UID: 1002, Group: "g2", GID: 2002}
				j.Spec = &api.JobSpec{Name: awkward, Account: "ml", QOS: "high", WCKey: "key"}
				j.Partition, j.Replicas[0].Node = "gpu", "n3"
			}),
			task(pending(3), 3, 2, 3, 4), task(running(6), 3, 0), task(ended(5, api.JobCompleted), 3, 1),
			ended(4, api.JobRequeued), retried(pending(4)))

		type f = api.JobFilter
		for name, c := range map[string]struct {
			filter f
			want   string
		}{
			"none":            {f{}, "1 2 3_0 3_1 3_2-4 4"},
			"jobs":            {f{Jobs: []api.JobRef{{ID: 4}, {ID: 1}, {ID: 99}}}, "1 4"},
			"array":           {f{Jobs: []api.JobRef{{ID: 3}}}, "3_0 3_1 3_2-4"},
			"tasks":           {f{Jobs: []api.JobRef{{ID: 3, Tasks: api.Indices(1, 3)}}}, "3_1 3_3"},
			"task's own id":   {f{Jobs: []api.JobRef{{ID: 6}}}, "3_0"},
			"mine":            {f{Mine: true}, "2"},
			"user":            {f{Users: []string{"u2", "u9"}}, "2"},
			"uid":             {f{Users: []string{"u9", "1002"}}, "2"},
			"group":           {f{Groups: []string{"2002"}}, "2"},
			"account":         {f{Accounts: []string{"ML"}}, "2"},
			"qos":             {f{QOS: []string{"high"}}, "2"},
			"wckey":           {f{WCKeys: []api.Bytes{"key"}}, "2"},
			"name":            {f{Names: []api.Bytes{awkward}}, "2"},
			"name's likeness": {f{Names: []api.Bytes{api.Bytes(text(awkward))}}, ""},
			"partition":       {f{Partitions: []string{"gpu", "debug"}}, "2 3_2-4 4"},
			"nodes":           {f{Nodes: "n[2-3]"}, "2"},
			"final states":    {f{States: []api.JobState{api.JobFailed, api.JobRequeued}}, "2"},
			"live states":     {f{States: []api.JobState{api.JobRunning, api.JobFailed}}, "2 3_0"},
			"two at once":     {f{Users: []string{"u1"}, States: []api.JobState{api.JobFailed}}, ""},
			"SQL":             {f{Users: []string{"x' OR 'a' = 'a"}}, ""},
		} {
			equal(t, name, history(t, s, c.filter, Query{}), c.want)
		}
		equal(t, "all attempts", history(t, s, f{Jobs: []api.JobRef{{ID: 4}}}, Query{AllAttempts: true}), "4 4")

		var visited []*model.Job
		check(t, s.Each(t.Context(), []api.JobID{4, 3, 99}, func(j *model.Job) { visited = append(visited, j) }))
		equal(t, "Each", visited, []*model.Job{
			task(pending(3), 3, 2, 3, 4), retried(pending(4)), task(ended(5, api.JobCompleted), 3, 1), task(running(6), 3, 0),
		})
	})
}

func TestHistoryWindows(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		commit(t, s, pending(1), running(2), ended(3, api.JobCompleted),
			with(pending(4), func(j *model.Job) { j.Submitted, j.Eligible = at(40.5), at(40.5) }))
		for name, c := range map[string]struct {
			query Query
			state api.JobState
			want  string
		}{
			"before any":             {Query{To: at(9)}, "", ""},
			"up to submission":       {Query{To: at(10)}, "", "1 2 3"},
			"all of the last second": {Query{From: at(40), To: at(40)}, "", "1 2 4"},
			"from the end":           {Query{From: at(30), To: at(39)}, "", "1 2 3"},
			"after the end":          {Query{From: at(31)}, "", "1 2 4"},
			"were pending":           {Query{From: at(12), To: at(15)}, api.JobPending, "1 2 3"},
			"still pending":          {Query{From: at(21), To: at(25)}, api.JobPending, "1"},
			"not yet running":        {Query{From: at(12), To: at(19)}, api.JobRunning, ""},
			"were running":           {Query{From: at(21), To: at(25)}, api.JobRunning, "2 3"},
			"not yet completed":      {Query{From: at(21), To: at(29)}, api.JobCompleted, ""},
			"completed":              {Query{From: at(21), To: at(30)}, api.JobCompleted, "3"},
		} {
			var f api.JobFilter
			if c.state != "" {
				f.States = []api.JobState{c.state}
			}
			equal(t, name, history(t, s, f, c.query), c.want)
		}
	})
}

func TestHistoryPages(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		// The first page ends inside an array, between two attempts at one task, and ids fall as indices rise.
		var changes []model.Change
		var want, got []identity
		for index := range pageRows + 1 {
			id := api.JobID(2*pageRows - index)
			changes = append(changes, task(ended(id, api.JobRequeued), 1, index))
			if index == pageRows-1 {
				changes = append(changes, retried(task(running(id), 1, index)))
			}
		}
		for _, change := range changes {
			want = append(want, identify(change))
		}
		commit(t, s, changes...)

		q := Query{Filter: filter(t, api.JobFilter{}), AllAttempts: true}
		for _, last := range []bool{false, true} {
			page, err := s.History(t.Context(), q)
			check(t, err)
			equal(t, "is the last page", page.Next == "", last)
			for _, job := range page.Jobs {
				got = append(got, identify(job.Job))
			}
			q.Cursor = page.Next
		}
		if !slices.Equal(got, want) {
			t.Errorf("the pages' %d jobs are not the %d stored, in order", len(got), len(want))
		}

		// A page of which the filter leaves nothing still leads on.
		page, err := s.History(t.Context(), Query{Filter: filter(t, api.JobFilter{Nodes: "n9"})})
		if err != nil || len(page.Jobs) > 0 || page.Next == "" {
			t.Errorf("got %d jobs, cursor %q and %v", len(page.Jobs), page.Next, err)
		}

		q.Cursor = "1; DROP TABLE jobs"
		_, err = s.History(t.Context(), q)
		if e, ok := errors.AsType[*api.Error](err); !ok || e.Code != api.ErrInvalid {
			t.Errorf("a bad cursor gave %v", err)
		}
	})
}

func TestHistorySteps(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		begun, earlier, batch, other := step(1, 1, api.BatchStep), step(1, 0, api.BatchStep), step(1, 1, api.BatchStep), step(1, 1, 0)
		begun.State, begun.Ended, earlier.State, other.Name = api.JobRunning, time.Time{}, api.JobCancelled, awkward
		first, second := ended(1, api.JobRequeued), retried(ended(1, api.JobCompleted))
		commit(t, s, first, earlier, begun, pending(2))
		commit(t, s, second, other, batch)

		latest := []Attempt{{second, []api.Step{batch.Step, other.Step}}, {Job: pending(2)}}
		for name, c := range map[string]struct {
			query Query
			want  []Attempt
		}{
			"not asked for": {Query{}, []Attempt{{Job: second}, {Job: pending(2)}}},
			"latest":        {Query{Steps: true}, latest},
			"all attempts":  {Query{Steps: true, AllAttempts: true}, append([]Attempt{{first, []api.Step{earlier.Step}}}, latest...)},
		} {
			c.query.Filter = filter(t, api.JobFilter{})
			page, err := s.History(t.Context(), c.query)
			check(t, err)
			equal(t, name, page.Jobs, c.want)
		}
	})
}
