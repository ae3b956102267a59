package slurmtext

import (
	"fmt"
	"strings"
	"time"
)

// lastUnix is the end of the year 9999, past which a time cannot be encoded.
const lastUnix = 253402214399

// ParseTime reads a moment as sbatch --begin does, in now's zone. It is a date
// ("2030-01-02", "MM/DD[/YY]", "MM.DD[.YY]", "MMDD[YY]", "today", "tomorrow"), a
// time of day ("HH:MM[:SS][AM|PM]", "midnight", "noon", "elevenses", "fika",
// "teatime") or both, parted by "T", "-" or a blank; or "now[+-COUNT[UNIT]]"; or
// "utsSECONDS". A missing day or year is the next on which that moment comes.
func ParseTime(text string, now time.Time) (time.Time, error) { return parseMoment(text, now, false) }

// ParsePastTime is ParseTime for sacct: a missing day is today, and a missing
// year is the last in which that month began.
func ParsePastTime(text string, now time.Time) (time.Time, error) {
	return parseMoment(text, now, true)
}

// moment is what a text has said so far.
type moment struct {
	dated, yearless, timed bool
	year, month, day       int
	hour, minute, second   int
}

func parseMoment(text string, now time.Time, past bool) (time.Time, error) {
	t, ok := readMoment(strings.ToLower(strings.TrimSpace(text)), now.Truncate(time.Second), past)
	if !ok || t.Unix() > lastUnix || t.Year() < 1 {
		return time.Time{}, fmt.Errorf("%q is not a time such as 16:00, 2030-01-02T03:04:05 or now+1hour", text)
	}
	return t, nil
}

func readMoment(text string, now time.Time, past bool) (time.Time, bool) {
	if digits, found := strings.CutPrefix(text, "uts"); found {
		seconds, ok := number(digits, lastUnix)
		return time.Unix(seconds, 0).In(now.Location()), ok
	}
	if offset, found := strings.CutPrefix(text, "now"); found {
		seconds, ok := readOffset(strings.TrimSpace(offset))
		return time.Unix(now.Unix()+seconds, 0).In(now.Location()), ok
	}
	var m moment
	for text != "" {
		var ok bool
		if text, ok = m.read(text, now); !ok {
			return time.Time{}, false
		}
	}
	return m.resolve(now, past), m.dated || m.timed
}

// readOffset reads what follows "now", in seconds.
func readOffset(text string) (int64, bool) {
	if text == "" {
		return 0, true
	}
	digits, unit := cutDigits(strings.TrimSpace(text[1:]))
	count, ok := number(digits, lastUnix)
	switch strings.TrimSpace(unit) {
	case "", "second", "seconds":
	case "minute", "minutes":
		count *= 60
	case "hour", "hours":
		count *= 3600
	case "day", "days":
		count *= secondsPerDay
	case "week", "weeks":
		count *= 7 * secondsPerDay
	default:
		return 0, false
	}
	if text[0] == '-' {
		return -count, ok
	}
	return count, ok && text[0] == '+'
}

// read takes one word, separator, date or time of day from the front of text.
func (m *moment) read(text string, now time.Time) (rest string, ok bool) {
	for days, word := range [...]string{"today", "tomorrow"} {
		if rest, found := strings.CutPrefix(text, word); found && !m.dated {
			m.dated, m.year, m.month, m.day = true, now.Year(), int(now.Month()), now.Day()+days
			return rest, true
		}
	}
	for word, hour := range map[string]int{"midnight": 0, "elevenses": 11, "noon": 12, "fika": 15, "teatime": 16} {
		if rest, found := strings.CutPrefix(text, word); found && !m.timed {
			m.timed, m.hour = true, hour
			return rest, true
		}
	}
	digits, after := cutDigits(text)
	switch {
	case digits == "":
		return text[1:], strings.ContainsAny(text[:1], " \t-t")
	case strings.HasPrefix(after, ":"):
		return m.readClock(text)
	default:
		return m.readDate(text)
	}
}

// numbers takes up to three runs of digits, parted by sep, from the front of text.
func numbers(text string, sep byte) (parts []string, rest string) {
	for {
		digits, after := cutDigits(text)
		parts = append(parts, digits)
		if len(parts) == 3 || len(after) < 2 || after[0] != sep || !isDigit(after[1]) {
			return parts, after
		}
		text = after[1:]
	}
}

// within stores the value of digits if it lies from low to high.
func within(into *int, digits string, low, high int64) bool {
	n, ok := number(digits, high)
	*into = int(n)
	return ok && n >= low
}

func (m *moment) readClock(text string) (rest string, ok bool) {
	parts, rest := numbers(text, ':')
	if m.timed || len(parts) < 2 {
		return "", false
	}
	parts = append(parts, "00")
	m.timed = true
	ok = len(parts[1]) == 2 && len(parts[2]) == 2 &&
		within(&m.hour, parts[0], 0, 23) && within(&m.minute, parts[1], 0, 59) && within(&m.second, parts[2], 0, 59)
	rest = strings.TrimLeft(rest, " \t")
	if after, found := strings.CutPrefix(rest, "am"); found {
		ok = ok && m.hour <= 12
		m.hour, rest = m.hour%12, after
	} else if after, found := strings.CutPrefix(rest, "pm"); found {
		ok = ok && m.hour <= 12
		m.hour, rest = m.hour%12+12, after
	}
	return rest, ok
}

func (m *moment) readDate(text string) (rest string, ok bool) {
	if m.dated {
		return "", false
	}
	m.dated = true
	digits, rest := cutDigits(text)
	var parts []string
	switch iso, after := numbers(text, '-'); {
	case len(iso) == 3 && len(digits) == 4:
		return after, len(iso[1]) == 2 && len(iso[2]) == 2 &&
			within(&m.year, iso[0], 1900, 9999) && within(&m.month, iso[1], 1, 12) && within(&m.day, iso[2], 1, 31)
	case len(digits) == 4:
		parts = []string{digits[:2], digits[2:]}
	case len(digits) == 6:
		parts = []string{digits[:2], digits[2:4], digits[4:]}
	case strings.HasPrefix(rest, "/") || strings.HasPrefix(rest, "."):
		parts, rest = numbers(text, rest[0])
	}
	if len(parts) < 2 || !within(&m.month, parts[0], 1, 12) || !within(&m.day, parts[1], 1, 31) {
		return "", false
	}
	if m.yearless = len(parts) == 2; m.yearless {
		return rest, true
	}
	ok = len(parts[2]) == 2 && within(&m.year, parts[2], 0, 99)
	m.year += 2000
	return rest, ok
}

func (m *moment) resolve(now time.Time, past bool) time.Time {
	at := func(year, month, day int) time.Time {
		return time.Date(year, time.Month(month), day, m.hour, m.minute, m.second, 0, now.Location())
	}
	year, month, day := now.Year(), int(now.Month()), now.Day()
	switch {
	case !m.dated:
		if !past && !at(year, month, day).After(now) {
			day++
		}
		return at(year, month, day)
	case !m.yearless:
		year = m.year
	case past && m.month > month:
		year--
	case !past && !at(year, m.month, m.day).After(now):
		year++
	}
	return at(year, m.month, m.day)
}
