package accounting

import (
	"errors"
	"testing"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// awkward is what no text column can hold, and what SQL or an array literal would misread.
const awkward = "a\x00b\xff\xfe'\"\\{,}; --"

func TestJobsLoadAsCommitted(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, first := d.lead()
		equal(t, "a new database", first, &model.State{Epoch: 1})
		jobs := []*model.Job{
			with(pending(1), func(j *model.Job) {
				j.Spec.Name, j.Owner.User, j.Owner.Group, j.Key = awkward, awkward, awkward, awkward
				j.Spec.TimeLimit, j.Spec.Requeue, j.Hold = api.Unlimited, new(false), model.HeldByAdmin
				j.Submitted, j.Script = at(10).Add(1), model.NewBlob([]byte("script")).Digest
			}),
			task(pending(2), 2, 3, 5, 7, 1000),
			task(running(3), 2, 1),
			retried(running(4)),
			with(ended(5, api.JobCancelled), func(j *model.Job) {
				j.Exit, j.Ending.Stop = api.ExitStatus{Signal: 15}, &api.Stop{Cause: api.StopCancelled, By: &j.Owner, Detail: awkward}
			}),
			with(pending(1<<44+1), func(j *model.Job) { j.Requested[api.ResourceGPU] = api.One / 7 }),
		}
		c := model.Commit{
			Counters: model.Counters{NextJob: 1<<44 + 2, NextRun: 9},
			Changes:  []model.Change{ended(4, api.JobRequeued)},
		}
		for i := range jobs {
			c.Changes = append(c.Changes, jobs[len(jobs)-1-i])
		}
		check(t, s.Commit(t.Context(), c))

		_, state := d.restart(s)
		equal(t, "state", state, &model.State{Epoch: 2, Counters: c.Counters, Jobs: jobs})
		equal(t, "columns", d.query(`SELECT job_id, attempt, array_tasks, partition_name, state, stop_cause, exit_signal,
			time_limit_minutes, nodes FROM jobs WHERE job_id <= 5 ORDER BY job_id, attempt`), []string{
			"1|0|NULL|batch,debug|PENDING|NULL|0|NULL|",
			"2|0|" + jobs[1].Array.Tasks.String() + "|batch,debug|PENDING|NULL|0|60|",
			"3|0|1|batch|RUNNING|NULL|0|60|n1",
			"4|0|NULL|batch|REQUEUED|NULL|0|60|n1",
			"4|1|NULL|batch|RUNNING|NULL|0|60|n1",
			"5|0|NULL|batch|CANCELLED|cancelled|15|60|n1",
		})
		equal(t, "name", d.query(`SELECT name FROM jobs WHERE job_id = 1`), []string{"a\uFFFDb\uFFFD'\"\\{,}; --"})
	})
}

func TestLoadLeavesOutJobsThatEndedEarlier(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		late := with(ended(2, api.JobFailed), func(j *model.Job) { j.Ended = at(30.5) })
		commit(t, s, ended(1, api.JobCompleted), late, running(3))
		state, err := s.Load(t.Context(), at(30.25))
		check(t, err)
		equal(t, "jobs", state.Jobs, []*model.Job{late, running(3)})
	})
}

func TestLastChangeWins(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		node := func(name string, drain bool) *model.Node { return &model.Node{Name: name, Drain: drain} }
		remove := func(name string) model.Deletion { return model.Deletion(node(name, false).Key()) }
		commit(t, s, pending(1), node("n1", false), node("n2", false), node("n3", false), &model.User{Name: "n1"})
		commit(t, s,
			running(1), ended(1, api.JobCompleted),
			remove("n1"),
			remove("n2"), node("n2", true),
			node("n3", true), remove("n3"),
			remove("never"))
		state := load(t, s)
		equal(t, "jobs", state.Jobs, []*model.Job{ended(1, api.JobCompleted)})
		equal(t, "records", state.Records, []model.Record{node("n2", true), &model.User{Name: "n1"}})
	})
}

