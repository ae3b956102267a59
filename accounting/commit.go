package accounting

import (
	"context"
	"errors"
	"fmt"
	"sort"

	"github.com/sluice-hpc/sluice/internal/model"
)

var errFenced = errors.New("the fence row did not match")

// Commit stores a batch durably, all or none. After model.ErrDeposed or a
// *model.RejectedError nothing was stored. After any other error the outcome is
// unknown, and the caller must call again with the same batch, which is safe.
func (s *Store) Commit(ctx context.Context, c model.Commit) error {
	progress := s.runs.follow(jobsOf(c.Changes))
	err := s.write(ctx, c, progress, false)
	if errors.Is(err, errFenced) {
		err = s.confirm(ctx)
	}
	if s.rejected(err) {
		return s.blame(ctx, c, err)
	}
	if err != nil {
		return err
	}
	s.seq++
	s.runs.update(progress)
	s.blobs.addAll(c.Changes)
	return nil
}

func (s *Store) write(ctx context.Context, c model.Commit, p progress, trial bool) error {
	sets, err := s.rowSets(c.Changes)
	if err != nil {
		return err
	}
	if len(p.suspensions) > 0 {
		sets = append(sets, s.suspensionRows(p.suspensions))
	}
	fence := statement{
		`UPDATE leader SET seq = seq + 1, next_job = $1, next_run = $2, epoch_floor = $3,
			usage_changed = CASE WHEN usage_changed < $4 THEN usage_changed ELSE $4 END WHERE epoch = $5 AND seq = $6`,
		[]any{int64(c.Counters.NextJob), int64(c.Counters.NextRun), int64(c.Counters.EpochFloor), p.earliest, int64(s.epoch), s.seq},
	}
	return s.engine.write(ctx, fence, sets, trial)
}

// confirm tells a batch that an earlier try did commit from one that was fenced off.
func (s *Store) confirm(ctx context.Context) error {
	var epoch model.Epoch
	var seq int64
	switch err := s.db.QueryRowContext(ctx, `SELECT epoch, seq FROM leader`).Scan(&epoch, &seq); {
	case err != nil:
		return err
	case epoch == s.epoch && seq == s.seq+1:
		return nil
	case epoch == s.epoch && seq == s.seq:
		return errors.New("an earlier connection of this controller still holds the lead")
	default:
		return fmt.Errorf("%w: it is at epoch %d, commit %d, and the database at epoch %d, commit %d", model.ErrDeposed, s.epoch, s.seq, epoch, seq)
	}
}

func (s *Store) rejected(err error) bool {
	return err != nil && (errors.Is(err, errEncoding) || s.engine.rejected(err))
}

// blame finds the first change that the database will not take, by trial and halving.
func (s *Store) blame(ctx context.Context, c model.Commit, cause error) error {
	var trouble error
	first := sort.Search(len(c.Changes)-1, func(i int) bool {
		part := c.Changes[:i+1]
		err := s.write(ctx, model.Commit{Counters: c.Counters, Changes: part}, s.runs.follow(jobsOf(part)), true)
		if !s.rejected(err) {
			trouble = errors.Join(trouble, err)
			return false
		}
		cause = err
		return true
	})
	if trouble != nil {
		return trouble
	}
	return &model.RejectedError{Change: first, Cause: cause}
}
