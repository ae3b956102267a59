package slurmtext

import (
	"os"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"
)

// FormatTime writes a moment in the local zone as SLURM_TIME_FORMAT asks. The zero time is "Unknown".
func FormatTime(t time.Time) string { return TimeFormatFromEnvironment().Format(t.Local(), time.Now()) }

// TimeFormat is a value of SLURM_TIME_FORMAT: "standard" or empty, "relative",
// or a format for strftime. Anything else counts as standard.
type TimeFormat string

// TimeFormatFromEnvironment returns the value of SLURM_TIME_FORMAT.
func TimeFormatFromEnvironment() TimeFormat { return TimeFormat(os.Getenv("SLURM_TIME_FORMAT")) }

// Format writes t in its own zone. The zero time is "Unknown".
func (f TimeFormat) Format(t, now time.Time) string {
	switch {
	case t.IsZero():
		return "Unknown"
	case f == "relative":
		return strftime.Format(relativeFormat(t, now.In(t.Location())), t)
	case strings.Contains(string(f), "%"):
		return strftime.Format(string(f), t)
	default:
		return t.Format("2006-01-02T15:04:05")
	}
}

// relativeFormat says less about a moment the further it is from today.
func relativeFormat(t, now time.Time) string {
	day := func(t time.Time) int64 {
		return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
	}
	switch days := day(t) - day(now); {
	case days == 0:
		return "%H:%M:%S"
	case t.Year() != now.Year():
		return "%-d %b %Y"
	case days == -1:
		return "Ystday %H:%M"
	case days == 1:
		return "Tomorr %H:%M"
	case days > 1 && days < 7:
		return "%a %H:%M"
	default:
		return "%-d %b %H:%M"
	}
}
