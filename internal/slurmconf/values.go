package slurmconf

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/internal/slurmtext"
	"github.com/sluice-hpc/sluice/pkg/api"
)

// A kind is the form of a key's value.
type kind uint8

const (
	text     kind = iota
	short         // A number up to 65535.
	long          // A number up to 2^32-1.
	mebibyte      // A size in MiB.
	boolean
	duration // A time limit: minutes, or [D-]H:M:S.
	ports    // A port or a range of them.
	logLevel
)

// unlimited is the number that UNLIMITED and INFINITE stand for.
const unlimited = math.MaxInt64

// maxUnits is the most MiB, or units of another resource, that a node may have.
const maxUnits = int64(api.MaxAmount / api.One)

func (k kind) check(value string) (err error) {
	switch k {
	case short:
		if err = checkNumber(value, math.MaxUint16); strings.HasSuffix(fold(value), "k") {
			err = errors.New("expected a whole number, without a unit")
		}
	case long:
		err = checkNumber(value, math.MaxUint32)
	case mebibyte:
		if err = checkNumber(value, maxUnits); err != nil {
			err = fmt.Errorf("%w of MiB, without a unit", err)
		}
	case boolean:
		_, err = parseBoolean(value)
	case duration:
		_, err = slurmtext.ParseMinutes(value)
	case ports:
		low, high, isRange := strings.Cut(strings.Trim(value, "[]"), "-")
		if err = checkNumber(low, math.MaxUint16); err == nil && isRange {
			err = checkNumber(high, math.MaxUint16)
		}
	case logLevel:
		if !oneOf(value, "quiet fatal error info verbose debug debug2 debug3 debug4 debug5") && checkNumber(value, 9) != nil {
			err = errors.New("expected a log level, such as info")
		}
	case text:
	}
	return err
}

func checkNumber(value string, most int64) error {
	if n, ok := parseNumber(value); !ok || n > most && n != unlimited {
		return fmt.Errorf("expected a whole number from 0 to %d", most)
	}
	return nil
}

// parseNumber reads a number as Slurm does: 010 is octal, 0x10 is hexadecimal
// and 1k is 1024.
func parseNumber(value string) (int64, bool) {
	if oneOf(value, "UNLIMITED INFINITE") {
		return unlimited, true
	}
	digits, kilo := strings.CutSuffix(fold(value), "k")
	n, err := strconv.ParseInt(digits, 0, 52)
	if kilo {
		n *= 1024
	}
	goOnly := strings.Contains(digits, "_") || strings.HasPrefix(digits, "0b") || strings.HasPrefix(digits, "0o")
	return n, err == nil && n >= 0 && !goOnly
}

func parseBoolean(value string) (bool, error) {
	if yes := oneOf(value, "yes up true 1"); yes || oneOf(value, "no down false 0") {
		return yes, nil
	}
	return false, errors.New("expected YES or NO")
}

// oneOf reports whether a value is, in any case, one of the words that spaces part.
func oneOf(value, words string) bool {
	return slices.ContainsFunc(strings.Fields(words), func(word string) bool { return strings.EqualFold(word, value) })
}

// choice returns the value of a key in lower case, and refuses any but the given words.
func (l *loader) choice(p pair, words string) string {
	if p.given() && !oneOf(p.value, words) {
		l.refuseWord(p, p.value, words)
	}
	return fold(p.value)
}

// choices is choice for a list.
func (l *loader) choices(p pair, words string) (chosen []string) {
	for _, word := range p.words() {
		if !oneOf(word, words) {
			l.refuseWord(p, word, words)
		}
		chosen = append(chosen, fold(word))
	}
	return chosen
}

func (l *loader) refuseWord(p pair, word, words string) {
	l.faultf(p.at, "%s: %.60q is not one of %s", p.key, word, strings.Join(strings.Fields(words), ", "))
}

// minutes returns a count of minutes as a time limit.
func minutes(n int64) api.Minutes { return api.Minutes(min(n, int64(api.Unlimited))) }
