package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bits-and-blooms/bitset"

	"github.com/sluice-hpc/sluice/ctld/internal/calendar"
	"github.com/sluice-hpc/sluice/ctld/internal/limit"
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// maxReservations bounds what every bucket is tested against.
const maxReservations = 1000

// Reserve makes a reservation or, with Existing, changes one.
type Reserve struct {
	Caller Caller
	api.ReservationEdit
	Existing bool
}

func (in Reserve) apply(c *Cluster) (api.Reservation, error) {
	if err := c.Require(in.Caller, api.LevelOperator); err != nil {
		return api.Reservation{}, err
	}
	var draft api.Reservation
	old := c.reservation(in.Name)
	switch {
	case in.Existing && old == nil:
		return draft, errNoReservation(in.Name)
	case in.Existing:
		draft = *old.Reservation
	case old != nil:
		return draft, api.Errorf(api.ErrExists, "there is a reservation %q already", in.Name).About(in.Name)
	case len(c.reservations) >= maxReservations:
		return draft, api.Errorf(api.ErrInvalid, "the cluster has %d reservations, which is the limit", maxReservations)
	}
	if err := cmp.Or(in.editWindow(c, &draft, old), in.editTerms(c, &draft)); err != nil {
		return draft, err
	}
	draft.Name = cmp.Or(in.Name, c.reservationName(&draft))
	r, err := in.chooseNodes(c, draft)
	if err == nil {
		err = c.checkReservation(r, old)
	}
	if err != nil {
		return draft, err
	}
	c.putReservation(r.Name, r)
	for _, job := range c.jobsIn(r.Name) {
		if job.Active() && !c.curfew(job).Equal(job.Curfew) {
			job = c.edit(job)
			job.Curfew = c.curfew(job)
			c.put(job)
		}
	}
	return c.publicReservation(c.now, r), nil
}

// lateStart is how far in the past a start may lie and be taken for now.
const lateStart = 10 * time.Minute

// editWindow works from the present or next window. A new start keeps the length, unless that is given too.
func (in Reserve) editWindow(c *Cluster, r *api.Reservation, old *calendar.Reservation) error {
	if old != nil {
		w, _ := old.Window(c.now)
		r.Start, r.End = w.Start, w.End
	}
	wrong := func(why string) error { return api.Errorf(api.ErrReservationTime, "%s", why) }
	if start := cmp.Or(in.Start, new(cmp.Or(r.Start, c.now))); !start.Equal(r.Start) {
		switch {
		case start.Before(c.now.Add(-lateStart)):
			return wrong("the start lies in the past")
		case old != nil && old.Active(c.now):
			return api.Errorf(api.ErrInvalid, "the reservation has begun, so its start cannot move")
		}
		r.Start, r.End = *start, start.Add(r.End.Sub(r.Start))
	}
	if set(&r.End, in.End); in.Duration != nil {
		r.End = model.After(r.Start, min(*in.Duration, limit.Year))
	}
	set(&r.Repeat, in.Repeat)
	switch period := calendar.Period(r.Repeat); {
	case !r.End.After(r.Start):
		return wrong("a reservation needs an end, or a duration, that lies after its start")
	case !r.End.After(c.now):
		return wrong("the end lies in the past")
	case period > 0 && r.End.Sub(r.Start) > period:
		return wrong(fmt.Sprintf("a reservation that is %s cannot last longer than %v", r.Repeat, period))
	default:
		return nil
	}
}

func (in Reserve) editTerms(c *Cluster, r *api.Reservation) error {
	set(&r.Partition, in.Partition)
	set(&r.Features, in.Features)
	set(&r.Licenses, in.Licenses)
	set(&r.Users, in.Users)
	set(&r.Accounts, in.Accounts)
	set(&r.QOS, in.QOS)
	set(&r.Groups, in.Groups)
	set(&r.Comment, in.Comment)
	if in.Flags != nil {
		r.Flags = append(slices.DeleteFunc(slices.Clone(*in.Flags), howChosen), slices.DeleteFunc(slices.Clone(r.Flags), func(f api.ReservationFlag) bool {
			return !howChosen(f)
		})...)
	}
	r.Accounts.Names, r.QOS.Names = model.Lowered(r.Accounts.Names), model.Lowered(r.QOS.Names)
	for _, name := range r.Accounts.Names {
		if in.Accounts != nil && !slices.ContainsFunc(c.tree.Accounts, func(a api.Account) bool { return a.Name == name }) {
			return api.Errorf(api.ErrAccount, "there is no account %q", name).About(name)
		}
	}
	for _, name := range r.QOS.Names {
		if in.QOS != nil && c.qos(name) == nil {
			return api.Errorf(api.ErrQOS, "there is no QOS %q", name).About(name)
		}
	}
	switch {
	case r.Partition != "" && c.partition(r.Partition) == nil:
		return api.Errorf(api.ErrPartition, "there is no partition %q", r.Partition).About(r.Partition)
	case len(admitted(r)) == 0:
		return api.Errorf(api.ErrReservationEmpty, "a reservation needs users, groups, accounts or QOS")
	case len(r.Users.Names) > 0 && len(r.Groups) > 0:
		return api.Errorf(api.ErrInvalid, "a reservation cannot have both users and groups")
	case in.Existing && in.Features != nil && *in.Features != "":
		return api.Errorf(api.ErrInvalid, "features choose a reservation's nodes as it is made, and can then only be cleared")
	case strings.ContainsAny(r.Features, "[*"):
		return api.Errorf(api.ErrUnsupported, "a reservation's features cannot have counts or brackets")
	default:
		return cmp.Or(c.checkLicenses(r.Licenses), c.checkNames(api.Component{Constraint: r.Features}))
	}
}

