package priority

import (
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/internal/model"
)

func TestBoundaries(t *testing.T) {
	zone := time.FixedZone("east", 9*3600)
	after := time.Date(2026, 4, 1, 0, 0, 0, 0, zone) // A Wednesday, and itself a boundary of three periods.
	for period, want := range map[model.ResetPeriod]time.Time{
		model.ResetNever:     {},
		model.ResetNow:       {},
		model.ResetDaily:     after.AddDate(0, 0, 1),
		model.ResetWeekly:    after.AddDate(0, 0, 4),
		model.ResetMonthly:   after.AddDate(0, 1, 0),
		model.ResetQuarterly: after.AddDate(0, 3, 0),
		model.ResetYearly:    after.AddDate(0, 9, 0),
	} {
		if got := Boundary(period, after); !got.Equal(want) {
			t.Errorf("period %d: got %v, want %v", period, got, want)
		}
	}
}

// In these zones summer time begins or ends at midnight.
func TestEveryDayHasOneReset(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone, err := time.LoadLocation(rapid.SampledFrom([]string{"America/Santiago", "America/Havana", "Asia/Beirut"}).Draw(t, "zone"))
		if err != nil {
			t.Fatal(err)
		}
		at := time.Unix(rapid.Int64Range(1.6e9, 1.9e9).Draw(t, "from"), 0).In(zone)
		for range 366 {
			next := Boundary(model.ResetDaily, at)
			if !next.After(at) || next.Day() == at.Day() || next.Add(-time.Second).Day() != at.Day() {
				t.Fatalf("after %v comes %v", at, next)
			}
			at = next
		}
	})
}
