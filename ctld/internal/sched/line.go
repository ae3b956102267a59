package sched

import (
	"cmp"

	"github.com/tidwall/btree"
)

// Rate gives the priority of a bucket's jobs by their Ticket.Since. It is not
// clamped, so nice values order jobs even where every weight is zero.
type Rate func(since int64) int64

// turn is a job's place among those of all buckets.
type turn struct {
	bucket   *Bucket
	first    Ticket
	class    int // Claimants, then jobs with a reservation, then the rest.
	tier     int
	priority int64
}

func (t turn) before(other turn) bool {
	switch {
	case t.class != other.class:
		return t.class < other.class
	case t.tier != other.tier:
		return t.tier > other.tier
	case t.priority != other.priority:
		return t.priority > other.priority
	default:
		return cmp.Or(
			t.first.compareAge(other.first),
			cmp.Compare(t.bucket.key.Choice, other.bucket.key.Choice), cmp.Compare(t.bucket.id, other.bucket.id),
		) < 0
	}
}

func newLine() *btree.BTreeG[turn] {
	return btree.NewBTreeGOptions(turn.before, btree.Options{NoLocks: true})
}

func (b *Bucket) turnOf(t Ticket) turn {
	class := 2
	switch {
	case b.key.Claimant != 0:
		class = 0
	case b.key.Reservation != "":
		class = 1
	}
	return turn{b, t, class, b.binding.Tier, b.rate(t.Since)}
}

// head returns the turn of the bucket's first job. Priorities are whole numbers,
// so one that has waited less may be level with the first ticket, and be older.
func (b *Bucket) head() turn {
	first, _ := b.tickets.Min()
	best := b.turnOf(first)
	for since, level := first.Since, true; level; {
		level = false
		b.tickets.Ascend(Ticket{Since: since + 1}, func(t Ticket) bool {
			if since, level = t.Since, b.rate(t.Since) == best.priority; level && t.compareAge(best.first) < 0 {
				best.first = t
			}
			return false
		})
	}
	return best
}

// after returns the turn of the ticket that follows one, leaving out the bucket's first job.
func (b *Bucket) after(t Ticket) (next turn, found bool) {
	if t == b.turn.first {
		t = Ticket{Since: -1}
	}
	b.tickets.Ascend(t, func(later Ticket) bool {
		if found = later != t && later != b.turn.first; found {
			next = b.turnOf(later)
		}
		return !found
	})
	return next, found
}

func (q *Queue) move(b *Bucket) {
	if q.due = true; !b.moved {
		b.moved, q.moved = true, append(q.moved, b)
	}
}

// file drops the empty buckets, and gives each other that has moved its place in line.
func (q *Queue) file(c Cluster) {
	for _, b := range q.moved {
		old := b.turn
		if b.moved, b.turn = false, (turn{}); b.tickets.Len() == 0 {
			delete(q.buckets, b.key)
			q.verdicts.Delete(b.id)
		} else {
			first, _ := b.tickets.Min()
			if b.binding == nil {
				b.binding = c.Bind(b.key, first.Job)
			}
			if b.rate == nil {
				b.rate = c.Rate(b.key, first.Job)
			}
			b.turn = b.head()
		}
		if b.turn != old && old.bucket != nil {
			q.line.Delete(old)
		}
		if b.turn != old && b.turn.bucket != nil {
			q.line.Set(b.turn)
		}
	}
	q.moved = q.moved[:0]
}