// howChosen reports whether a flag only says how a reservation's nodes were given.
func howChosen(f api.ReservationFlag) bool {
	return f == api.ReserveNamedNodes || f == api.ReserveAllNodes
}

func admitted(r *api.Reservation) []string {
	return slices.Concat(r.Accounts.Names, r.Users.Names, r.Groups, r.QOS.Names)
}

func (c *Cluster) reservationName(r *api.Reservation) string {
	for n := 1; ; n++ {
		if name := fmt.Sprint(admitted(r)[0], "_", n); c.reservation(name) == nil {
			return name
		}
	}
}

// checkReservation refuses one that holds nothing, or what another or a running job has.
// A job is in the way only of what a change adds.
func (c *Cluster) checkReservation(r, old *calendar.Reservation) error {
	if r.Members.None() && len(r.Licenses) == 0 {
		return api.Errorf(api.ErrNodeName, "a reservation needs nodes or licences")
	}
	licenses := slices.Clone(r.Licenses)
	for _, other := range c.rivals(r) {
		if !r.Overlays() && !other.Overlays() && r.Members.IntersectionCardinality(&other.Members) > 0 {
			return api.Errorf(api.ErrReservationOverlap, "reservation %s has some of those nodes at the same time", other.Name).About(other.Name)
		}
		for i, l := range licenses {
			licenses[i].Count += other.Licenses.Count(l.Name)
		}
	}
	if err := c.checkLicenses(licenses); err != nil {
		return api.Errorf(api.ErrLicense, "with the other reservations, %v", err)
	}
	added := &r.Members
	if old != nil && !r.Start.Before(old.Start) {
		added = added.Difference(&old.Members)
	}
	if busy := added.Intersection(c.busyAt(r)); busy.Any() && !r.Has(api.ReserveIgnoreJobs) {
		return api.Errorf(api.ErrNodesBusy, "jobs will still run on %s; start later, or add the flag IGNORE_JOBS", c.hostList(busy))
	}
	return nil
}

// rivals returns the other reservations that are ever in force together with one.
func (c *Cluster) rivals(r *calendar.Reservation) []*calendar.Reservation {
	return slices.DeleteFunc(slices.Clone(c.reservations), func(other *calendar.Reservation) bool { return other.Name == r.Name || !r.Meets(other, c.now) })
}

// busyAt returns the nodes on which jobs from outside a reservation may still run when it next begins.
func (c *Cluster) busyAt(r *calendar.Reservation) *bitset.BitSet {
	w, _ := r.Window(c.now)
	busy := new(bitset.BitSet)
	for _, t := range c.holders.Values() {
		for i := 0; !t.claimed && !t.leaving && t.job.Spec.Reservation != r.Name && t.until.Time().After(w.Start) && i < len(t.nodes); i++ {
			busy.Set(c.byName[t.nodes[i]].ledger.Index)
		}
	}
	return busy
}

// DeleteReservation removes one that no job runs in or waits for.
type DeleteReservation struct {
	Caller Caller
	Name   string
}

func (in DeleteReservation) apply(c *Cluster) (Done, error) {
	r, level := c.reservation(in.Name), api.LevelOperator
	if r != nil && r.Has(api.ReserveUserDelete) && c.mayEnter(in.Caller, r) {
		level = api.LevelNone
	}
	if err := c.Require(in.Caller, level); err != nil {
		return Done{}, err
	}
	if r == nil {
		return Done{}, errNoReservation(in.Name)
	}
	for _, job := range c.jobsIn(r.Name) {
		if job.State != api.JobCompleting {
			return Done{}, api.Errorf(api.ErrInUse, "job %v is in reservation %s", job.Ref(), r.Name)
		}
	}
	c.dropReservation(r)
	return Done{}, nil
}

// mayEnter reports whether a reservation admits some job that a caller could submit.
func (c *Cluster) mayEnter(caller Caller, r *calendar.Reservation) bool {
	admits := func(accountName string, qos []string) bool {
		return slices.ContainsFunc(qos, func(name string) bool { return r.Admits(c.applicant(caller.User, accountName, name)) })
	}
	return r.AdmitsGroups(caller.groups()...) && (admits("", []string{""}) && len(r.Accounts.Names)+len(r.QOS.Names) == 0 ||
		slices.ContainsFunc(c.tree.Associations, func(a api.Association) bool {
			return a.User == strings.ToLower(caller.User) && admits(a.Account, a.Effective.QOS.Only)
		}))
}
