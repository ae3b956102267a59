package cluster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/ctld/internal/calendar"
	"github.com/sluice-hpc/sluice/ctld/internal/place"
	"github.com/sluice-hpc/sluice/ctld/internal/sched"
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
	"github.com/sluice-hpc/sluice/pkg/hostlist"
)

// This file is what reservations do to jobs. Making and changing them is in reserve.go.

func (v *View) reservation(name string) *calendar.Reservation {
	if at := slices.IndexFunc(v.reservations, func(r *calendar.Reservation) bool { return r.Name == name }); at >= 0 {
		return v.reservations[at]
	}
	return nil
}

// prepare finds the members of a stored reservation. One of a whole partition, or cluster, follows its nodes.
func (c *Cluster) prepare(stored api.Reservation) *calendar.Reservation {
	r := &calendar.Reservation{Reservation: &stored, Zone: c.config.Zone}
	names, _ := hostlist.Expand(stored.Nodes) // It was checked when it was set.
	if p := c.partition(r.Partition); p != nil && r.Has(api.ReservePartNodes) {
		names, _ = hostlist.Expand(p.Nodes)
	} else if r.Has(api.ReserveAllNodes) && r.Partition == "" {
		names = c.nodes.Keys()
	}
	names = slices.DeleteFunc(names, func(name string) bool { return c.byName[name] == nil })
	for _, name := range names {
		r.Members.Set(c.byName[name].ledger.Index)
	}
	if slices.SortFunc(names, hostlist.Compare); r.Has(api.ReservePartNodes) || r.Has(api.ReserveAllNodes) {
		r.Nodes = hostlist.Compress(names)
	}
	return r
}

// putReservation stores a reservation in place of any of that name, or with a nil one deletes that.
func (c *Cluster) putReservation(name string, r *calendar.Reservation) {
	c.reservations = slices.DeleteFunc(slices.Clone(c.reservations), func(old *calendar.Reservation) bool { return old.Name == name })
	if r == nil {
		c.store(model.Deletion((&model.Reservation{Name: name}).Key()))
	} else {
		c.reservations = append(c.reservations, r)
		slices.SortFunc(c.reservations, func(a, b *calendar.Reservation) int { return strings.Compare(a.Name, b.Name) })
		c.store((*model.Reservation)(r.Reservation))
	}
	c.calendarDue, c.stockMoved = c.now, true
	c.queue.Rebind()
}

// jobsIn returns the jobs that name a reservation and have not ended.
func (c *Cluster) jobsIn(name string) (jobs []*model.Job) {
	c.jobs.Scan(func(_ api.JobID, e *entry) bool {
		if e.job.Spec.Reservation == name && !e.job.State.Ended() {
			jobs = append(jobs, e.job)
		}
		return true
	})
	return jobs
}

// dropReservation deletes one. Any jobs that still wait for it are held, or go on without it.
func (c *Cluster) dropReservation(r *calendar.Reservation) {
	c.putReservation(r.Name, nil)
	for _, job := range c.jobsIn(r.Name) {
		if job = c.edit(job); job.State != api.JobPending {
			continue
		}
		if r.Has(api.ReserveNoHold) || r.Has(api.ReserveFlex) {
			unreserve(job)
		} else {
			job.Hold = cmp.Or(job.Hold, model.HeldUnreserved)
		}
		c.put(job)
	}
}

// unreserve takes a job that is being edited out of its reservation.
func unreserve(job *model.Job) {
	spec := *job.Spec
	spec.Reservation, job.Spec, job.Claim = "", &spec, nil
}

// lapsed reports whether a job names a reservation that is no more.
func (c *Cluster) lapsed(job *model.Job) bool {
	return job.Spec.Reservation != "" && c.reservation(job.Spec.Reservation) == nil
}

// turnCalendar acts on a window that has opened or closed, and finds when the next does.
func (c *Cluster) turnCalendar() {
	if !c.reached(c.calendarDue) {
		return
	}
	var next time.Time
	for _, r := range c.reservations {
		switch w, more := r.Window(c.now); {
		case !more:
			c.dropReservation(r)
		case w.Start.After(c.now):
			next = earliest(next, w.Start)
		default:
			next = earliest(next, w.End)
		}
	}
	c.calendarDue, c.stockMoved = next, true
	c.queue.ServiceChanged()
}

func (v *View) applicant(user, accountName, qos string) calendar.Applicant {
	return calendar.Applicant{User: user, QOS: qos, Accounts: v.accounts.Lineage(accountName)}
}

