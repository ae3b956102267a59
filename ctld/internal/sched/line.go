package sched

import (
	"cmp"

	"github.com/tidwall/btree"
)

// turn is a bucket's place among the others: that of its first job.
type turn struct {
	bucket *Bucket
	first  Ticket
}

func (t turn) before(other turn) bool {
	return cmp.Or(
		cmp.Compare(other.bucket.binding.Tier, t.bucket.binding.Tier),
		t.first.compare(other.first),
		cmp.Compare(t.bucket.key.Choice, other.bucket.key.Choice),
	) < 0
}

// line drops the empty buckets, brings the others up to date and returns them in order.
func (q *Queue) line(c Cluster) *btree.BTreeG[turn] {
	line := btree.NewBTreeGOptions(turn.before, btree.Options{NoLocks: true})
	for key, b := range q.buckets {
		if b.tickets.Len() == 0 {
			delete(q.buckets, key)
			q.verdicts.Delete(b.id)
			continue
		}
		if b.binding == nil {
			b.binding = c.Bind(key, b.head().Job)
		}
		line.Set(turn{b, b.head()})
	}
	return line
}
