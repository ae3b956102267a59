package calendar

import (
	"testing"
	"time"
	_ "time/tzdata" // The machine may have no zones of its own.

	"github.com/sluice-hpc/sluice/pkg/api"
)

// inBerlin returns a time there. Its clocks go forward on Sunday, 31 March 2030.
func inBerlin(t *testing.T, text string) time.Time {
	t.Helper()
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	at, err := time.ParseInLocation("2006-01-02 15:04", text, zone)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func halfHour(start time.Time, repeat api.Recurrence) *Reservation {
	return &Reservation{Reservation: &api.Reservation{Start: start.UTC(), End: start.Add(30 * time.Minute).UTC(), Repeat: repeat}, Zone: start.Location()}
}

func TestWindowsKeepTheirTimeOfDay(t *testing.T) {
	friday := inBerlin(t, "2030-03-29 09:00")
	for _, c := range []struct {
		repeat    api.Recurrence
		now, want string
	}{
		{"", "2030-03-29 09:29", "2030-03-29 09:00"},
		{api.RepeatHourly, "2030-03-29 09:30", "2030-03-29 10:00"},
		{api.RepeatDaily, "2030-03-31 09:10", "2030-03-31 09:00"},
		{api.RepeatDaily, "2035-12-01 09:30", "2035-12-02 09:00"},
		{api.RepeatWeekday, "2030-03-29 10:00", "2030-04-01 09:00"},
		{api.RepeatWeekend, "2030-03-31 10:00", "2030-04-06 09:00"},
		{api.RepeatWeekly, "2030-03-29 10:00", "2030-04-05 09:00"},
	} {
		if w, ok := halfHour(friday, c.repeat).Window(inBerlin(t, c.now)); !ok || !w.Start.Equal(inBerlin(t, c.want)) || w.End.Sub(w.Start) != 30*time.Minute {
			t.Errorf("%s at %s: the window is %v, %v, and should begin %s", c.repeat, c.now, w, ok, c.want)
		}
	}
	if w, ok := halfHour(friday, "").Window(friday.Add(30 * time.Minute)); ok {
		t.Errorf("one that has ended has the window %v", w)
	}
}

func TestMeets(t *testing.T) {
	friday := inBerlin(t, "2030-03-29 09:00")
	weekdays := halfHour(friday, api.RepeatWeekday)
	for start, want := range map[string]bool{"2031-01-06 09:29": true, "2031-01-06 09:30": false, "2031-01-05 09:00": false} {
		if got := weekdays.Meets(halfHour(inBerlin(t, start), api.RepeatWeekly), friday); got != want {
			t.Errorf("weekdays at nine and every week from %s: they meet is %v", start, got)
		}
	}
}
