package timeline

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// twin is a profile with an entry for every minute up to horizon, after which nothing is booked.
type twin [horizon + 1]Room

const horizon = 30

func at(m int) Instant { return Instant(0).Plus(api.Minutes(m)) }

func (w *twin) least(from, to int) Room {
	least := slices.Clone(w[min(from, horizon)])
	for m := from; m < min(to, horizon+1); m++ {
		for i := range least {
			least[i] = min(least[i], w[m][i])
		}
	}
	return least
}

func (w *twin) earliest(from, length int, need Room) Instant {
	for ; from <= horizon; from++ {
		if w.least(from, from+length).Covers(need) {
			return at(from)
		}
	}
	return Never
}

func TestProfileAgreesWithItsTwin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type booking struct {
			from, to int
			amounts  Room
		}
		room := rapid.Custom(func(t *rapid.T) Room {
			return Room{api.Amount(rapid.IntRange(0, 5).Draw(t, "first")), api.Amount(rapid.IntRange(0, 5).Draw(t, "second"))}
		})
		whole, minute := Room{4, 8}, rapid.IntRange(0, horizon)
		p, w := New(whole), new(twin)
		for m := range w {
			w[m] = slices.Clone(whole)
		}
		var booked []booking
		for range rapid.IntRange(1, 12).Draw(t, "bookings") {
			b := booking{minute.Draw(t, "from"), minute.Draw(t, "to"), room.Draw(t, "amounts")}
			p.Book(at(b.from), at(b.to), b.amounts, true)
			for m := b.from; m < b.to; m++ {
				w[m][0], w[m][1] = w[m][0]-b.amounts[0], w[m][1]-b.amounts[1]
			}
			booked = append(booked, b)

			from, length, need := minute.Draw(t, "start"), rapid.IntRange(1, 10).Draw(t, "length"), room.Draw(t, "need")
			if got, want := p.Least(at(from), at(from+length), nil), w.least(from, from+length); !slices.Equal(got, want) {
				t.Fatalf("the least room is %v, not %v", got, want)
			}
			if got, want := p.Earliest(at(from), api.Minutes(length), need), w.earliest(from, length, need); got != want {
				t.Fatalf("the earliest start is %v, not %v", got, want)
			}
		}
		for _, b := range rapid.Permutation(booked).Draw(t, "order") {
			p.Book(at(b.from), at(b.to), b.amounts, false)
		}
		if p.Steps() != 1 || p.Next(0) != Never || !slices.Equal(p.Least(0, Never, nil), whole) {
			t.Fatalf("with everything taken back, %+v is left", p)
		}
	})
}
