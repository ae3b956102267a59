package sacct

import (
	"cmp"
	"time"

	"github.com/sluice-hpc/sluice/cli/internal/listing"
	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// window is the span of time that a report covers. Both ends are included.
type window struct {
	from, to time.Time
	// bySubmission is for jobs named without a state: they count from when they
	// were submitted. Any other counts from when it became eligible.
	bySubmission bool
}

// window applies the defaults of sacct(1), DEFAULT TIME WINDOW.
func (s *settings) window() (window, error) {
	named, stated := len(s.refs) > 0, len(s.filter.States) > 0
	w := window{from: s.from, to: s.to, bySubmission: named && !stated}
	if stated {
		w.to = cmp.Or(s.to, s.from)
	}
	if w.to.IsZero() {
		w.to = s.now.Add(time.Second) // As in Slurm, which also forgives a clock that is a little behind.
	} else {
		w.to = w.to.Add(time.Second - time.Nanosecond) // People name whole seconds, and jobs keep fractions.
	}
	switch {
	case !s.from.IsZero():
	case named:
		w.from = time.Unix(0, 0).In(s.now.Location())
	case stated:
		w.from = s.now
	default:
		w.from = time.Date(s.now.Year(), s.now.Month(), s.now.Day(), 0, 0, 0, 0, s.now.Location())
	}
	if w.from.After(w.to) {
		var standard slurmtext.TimeFormat
		return w, listing.Errorf("Start time (%s) requested is after end time (%s).", standard.Format(w.from, s.now), standard.Format(w.to, s.now))
	}
	if w.bySubmission && s.to.IsZero() {
		w.to = time.Time{} // A job that was just submitted shows, however wrong this host's clock is.
	}
	return w, nil
}

// keeps narrows the controller's choice, which goes by submission alone.
func (w window) keeps(j *api.Job) bool {
	since := cmp.Or(j.Eligible, j.Started)
	if j.State.Ended() && (since.IsZero() || since.After(j.Ended)) {
		since = j.Ended // It was cancelled before it became eligible.
	}
	if since.IsZero() && j.Restarts > 0 {
		since = j.Submitted // A job that ran does not vanish by being requeued and held.
	}
	return w.bySubmission || (!since.IsZero() && w.overlaps(since, j.Ended))
}

// overlaps reports whether a span, which may still be open, meets the window.
func (w window) overlaps(start, end time.Time) bool {
	return (w.to.IsZero() || !start.After(w.to)) && (end.IsZero() || !end.Before(w.from))
}

// cut returns the part of a run that lies in the window, for --truncate. A run
// that had not begun by the window's end is empty and at that end.
func (w window) cut(start, end, now time.Time) (from, to time.Time) {
	last := cmp.Or(w.to, now)
	clamp := func(t time.Time) time.Time {
		switch {
		case t.IsZero() || t.After(last):
			return last
		case t.Before(w.from):
			return w.from
		default:
			return t
		}
	}
	return clamp(cmp.Or(start, end)), clamp(end)
}
