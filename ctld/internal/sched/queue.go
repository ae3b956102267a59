// Package sched decides which waiting job starts next.
//
// Like jobs wait in one Bucket, and only a bucket's first job is ever tried, so
// a pass costs as much as there are kinds of job and not as there are jobs. A
// bucket that did not fit is not tried again until a node that it could use has
// gained room. Nothing here is durable: the queue is rebuilt from the jobs.
package sched

import (
	"cmp"

	"github.com/tidwall/btree"

	"github.com/sluice-hpc/sluice/ctld/internal/place"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Key holds all that makes two jobs alike to the scheduler.
type Key struct {
	Partition, User, Account, QOS string
	// Choice is the partition's position among those that the job lists.
	Choice int
	// Shape is an encoding of the job's components.
	Shape              string
	TimeLimit, TimeMin api.Minutes
	// Array is set for the tasks of an array that limits how many of them run.
	Array api.JobID
}

// Ticket is a job's place in line.
type Ticket struct {
	Priority uint32
	Root     api.JobID // Ids rise with time, so this is the job's age.
	Task     int
	Job      api.JobID
}

func (t Ticket) compare(other Ticket) int {
	return cmp.Or(cmp.Compare(other.Priority, t.Priority), cmp.Compare(t.Root, other.Root), cmp.Compare(t.Task, other.Task))
}

// BucketID names a bucket for as long as it has jobs.
type BucketID uint64

// Bucket is the jobs of one Key, in order.
type Bucket struct {
	id      BucketID
	key     Key
	tickets *btree.BTreeG[Ticket]

	binding *Binding // Nil until the next pass binds it.
	// starved is set when the bucket does not fit in what is free, whatever waits ahead of it.
	starved bool
	// outage is set when the nodes that are in service would not hold it even if idle.
	outage      *api.Reason
	outageKnown bool
}

// ID returns the bucket's id. It is the one thing that readers of a snapshot may ask of a bucket.
func (b *Bucket) ID() BucketID { return b.id }

func (b *Bucket) head() Ticket {
	first, _ := b.tickets.Min()
	return first
}

// Verdict is why the jobs of a bucket did not start in the latest pass.
type Verdict struct {
	Reason   api.Reason
	Head     api.JobID // The job that was tried.
	Expected api.Expectation
}

// For returns the verdict as it applies to one of the bucket's jobs.
func (v Verdict) For(job api.JobID) (api.Reason, *api.Expectation) {
	switch {
	case job != v.Head && v.Reason.Code == api.ReasonResources && v.Reason.Nodes == "":
		return api.Reason{Code: api.ReasonPriority}, nil
	case job != v.Head || v.Expected.Start.IsZero():
		return v.Reason, nil
	default:
		return v.Reason, &v.Expected
	}
}

// Verdicts maps each bucket to its verdict.
type Verdicts = btree.Map[BucketID, Verdict]

// Queue holds the jobs that only resources and limits keep from starting.
type Queue struct {
	buckets  map[Key]*Bucket
	lastID   BucketID
	verdicts Verdicts

	due   bool          // A pass could decide something new.
	freed []*place.Node // Nodes that gained room since the last pass that reached every bucket.
}

// NewQueue returns an empty queue.
func NewQueue() *Queue { return &Queue{buckets: map[Key]*Bucket{}} }

// Add puts a job in line, and returns the bucket to Remove it from.
func (q *Queue) Add(key Key, t Ticket) *Bucket {
	b := q.buckets[key]
	if b == nil {
		q.lastID++
		less := func(a, b Ticket) bool { return a.compare(b) < 0 }
		b = &Bucket{id: q.lastID, key: key, tickets: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
		q.buckets[key] = b
	}
	b.tickets.Set(t)
	q.due = q.due || b.head() == t
	return b
}

// Remove takes a job out of line. An empty bucket stays until the next pass, so
// a job that is removed and added again finds its bucket as it left it.
func (q *Queue) Remove(b *Bucket, t Ticket) {
	q.due = q.due || b.head() == t
	b.tickets.Delete(t)
}

// Freed says that a node has gained room, or has become ready for work.
func (q *Queue) Freed(n *place.Node) {
	q.freed, q.due = append(q.freed, n), true
}

// Reconsider says that something changed which Cluster.Admit or Cluster.Releases reports.
func (q *Queue) Reconsider() { q.due = true }

// ServiceChanged says that a node has entered or left service.
func (q *Queue) ServiceChanged() {
	for _, b := range q.buckets {
		b.outageKnown = false
	}
	q.due = true
}

// Rebind says that every Binding is out of date.
func (q *Queue) Rebind() {
	for _, b := range q.buckets {
		b.binding, b.starved, b.outageKnown = nil, false, false
	}
	q.freed, q.due = nil, true
}

// Due reports whether a pass could decide something new.
func (q *Queue) Due() bool { return q.due }

// Verdicts returns a copy of the latest verdicts that later passes leave alone.
func (q *Queue) Verdicts() *Verdicts { return q.verdicts.Copy() }