// attracts reports whether a bucket's jobs may use a reservation without naming it.
func (c *Cluster) attracts(r *calendar.Reservation, key sched.Key) bool {
	return key.Reservation == "" && r.Has(api.ReserveMagnetic) && len(r.Groups) == 0 && r.Admits(c.applicant(key.User, key.Account, key.QOS))
}

// bindCalendar keeps a bucket to its own reservation and out of the others. As in
// Slurm, the jobs of one that overlays others may use the nodes that they have in
// common, but only maintenance takes nodes from maintenance.
func (c *Cluster) bindCalendar(b *sched.Binding) {
	own := c.reservation(b.Reservation)
	if own != nil && !own.Has(api.ReserveFlex) {
		if b.Within = own; b.Confined() {
			if b.Reach = b.Reach.Intersection(&own.Members); b.Refusal.Code == "" && b.Demand.Fit(b.Confine((*place.Node).Empty)) == nil {
				b.Refusal = api.Reason{Code: api.ReasonBadConstraints, Reservation: own.Name}
			}
		}
	}
	for _, r := range c.reservations {
		overlaid := own != nil && (own.Has(api.ReserveMaintenance) || (own.Overlays() && !r.Has(api.ReserveMaintenance)))
		switch {
		case r == b.Within || r.Members.IntersectionCardinality(b.Reach) == 0:
		case r == own || c.attracts(r, b.Key):
			b.Favoured = append(b.Favoured, r)
		case !overlaid:
			b.Barred = append(b.Barred, r)
		}
	}
}

// reservationFor returns the reservation that a job runs in: the one that it names,
// or else a magnetic one that holds all of its nodes for all of its time.
func (c *Cluster) reservationFor(b *sched.Binding, a sched.Allocation) string {
	for _, r := range c.reservations {
		w, _ := r.Window(c.now)
		inside := r.Active(c.now) && !w.End.Before(model.After(c.now, a.Limit)) && c.attracts(r, b.Key)
		for i := 0; inside && i < len(a.Placed); i++ {
			inside = r.Members.Test(a.Placed[i].On.Index)
		}
		if inside {
			return r.Name
		}
	}
	return b.Reservation
}

// curfew returns when the end of its reservation stops a job that has started, or zero.
func (c *Cluster) curfew(job *model.Job) time.Time {
	r := c.reservation(job.Spec.Reservation)
	if r == nil || r.Has(api.ReserveFlex) || c.config.ReservationOverRun == api.Unlimited {
		return time.Time{}
	}
	w, _ := r.Window(job.Started)
	return model.After(w.End, c.config.ReservationOverRun)
}

// checkGroups refuses a caller a reservation that is for other groups. Only a request says what a user's groups are.
func (c *Cluster) checkGroups(caller Caller, name string) error {
	if r := c.reservation(name); r != nil && c.Level(caller) != api.LevelAdmin && !r.AdmitsGroups(caller.groups()...) {
		return api.Errorf(api.ErrReservationDenied, "reservation %s is for the groups %s", name, strings.Join(r.Groups, ",")).About(name)
	}
	return nil
}

func errNoReservation(name string) error {
	return api.Errorf(api.ErrReservation, "there is no reservation %q", name).About(name)
}

// reservedAt returns a reservation that is in force on a node, and whether any such is for maintenance.
func (v *View) reservedAt(now time.Time, node uint) (name string, maintenance bool) {
	for _, r := range v.reservations {
		if r.Members.Test(node) && r.Active(now) {
			name, maintenance = cmp.Or(name, r.Name), maintenance || r.Has(api.ReserveMaintenance)
		}
	}
	return name, maintenance
}

// Reservations lists them by name, each with its present or next window.
func (v *View) Reservations(now time.Time) []api.Reservation {
	list := []api.Reservation{}
	for _, r := range v.reservations {
		list = append(list, v.publicReservation(now, r))
	}
	return list
}

func (v *View) publicReservation(now time.Time, r *calendar.Reservation) api.Reservation {
	public := *r.Reservation
	w, _ := r.Window(now)
	public.Start, public.End, public.Active, public.TRES = w.Start, w.End, r.Active(now), r.Licenses.TRES()
	for _, n := range v.nodes.Values() {
		if n.spec != nil && r.Members.Test(n.index) {
			countNode(public.TRES, n.spec)
			public.Cores += n.spec.Sockets * n.spec.CoresPerSocket
		}
	}
	return public
}
