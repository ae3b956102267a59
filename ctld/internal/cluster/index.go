package cluster

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/sluice-hpc/sluice/ctld/internal/sched"
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// entry is a job with where it is filed. Like the job, it is replaced and never changed.
type entry struct {
	job *model.Job
	// A pending job is either kept out of the queue by its gate, or in one bucket for each partition.
	gate    api.ReasonCode
	buckets []*sched.Bucket
	due     time.Time // Its timer, if it has one.
}

// requestKey is private to a user, so that nobody can learn or take another's job by guessing it.
type requestKey struct{ user, key string }

// member is a record of an array.
type member struct {
	array api.JobID
	task  int // Or folded.
	job   api.JobID
}

const folded = -1

func (m member) compare(o member) int {
	return cmp.Or(cmp.Compare(m.array, o.array), cmp.Compare(m.task, o.task), cmp.Compare(m.job, o.job))
}

// tally counts the tasks of an array that the core holds.
type tally struct{ pending, active, ended int }

// run is a replica that has not been released.
type run struct {
	node    string
	id      model.RunID
	job     api.JobID
	replica int
}

func (r run) compare(o run) int {
	return cmp.Or(strings.Compare(r.node, o.node), cmp.Compare(r.id, o.id))
}

// waiter says that a job's dependency names another job or array.
type waiter struct{ on, job api.JobID }

func (w waiter) compare(o waiter) int {
	return cmp.Or(cmp.Compare(w.on, o.on), cmp.Compare(w.job, o.job))
}

// namesake orders the jobs of one user and name: those that hold resources, then the rest by age.
type namesake struct {
	user string
	name api.Bytes
	root api.JobID // Zero for a job that holds resources.
	job  api.JobID
}

func (n namesake) compare(o namesake) int {
	return cmp.Or(strings.Compare(n.user, o.user), cmp.Compare(n.name, o.name), cmp.Compare(n.root, o.root), cmp.Compare(n.job, o.job))
}

// edit returns a copy of a job to change and put.
func (c *Cluster) edit(job *model.Job) *model.Job {
	c.touching = job.ID
	changed := *job
	return &changed
}

// put makes a record the job's current one, durably and in every index.
func (c *Cluster) put(job *model.Job) {
	c.touching = job.ID
	if job.State == api.JobPending {
		job.Eligible = c.eligible(job)
	}
	c.store(job)
	if old := c.refile(job); old != nil && (old.State != job.State || old.Spec.Name != job.Spec.Name) {
		c.news = append(c.news, news{old, job})
	}
}

// refile replaces a job's entry, and returns the record that it had.
func (c *Cluster) refile(job *model.Job) (old *model.Job) {
	e := &entry{job: job, due: c.due(job)}
	if previous, ok := c.jobs.Get(job.ID); ok {
		old = previous.job
		c.file(previous, false)
	}
	if job.State == api.JobPending {
		e.gate = c.gate(job)
	}
	c.file(e, true)
	c.jobs.Set(job.ID, e)
	c.rebook(old, job)
	return old
}

// forget drops an ended job from memory. It stays in the database.
func (c *Cluster) forget(e *entry) {
	c.file(e, false)
	c.jobs.Delete(e.job.ID)
}

// file adds an entry to every index that it belongs in, or removes it from them.
func (c *Cluster) file(e *entry, adding bool) {
	job := e.job
	if !e.due.IsZero() {
		mark(c.timers, timer{at: e.due, job: job.ID}, adding)
	}
	if job.Key != "" {
		if key := (requestKey{job.Owner.User, job.Key}); adding {
			c.keys[key] = job.ID
		} else {
			delete(c.keys, key)
		}
	}
	count := job.Size()
	if !adding {
		count = -count
	}
	if job.Array != nil {
		c.fileTask(job, count)
	}
	if job.State.Ended() {
		return
	}
	c.unended += count
	mark(c.namesakes, namesakeOf(job), adding)
	if job.Active() {
		mark(c.limits, timer{at: c.freedAt(job), job: job.ID}, adding)
		return
	}
	for _, condition := range job.Dependency.Conditions {
		mark(c.waiters, waiter{condition.Job, job.ID}, adding)
	}
	if e.gate == "" {
		c.enqueue(e, adding)
	}
}

func mark[T any](index *btree.BTreeG[T], item T, present bool) {
	if present {
		index.Set(item)
	} else {
		index.Delete(item)
	}
}

func namesakeOf(job *model.Job) namesake {
	n := namesake{user: job.Owner.User, name: job.Spec.Name, job: job.ID}
	if !job.Active() {
		n.root = job.Root()
	}
	return n
}

// fileTask counts a record of an array in, or out if count is negative.
func (c *Cluster) fileTask(job *model.Job, count int) {
	m := member{job.Array.Job, job.Array.Tasks.Min(), job.ID}
	if job.Array.Folded {
		m.task = folded
	}
	mark(c.members, m, count > 0)
	t, _ := c.tallies.Get(m.array)
	switch {
	case job.Active():
		t.active += count
	case job.State.Ended():
		t.ended += count
	default:
		t.pending += count
	}
	if t == (tally{}) {
		c.tallies.Delete(m.array)
	} else {
		c.tallies.Set(m.array, t)
	}
}

func (c *Cluster) enqueue(e *entry, adding bool) {
	job := e.job
	ticket := sched.Ticket{Priority: job.Priority(), Root: job.Root(), Job: job.ID}
	if job.Array != nil {
		ticket.Task = job.Array.Tasks.Min()
	}
	if !adding {
		for _, b := range e.buckets {
			c.queue.Remove(b, ticket)
		}
		return
	}
	key := keyOf(job.Owner.User, job.Spec)
	if job.Array != nil && job.Array.Limit > 0 {
		key.Array = job.Array.Job
	}
	for key.Choice, key.Partition = range job.Spec.Partitions {
		e.buckets = append(e.buckets, c.queue.Add(key, ticket))
	}
}

// keyOf returns a job's bucket, less the partition and the array.
func keyOf(user string, spec *api.JobSpec) sched.Key {
	shape, err := json.Marshal(spec.Components)
	if err != nil {
		panic(err)
	}
	return sched.Key{
		User: user, Account: spec.Account, QOS: spec.QOS,
		Shape: string(shape), TimeLimit: spec.TimeLimit, TimeMin: spec.TimeMin,
	}
}

// rebook brings the nodes' ledgers from one record of a job to the next. old may be nil.
func (c *Cluster) rebook(old, job *model.Job) {
	if old != nil {
		for i, r := range old.Replicas {
			if holds(old, i, r.Run) && !holds(job, i, r.Run) {
				m := c.byName[r.Node]
				c.runs.Delete(run{node: r.Node, id: r.Run})
				m.ledger.Give(r.Replica, tenantOf(old, r))
				c.queue.Freed(m.ledger)
			}
		}
	}
	for i, r := range job.Replicas {
		if holds(job, i, r.Run) && !holds(old, i, r.Run) {
			c.runs.Set(run{r.Node, r.Run, job.ID, i})
			if m := c.byName[r.Node]; m != nil { // While loading, define makes the ledgers afterwards.
				m.ledger.Take(r.Replica, tenantOf(job, r))
			}
		}
	}
}

func holds(job *model.Job, i int, id model.RunID) bool {
	return job != nil && i < len(job.Replicas) && job.Replicas[i].Run == id && !job.Replicas[i].Released
}

// runsOn returns the replicas that a node holds, in the order of their launch.
func (v *View) runsOn(name string) []run {
	return scan(v.runs, run{node: name}, func(r run) bool { return r.node == name })
}