func TestEveryKindOfRecordLoads(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		records := []model.Record{
			&model.Account{Name: "physics", Parent: "root", Description: awkward},
			&model.Association{AssociationKey: api.AssociationKey{Account: "physics", User: "u1"}, Shares: api.ParentShares},
			&model.Member{Member: api.Member{Name: "n1", Role: api.RoleWorker}, Secret: model.Digest{1, 0, 255}, Expires: at(5)},
			&model.Node{Name: "n1", Down: true, Comment: awkward, Features: &[]string{}, Weight: new(uint32)},
			&model.PartitionEdit{Name: "batch"},
			&model.QOS{Name: "high"},
			&model.Revocation{User: "u1", Generation: 3},
			&model.Rewind{Node: "n1", Mark: model.Mark{Epoch: 4, Job: 5, Run: 6}},
			&model.User{Name: "u1", DefaultAccount: "physics"},
		}
		for _, record := range records {
			commit(t, s, record)
		}
		_, state := d.restart(s)
		equal(t, "records", state.Records, records)
	})
}

func TestBlobs(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		blobs := []*model.Blob{model.NewBlob(nil), model.NewBlob([]byte{}), model.NewBlob([]byte(awkward)), model.NewBlob(make([]byte, 4<<20))}
		for _, blob := range blobs {
			commit(t, s, blob)
			commit(t, s, blob, blob)
		}
		s, _ = d.restart(s)
		for i, blob := range blobs {
			data, err := s.Blob(t.Context(), blob.Digest)
			if err != nil || string(data) != string(blob.Data) {
				t.Errorf("blob %d: got %d bytes and %v, want the %d stored", i, len(data), err, len(blob.Data))
			}
		}
		_, err := s.Blob(t.Context(), model.Digest{1})
		if e, ok := errors.AsType[*api.Error](err); !ok || e.Code != api.ErrNotFound {
			t.Errorf("a missing blob gave %v", err)
		}
	})
}

func TestFirstSecretIsKept(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		for _, fresh := range []string{awkward, "second"} {
			value, err := s.Secret(t.Context(), "key", []byte(fresh))
			check(t, err)
			equal(t, "secret", string(value), awkward)
			s, _ = d.restart(s)
		}
	})
}

func TestEpochPassesItsFloor(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		check(t, s.Commit(t.Context(), model.Commit{Counters: model.Counters{EpochFloor: 40}}))
		equal(t, "next epoch", load(t, s).Epoch, 41)
		equal(t, "the one after", load(t, s).Epoch, 42)
	})
}

func TestUnreadableRecordsAreSetAside(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		commit(t, s, pending(1), pending(2), pending(3), &model.Node{Name: "n1"}, &model.Node{Name: "n2"})
		junk := []byte("junk")
		d.exec(`UPDATE jobs SET record = $1 WHERE job_id = 2`, junk)
		d.exec(`UPDATE jobs SET record = (SELECT record FROM jobs WHERE job_id = 1) WHERE job_id = 3`)
		d.exec(`UPDATE records SET record = $1 WHERE name = 'n1'`, junk)
		d.exec(`INSERT INTO records VALUES ('comet', 'c1', $1)`, junk)
		equal(t, "history", history(t, s, api.JobFilter{}, Query{}), "1")

		for range 2 {
			state := load(t, s)
			equal(t, "jobs", state.Jobs, []*model.Job{pending(1)})
			equal(t, "records", state.Records, []model.Record{&model.Node{Name: "n2"}})
			equal(t, "set aside", d.query(`SELECT kind, name FROM set_aside WHERE reason <> '' ORDER BY kind, name`),
				[]string{"comet|c1", "job|2", "job|3", "node|n1"})
		}
		equal(t, "kept whole", d.query(`SELECT count(*) FROM set_aside WHERE record = $1`, junk), []string{"3"})
		commit(t, s, running(1))
	})
}

func TestSetAsideTakesEveryAttempt(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		commit(t, s, ended(1, api.JobRequeued), retried(pending(1)), pending(2))
		check(t, s.SetAside(t.Context(), 1, errors.New("bad\x00")))
		equal(t, "jobs", load(t, s).Jobs, []*model.Job{pending(2)})
		equal(t, "set aside", d.query(`SELECT kind, name, reason FROM set_aside`), []string{"job|1|bad\uFFFD", "job|1|bad\uFFFD"})
	})
}
