package slurmtext

import (
	"fmt"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/pkg/api"
)

const secondsPerDay = 24 * 60 * 60

// ParseMinutes reads a time limit: "M", "M:S", "H:M:S", "D-H", "D-H:M" or
// "D-H:M:S". Any part may exceed its usual range, and seconds round up.
// "INFINITE", "UNLIMITED" and "-1" give api.Unlimited.
func ParseMinutes(text string) (api.Minutes, error) {
	if text == "-1" || strings.EqualFold(text, "INFINITE") || strings.EqualFold(text, "UNLIMITED") {
		return api.Unlimited, nil
	}
	seconds, err := ParseSeconds(text)
	return api.Minutes((seconds + 59) / 60), err
}

// ParseSeconds reads the finite forms of ParseMinutes without rounding.
func ParseSeconds(text string) (int64, error) {
	const longest = (int64(api.Unlimited) - 1) * 60
	days, clock, dated := strings.Cut(text, "-")
	if !dated {
		days, clock = "0", text
	} else if clock == "" {
		clock = "0"
	}
	parts := append([]string{days}, strings.SplitN(clock, ":", 3)...)
	weights := []int64{secondsPerDay, 3600, 60, 1}
	if !dated && len(parts) < 4 {
		weights = []int64{secondsPerDay, 60, 1}
	}
	var seconds int64
	for i, part := range parts {
		n, ok := number(part, longest)
		if !ok {
			return 0, fmt.Errorf("%q is not a length of time such as 30, 1:30:00 or 2-12", text)
		}
		seconds += n * weights[i]
	}
	if seconds > longest {
		return 0, fmt.Errorf("%q is longer than %d days", text, longest/secondsPerDay)
	}
	return seconds, nil
}

// FormatMinutes writes a time limit as scontrol and sacct do: "01:00:00",
// "2-00:00:00" or "UNLIMITED".
func FormatMinutes(m api.Minutes) string {
	if m == api.Unlimited {
		return "UNLIMITED"
	}
	return FormatSeconds(int64(m) * 60)
}

// FormatSeconds writes a length of time as "[D-]HH:MM:SS", or "INVALID" if it is negative.
func FormatSeconds(seconds int64) string {
	if seconds < 0 || seconds >= secondsPerDay {
		return FormatSecondsShort(seconds)
	}
	return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

// FormatSecondsShort writes a length of time as squeue and sinfo do: "0:05",
// "1:00:00", "2-00:00:00", or "INVALID" if it is negative.
func FormatSecondsShort(seconds int64) string {
	d, h, m, s := seconds/secondsPerDay, seconds/3600%24, seconds/60%60, seconds%60
	switch {
	case seconds < 0:
		return "INVALID"
	case d > 0:
		return fmt.Sprintf("%d-%02d:%02d:%02d", d, h, m, s)
	case h > 0:
		return fmt.Sprintf("%d:%02d:%02d", h, m, s)
	default:
		return fmt.Sprintf("%d:%02d", m, s)
	}
}

// FormatCPUTime writes measured CPU time as sacct does: "MM:SS.mmm" if it is
// under an hour and has a fraction, and otherwise like FormatSeconds.
func FormatCPUTime(d time.Duration) string {
	seconds := int64(d / time.Second)
	if d >= time.Hour || d%time.Second < time.Millisecond {
		return FormatSeconds(seconds)
	}
	return fmt.Sprintf("%02d:%02d.%03d", seconds/60, seconds%60, d.Milliseconds()%1000)
}
