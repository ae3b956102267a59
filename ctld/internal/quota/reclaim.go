package quota

import (
	"math"
	"slices"
)

// Standing orders waiting jobs, the highest first: owners, and then borrowers by
// the depth of the nearest account above them that has enough to lend.
type Standing int

// Owner is the standing of work within its own account's deserved amount, and Stranger of work that no relative can cover.
const (
	Owner    Standing = math.MaxInt
	Stranger Standing = 0
)

// within reports whether a job is within a team's deserved amount. One that waits is not counted yet.
func (d *Draw) within(t *team, waits bool) bool {
	concerned := false
	for i, amount := range d.amounts {
		if amount == 0 || !t.named[i] {
			continue
		}
		if !waits {
			amount = 0
		}
		if concerned = true; t.used[i]+amount > t.deserved[i] {
			return false
		}
	}
	return concerned
}

// cover returns the nearest team, from the job's own up to but not including top, that it is within.
func (d *Draw) cover(top *team, waits bool) *team {
	for t := d.team; t != top; t = t.parent {
		if d.within(t, waits) {
			return t
		}
	}
	return nil
}

// Standing returns that of a waiting job.
func (d *Draw) Standing() Standing {
	if d == nil {
		return Owner
	}
	switch t := d.cover(d.ledger.root, true); t {
	case nil:
		return Stranger
	case d.team:
		return Owner
	default:
		return Standing(t.depth)
	}
}

// Borrows reports whether a waiting job would take its own account above an amount that it deserves.
func (d *Draw) Borrows() bool {
	if d == nil || d.team == d.ledger.root {
		return false
	}
	for i, amount := range d.amounts {
		if amount > 0 && d.team.named[i] && d.ledger.reclaims[i] && d.team.used[i]+amount > d.team.deserved[i] {
			return true
		}
	}
	return false
}

// MayReclaim reports whether a waiting job could have a right to evict some borrower.
func (d *Draw) MayReclaim() bool {
	return d != nil && slices.Contains(d.ledger.reclaims, true) && d.Standing() != Stranger
}

// Reclaims reports whether a waiting job may evict a running one by quota alone.
// Below the account that they have in common, the first must be within some
// deserved amount, and the second within none while it holds what that amount is of.
// A job with devices needs an amount of those, or a few deserved CPUs would win it every GPU.
func (d *Draw) Reclaims(victim *Draw) bool {
	if d == nil {
		return false
	}
	top := common(d.team, victim.team)
	owner := d.cover(top, true)
	if owner == nil || victim.cover(top, false) != nil {
		return false
	}
	contested, entitled := false, !d.devices
	for i, name := range d.ledger.resources {
		if owner.named[i] && d.amounts[i] > 0 {
			contested, entitled = contested || (d.ledger.reclaims[i] && victim.amounts[i] > 0), entitled || isDevice(name)
		}
	}
	return contested && entitled
}

// Spares reports whether quota forbids a waiting job to preempt a running one,
// whatever their QOS: it would be borrowing, and the other is within a deserved amount.
func (d *Draw) Spares(victim *Draw) bool {
	if d == nil || !slices.Contains(d.ledger.reclaims, true) {
		return false
	}
	top := common(d.team, victim.team)
	return d.cover(top, true) == nil && victim.cover(top, false) != nil
}

func common(a, b *team) *team {
	for a != b {
		if a.depth < b.depth {
			a, b = b, a
		}
		a = a.parent
	}
	return a
}
