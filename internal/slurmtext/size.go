package slurmtext

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// Unit is a power of 1024.
type Unit int

// The units. Plain has no suffix.
const (
	Plain Unit = iota
	Kilo
	Mega
	Giga
	Tera
	Peta
)

const unitLetters = "KMGTP"

// largest is the most whole units that an api.Amount in a request may hold.
const largest = int64(api.MaxAmount / api.One)

// ParseUnit reads one of the letters K, M, G, T and P, in either case.
func ParseUnit(text string) (Unit, error) {
	at := strings.Index(unitLetters, strings.ToUpper(text))
	if len(text) != 1 || at < 0 {
		return Plain, fmt.Errorf("%q is not one of the units K, M, G, T and P", text)
	}
	return Unit(at + 1), nil
}

// String returns the unit's suffix.
func (u Unit) String() string {
	if u == Plain {
		return ""
	}
	return unitLetters[u-1 : u]
}

// scaled reads a whole number with an optional unit, which may be followed by
// "B", and returns it in the base unit, rounded up.
func scaled(text string, base Unit) (int64, bool) {
	digits, suffix := cutDigits(text)
	unit := base
	if suffix != "" {
		var err error
		if unit, err = ParseUnit(suffix[:1]); err != nil || (len(suffix) > 1 && !strings.EqualFold(suffix[1:], "B")) {
			return 0, false
		}
	}
	if unit < base {
		shift := 10 * (base - unit)
		n, ok := number(digits, largest<<shift)
		return (n + 1<<shift - 1) >> shift, ok
	}
	shift := 10 * (unit - base)
	n, ok := number(digits, largest>>shift)
	return n << shift, ok
}

// ParseMiB reads a size such as "500", "4G" or "256MB". Without a unit it is in
// MiB, and K rounds up.
func ParseMiB(text string) (int64, error) {
	n, ok := scaled(text, Mega)
	if !ok {
		return 0, fmt.Errorf("%q is not a size such as 500M or 4G: a whole number, at most %s", text, FormatMiB(largest))
	}
	return n, nil
}

// ParseCount reads a count, in which the suffixes K to P multiply by powers of 1024.
func ParseCount(text string) (int64, error) {
	n, ok := scaled(text, Plain)
	if !ok {
		return 0, fmt.Errorf("%q is not a whole number from 0 to %s", text, Scale{}.Format(float64(largest), Plain))
	}
	return n, nil
}

// FormatMiB writes a size in the largest unit that loses nothing: "1500M", "2G", "1.50G".
func FormatMiB(mib int64) string { return Scale{}.Format(float64(mib), Mega) }

// Scale chooses the unit that a quantity is printed in. The zero value takes
// the largest in which the quantity is whole or a half.
type Scale struct {
	Keep bool // Leave it in its own unit, as for --noconvert.
	To   Unit // If not Plain, always use this one, as for --units.
}

// Format writes n of the given unit. Zero has no suffix, and a fraction has two decimals.
func (s Scale) Format(n float64, unit Unit) string {
	switch {
	case n == 0:
		return "0"
	case s.To != Plain:
		n, unit = math.Ldexp(n, 10*int(unit-s.To)), s.To
	case !s.Keep:
		for unit < Peta && n >= 1024 && int64(n)%512 == 0 {
			n, unit = n/1024, unit+1
		}
	}
	decimals := 2
	if n == math.Trunc(n) {
		decimals = 0
	}
	return strconv.FormatFloat(n, 'f', decimals, 64) + unit.String()
}
