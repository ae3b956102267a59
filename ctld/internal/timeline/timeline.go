// Package timeline keeps amounts that change over time, such as what will be free on a node.
// It knows nothing of jobs. Every span includes its start and not its end.
package timeline

import (
	"math"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// Instant is microseconds since 1970.
type Instant int64

// Always is before every other instant, and Never after.
const (
	Always Instant = math.MinInt64
	Never  Instant = 1 << 62
)

// At returns the instant of a time.
func At(t time.Time) Instant { return Instant(t.UnixMicro()) }

// Time undoes At.
func (t Instant) Time() time.Time { return time.UnixMicro(int64(t)).UTC() }

const minute = 60_000_000

// Plus returns t plus some minutes. api.Unlimited comes to four thousand years and
// not to Never, so that jobs which wait for those without a limit keep their order.
func (t Instant) Plus(m api.Minutes) Instant { return min(t+Instant(m)*minute, Never) }

// Until returns the whole minutes from t to a later instant.
func (t Instant) Until(end Instant) api.Minutes {
	return api.Minutes(min(max(0, end-t)/minute, Instant(api.Unlimited)))
}

// Room is an amount of each of some resources, in an order that its user knows.
type Room []api.Amount

// Covers reports whether there is enough of all that need asks for.
func (r Room) Covers(need Room) bool {
	for i, amount := range need {
		if amount > 0 && r[i] < amount {
			return false
		}
	}
	return true
}

// Profile is a Room for every instant. No two neighbouring steps are alike, so
// booking something and taking it back leaves the profile as it was.
type Profile struct {
	from []Instant // Where each step begins.
	room Room      // That of each step, one after another.
}

// New returns a profile that has the same room at all times.
func New(room Room) *Profile { return &Profile{from: []Instant{Always}, room: slices.Clone(room)} }

// Steps returns the number of spans of constant room.
func (p *Profile) Steps() int { return len(p.from) }

func (p *Profile) step(i int) Room {
	width := len(p.room) / len(p.from)
	return p.room[i*width : (i+1)*width]
}

func (p *Profile) find(t Instant) int {
	i, begins := slices.BinarySearch(p.from, t)
	if begins {
		return i
	}
	return i - 1
}

// cut makes a step begin at t, and returns it.
func (p *Profile) cut(t Instant) int {
	i := p.find(t)
	if p.from[i] == t {
		return i
	}
	room := p.step(i)
	p.room, p.from = slices.Insert(p.room, (i+1)*len(room), room...), slices.Insert(p.from, i+1, t)
	return i + 1
}

func (p *Profile) join(i int) {
	if room := p.step(i); i > 0 && slices.Equal(room, p.step(i-1)) {
		p.room, p.from = slices.Delete(p.room, i*len(room), (i+1)*len(room)), slices.Delete(p.from, i, i+1)
	}
}

// Book takes amounts out of a span, or gives them back. Room may go below zero.
func (p *Profile) Book(from, to Instant, amounts Room, taking bool) {
	if from >= to {
		return
	}
	sign := api.Amount(1)
	if taking {
		sign = -1
	}
	first := p.cut(from)
	last := p.cut(to)
	for i := first; i < last; i++ {
		room := p.step(i)
		for j, amount := range amounts {
			room[j] += sign * amount
		}
	}
	p.join(last)
	p.join(first)
}

// Least returns the room that there is throughout a span, in place of what into held.
func (p *Profile) Least(from, to Instant, into Room) Room {
	i := p.find(from)
	into = append(into[:0], p.step(i)...)
	for i++; i < len(p.from) && p.from[i] < to; i++ {
		for j, amount := range p.step(i) {
			into[j] = min(into[j], amount)
		}
	}
	return into
}

// Earliest returns the first instant, not before from, after which need is covered for some minutes.
func (p *Profile) Earliest(from Instant, length api.Minutes, need Room) Instant {
	for i := p.find(from); i < len(p.from) && p.from[i] < from.Plus(length); i++ {
		switch {
		case p.step(i).Covers(need):
		case i+1 == len(p.from):
			return Never
		default:
			from = p.from[i+1]
		}
	}
	return from
}

// Next returns the first instant after t at which the room changes.
func (p *Profile) Next(t Instant) Instant {
	if i := p.find(t) + 1; i < len(p.from) {
		return p.from[i]
	}
	return Never
}
