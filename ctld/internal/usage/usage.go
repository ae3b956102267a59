// Package usage meters what associations and QOS have consumed, with decay.
//
// A meter is a stored reading and the rate at which running jobs add to it. The
// reading is stored anew whenever the rate changes, in the same commit as the job
// that changed it, and the rate is derived from the jobs. So usage accrues while
// jobs run with nothing written meanwhile, and a restart loses none of it.
package usage

import (
	"maps"
	"math"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/sluice-hpc/sluice/ctld/internal/fairshare"
	"github.com/sluice-hpc/sluice/internal/model"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// Wall is metered as a resource of which every job holds one.
const Wall api.ResourceName = "wall"

// Meters is every meter. Its tree is copied on write.
type Meters struct {
	byName *btree.Map[string, meter]
	// Decay returns that of a scope.
	Decay func(api.Scope) fairshare.Decay
}

// meter is replaced and never changed. Its rate is in fixed point, so that it is
// the same whatever the order in which jobs came and went.
type meter struct {
	*model.Usage
	rate api.TRES
}

// New returns meters that have no readings.
func New() Meters { return Meters{byName: new(btree.Map[string, meter])} }

// Copy returns meters that later changes leave alone.
func (m Meters) Copy() Meters { return Meters{m.byName.Copy(), m.Decay} }

func nameOf(scope api.Scope) string { return (&model.Usage{Scope: scope}).Key().Name }

// Restore takes in a stored reading.
func (m Meters) Restore(u *model.Usage) { m.byName.Set(nameOf(u.Scope), meter{Usage: u}) }

// Rate returns what a job that holds those resources adds each second.
func Rate(held api.TRES, bill *model.Bill) api.TRES {
	scaled := func(units float64) api.Amount {
		return api.Amount(min(math.Round(units*bill.Factor*float64(api.One)), float64(api.MaxAmount)))
	}
	rate := api.TRES{Wall: scaled(1)}
	for name, amount := range held {
		rate[name] = scaled(amount.Float())
	}
	rate[api.ResourceBilling] = scaled(bill.Billing)
	return rate
}

// Settle brings a scope's reading up to now, and returns it to be stored. It must come before each Run but those of loading.
func (m Meters) Settle(scope api.Scope, now time.Time) *model.Usage {
	old, _ := m.byName.Get(nameOf(scope))
	reading := &model.Usage{Scope: scope, At: now, Seconds: m.read(old, now)}
	m.byName.Set(nameOf(scope), meter{reading, old.rate})
	return reading
}

// Refund takes off a reading that has just been settled what a job added in the
// last while, because it turns out to have ended before that.
func (m Meters) Refund(reading *model.Usage, rate api.TRES, while time.Duration) {
	accrued := m.Decay(reading.Scope).Accrued(while)
	for name, seconds := range reading.Seconds {
		reading.Seconds[name] = max(0, seconds-rate[name].Float()*accrued)
	}
}

// Run adds a job's rate to a scope's, or takes it away. since stands in for a reading that was lost.
func (m Meters) Run(scope api.Scope, rate api.TRES, adding bool, since time.Time) {
	next, known := m.byName.Get(nameOf(scope))
	if !known {
		next.Usage = &model.Usage{Scope: scope, At: since}
	}
	sum := make(api.TRES, len(rate))
	maps.Copy(sum, next.rate)
	for name, amount := range rate {
		if !adding {
			amount = -amount
		}
		if sum[name] += amount; sum[name] == 0 {
			delete(sum, name)
		}
	}
	m.byName.Set(nameOf(scope), meter{next.Usage, sum})
}

// Bequeath adds what a scope has consumed to another's reading, and returns that to be stored, or nil.
func (m Meters) Bequeath(from, to api.Scope, now time.Time) *model.Usage {
	seconds := m.Read(from, now)
	if len(seconds) == 0 {
		return nil
	}
	reading := m.Settle(to, now)
	for name, own := range reading.Seconds {
		seconds[name] += own
	}
	reading.Seconds = seconds
	return reading
}

// Clear zeroes, as of a moment, the readings that are chosen, and returns the changes to store.
func (m Meters) Clear(at time.Time, chosen func(*model.Usage) bool) []model.Change {
	var changes []model.Change
	for _, old := range m.byName.Values() {
		switch {
		case !chosen(old.Usage):
		case len(old.rate) == 0:
			m.byName.Delete(nameOf(old.Scope))
			changes = append(changes, model.Deletion(old.Key()))
		default:
			reading := &model.Usage{Scope: old.Scope, At: at}
			m.byName.Set(nameOf(old.Scope), meter{reading, old.rate})
			changes = append(changes, reading)
		}
	}
	return changes
}

// Read returns a scope's seconds of each resource.
func (m Meters) Read(scope api.Scope, now time.Time) api.Weights {
	found, _ := m.byName.Get(nameOf(scope))
	return m.read(found, now)
}

// Seconds returns a scope's seconds of one resource.
func (m Meters) Seconds(scope api.Scope, name api.ResourceName, now time.Time) float64 {
	found, _ := m.byName.Get(nameOf(scope))
	return m.seconds(found, name, now)
}

// AccountSeconds returns the seconds of one resource of the users directly in an account.
func (m Meters) AccountSeconds(account string, name api.ResourceName, now time.Time) (sum float64) {
	prefix := strings.TrimSuffix(nameOf(api.Scope{Account: account}), ",")
	m.byName.Ascend(prefix, func(key string, found meter) bool {
		inside := strings.HasPrefix(key, prefix)
		if inside {
			sum += m.seconds(found, name, now)
		}
		return inside
	})
	return sum
}

func (m Meters) read(from meter, now time.Time) api.Weights {
	if from.Usage == nil {
		return nil
	}
	kept, accrued := m.since(from, now)
	all := make(api.Weights, len(from.Seconds))
	for name, seconds := range from.Seconds {
		all[name] = seconds * kept
	}
	for name, rate := range from.rate {
		all[name] += rate.Float() * accrued
	}
	return all
}

func (m Meters) seconds(from meter, name api.ResourceName, now time.Time) float64 {
	if from.Usage == nil {
		return 0
	}
	kept, accrued := m.since(from, now)
	return from.Seconds[name]*kept + from.rate[name].Float()*accrued
}

// since returns the part of a reading that has not decayed, and the seconds that each unit of rate has added to it.
func (m Meters) since(from meter, now time.Time) (kept, accrued float64) {
	decay, elapsed := m.Decay(from.Scope), max(0, now.Sub(from.At))
	return decay.Factor(elapsed), decay.Accrued(elapsed)
}
