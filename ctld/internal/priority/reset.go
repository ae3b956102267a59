package priority

import (
	"time"

	"github.com/robfig/cron/v3"

	"github.com/sluice-hpc/sluice/internal/model"
)

var resets = map[model.ResetPeriod]cron.Schedule{
	model.ResetDaily:     schedule("@daily"),
	model.ResetWeekly:    schedule("@weekly"),
	model.ResetMonthly:   schedule("@monthly"),
	model.ResetQuarterly: schedule("0 0 1 1,4,7,10 *"),
	model.ResetYearly:    schedule("@yearly"),
}

func schedule(spec string) cron.Schedule {
	parsed, err := cron.ParseStandard(spec)
	if err != nil {
		panic(err)
	}
	return parsed
}

// Boundary returns the first reset of usage that is strictly after a time: the start of a day in that
// time's location. It is zero for a period that does not recur.
func Boundary(period model.ResetPeriod, after time.Time) time.Time {
	recurring, ok := resets[period]
	if !ok {
		return time.Time{}
	}
	// The date is found in UTC, since cron passes over a midnight that summer time skips.
	year, month, day := after.Date()
	year, month, day = recurring.Next(time.Date(year, month, day, 0, 0, 0, 0, time.UTC)).Date()
	next := time.Date(year, month, day, 0, 0, 0, 0, after.Location())
	if next.Day() != day {
		_, next = next.ZoneBounds()
	}
	return next
}
