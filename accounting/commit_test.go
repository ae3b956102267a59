package accounting

import (
	"errors"
	"strings"
	"testing"

	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

func TestDeposedLeaderStoresNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		old, _ := d.lead()
		commit(t, old, pending(1))
		// The successor skips Acquire, so that the fence alone stands between them.
		successor := d.open(quiet)
		load(t, successor)

		blob := model.NewBlob([]byte("script"))
		late := model.Commit{Counters: model.Counters{NextJob: 99}, Changes: []model.Change{running(1), pending(2), blob}}
		for range 2 {
			if err := old.Commit(t.Context(), late); !errors.Is(err, model.ErrDeposed) {
				t.Fatalf("got %v, want ErrDeposed", err)
			}
		}
		equal(t, "state", load(t, successor), &model.State{Epoch: 3, Jobs: []*model.Job{pending(1)}})
		if _, err := old.Blob(t.Context(), blob.Digest); err == nil {
			t.Error("the blob was kept")
		}
	})
}

func TestRestoredDatabaseDeposesItsLeader(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		commit(t, s, pending(1))
		d.exec(`UPDATE leader SET seq = seq - 1`)
		if err := s.Commit(t.Context(), model.Commit{Changes: []model.Change{pending(2)}}); !errors.Is(err, model.ErrDeposed) {
			t.Fatalf("got %v, want ErrDeposed", err)
		}
		check(t, s.Acquire(t.Context()))
		equal(t, "jobs", load(t, s).Jobs, []*model.Job{pending(1)})
		commit(t, s, pending(2))
	})
}

func TestRepeatedCommitIsRecognised(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		c := model.Commit{Changes: []model.Change{pending(1)}}
		check(t, s.write(t.Context(), c, progress{earliest: never}, false)) // A try whose outcome Commit never learnt.
		check(t, s.Commit(t.Context(), c))
		commit(t, s, pending(2))
		equal(t, "commits", d.query(`SELECT seq FROM leader`), []string{"2"})
		equal(t, "jobs", load(t, s).Jobs, []*model.Job{pending(1), pending(2)})
	})
}

func TestRejectedChangeIsIdentified(t *testing.T) {
	onBoth(t, func(t *testing.T, d *database) {
		s, _ := d.lead()
		if d.postgres {
			d.exec(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not that name'; END $$`)
			d.exec(`CREATE TRIGGER refuse BEFORE INSERT ON jobs FOR EACH ROW WHEN (NEW.name = 'bad') EXECUTE FUNCTION refuse()`)
		} else {
			d.exec(`CREATE TRIGGER refuse BEFORE INSERT ON jobs WHEN NEW.name = 'bad' BEGIN SELECT RAISE(ABORT, 'not that name'); END`)
		}
		for _, size := range []int{1, 2, 6} {
			for culprit := range size {
				c := model.Commit{Counters: model.Counters{NextJob: 99}}
				for i := range size {
					job := pending(api.JobID(i + 1))
					if i == culprit {
						job.Spec.Name = "bad"
					}
					c.Changes = append(c.Changes, job)
				}
				err := s.Commit(t.Context(), c)
				rejected, ok := errors.AsType[*model.RejectedError](err)
				if !ok || rejected.Change != culprit || !strings.Contains(err.Error(), "not that name") {
					t.Fatalf("change %d of %d: got %#v: %v", culprit, size, rejected, err)
				}
			}
		}
		equal(t, "stored", d.query(`SELECT seq, next_job, (SELECT count(*) FROM jobs) FROM leader`), []string{"0|0|0"})
		commit(t, s, pending(7))
		equal(t, "jobs", load(t, s).Jobs, []*model.Job{pending(7)})
	})
}
