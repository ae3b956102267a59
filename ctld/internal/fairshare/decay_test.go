package fairshare

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const week = 7 * 24 * time.Hour

func TestDecayOfSevenDays(t *testing.T) {
	d := Decay{HalfLife: week, Period: 5 * time.Minute}
	if got := d.Factor(300 * time.Second); math.Abs(got-0.99965631) > 5e-9 {
		t.Errorf("300 s leave %.9f", got)
	}
	near(t, "what a half-life leaves", d.Factor(week), 0.500073)
	near(t, "a period's charge, over its length", d.Accrued(300*time.Second)/300, 0.99965631)

	off := Decay{Period: time.Minute}
	near(t, "what is left without decay", off.Factor(week), 1)
	near(t, "the charge without decay", off.Accrued(time.Hour), 3600)
	near(t, "a continuous charge, in half-lives", Decay{HalfLife: week}.Accrued(100*week)/week.Seconds(), 1/0.693-0.5/week.Seconds())
}

func TestAccruedEqualsChargingEachPeriod(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := Decay{
			HalfLife: time.Duration(rapid.IntRange(1, 1_000_000).Draw(t, "half-life")) * time.Minute,
			Period:   time.Duration(rapid.IntRange(1, 60).Draw(t, "period")) * time.Minute,
		}
		elapsed := time.Duration(rapid.IntRange(0, 200_000).Draw(t, "elapsed")) * time.Second
		var want float64
		for left := elapsed; left > 0; left -= d.Period {
			step := min(left, d.Period).Seconds()
			want = (want + step) * math.Pow(1-0.693/d.HalfLife.Seconds(), step)
		}
		if got := d.Accrued(elapsed); !(math.Abs(got-want) <= want*1e-9) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
