// Package calendar says when reservations are in force, and whom they let in.
package calendar

import (
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// Reservation is a stored reservation, whose Start and End are those of its first
// window, made ready for use. It is never changed.
type Reservation struct {
	*api.Reservation
	// Members has the index of each of its nodes.
	Members bitset.BitSet
	Zone    *time.Location
}

// Window is one span of time for which a reservation is in force.
type Window struct{ Start, End time.Time }

// Period returns the time from one window to the next, at the least, or zero if there is no next.
func Period(r api.Recurrence) time.Duration {
	switch r {
	case "":
		return 0
	case api.RepeatHourly:
		return time.Hour
	case api.RepeatWeekly:
		return 7 * 24 * time.Hour
	default:
		return 24 * time.Hour
	}
}

// LongestGap returns a bound on the time between two windows of a reservation that recurs.
func (r *Reservation) LongestGap() time.Duration {
	const day, clockChange = 24 * time.Hour, time.Hour
	apart := Period(r.Repeat)
	switch r.Repeat {
	case api.RepeatHourly:
		return apart - r.End.Sub(r.Start)
	case api.RepeatWeekday:
		apart = 3 * day
	case api.RepeatWeekend:
		apart = 6 * day
	}
	return apart + clockChange - r.End.Sub(r.Start)
}

// Window returns the first window that ends after t, if there is one.
func (r *Reservation) Window(t time.Time) (Window, bool) {
	if r.Repeat == "" || r.End.After(t) {
		return Window{r.Start, r.End}, r.End.After(t)
	}
	period := int64(Period(r.Repeat) / time.Second)
	// One short of the quotient allows for a change of the clocks.
	for n := max(1, (t.Unix()-r.End.Unix())/period-1); ; n++ {
		start := r.Start.In(r.Zone).AddDate(0, 0, int(n*period/(24*60*60)))
		if r.Repeat == api.RepeatHourly {
			start = time.Unix(r.Start.Unix()+n*period, int64(r.Start.Nanosecond()))
		}
		weekend := start.Weekday() == time.Saturday || start.Weekday() == time.Sunday
		skipped := (r.Repeat == api.RepeatWeekday && weekend) || (r.Repeat == api.RepeatWeekend && !weekend)
		if end := start.Add(r.End.Sub(r.Start)); end.After(t) && !skipped {
			return Window{start.UTC(), end.UTC()}, true
		}
	}
}

// During returns the first window that has any time in common with a span.
func (r *Reservation) During(from, to time.Time) (Window, bool) {
	w, ok := r.Window(from)
	return w, ok && w.Start.Before(to)
}

// Active reports whether the reservation is in force at t.
func (r *Reservation) Active(t time.Time) bool {
	w, ok := r.Window(t)
	return ok && !w.Start.After(t)
}

// Meets reports whether two reservations are ever in force together after t.
func (r *Reservation) Meets(other *Reservation, t time.Time) bool {
	// Two weeks after the later has begun, the pattern of any two has come round.
	last := slices.MaxFunc([]time.Time{t, r.Start, other.Start}, time.Time.Compare).AddDate(0, 0, 14)
	for t.Before(last) {
		a, more := r.Window(t)
		b, others := other.Window(t)
		switch {
		case !more || !others:
			return false
		case a.Start.Before(b.End) && b.Start.Before(a.End):
			return true
		}
		t = slices.MaxFunc([]time.Time{a.Start, b.Start}, time.Time.Compare)
	}
	return false
}

// Overlays reports whether the reservation may take nodes that another has, and then has the better right to them.
func (r *Reservation) Overlays() bool {
	return r.Has(api.ReserveOverlap) || r.Has(api.ReserveMaintenance)
}

// Applicant is a job as far as access to a reservation goes.
type Applicant struct {
	User, QOS string
	Accounts  []string // Its own and those above it.
}

// Admits applies every list but that of groups, which only a request can be tested against.
func (r *Reservation) Admits(a Applicant) bool {
	return passes(r.Users, a.User) && passes(r.Accounts, a.Accounts...) && passes(r.QOS, a.QOS)
}

// AdmitsGroups applies the list of groups.
func (r *Reservation) AdmitsGroups(groups ...string) bool {
	return passes(api.Access{Names: r.Groups}, groups...)
}

func passes(list api.Access, names ...string) bool {
	listed := slices.ContainsFunc(names, func(name string) bool { return slices.Contains(list.Names, name) })
	return len(list.Names) == 0 || listed != list.Deny
}
