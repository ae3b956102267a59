// Package slurmtext reads and writes values as Slurm spells them.
//
// Parsers accept what Slurm's commands accept. Their errors quote the value and
// say what was expected; the caller adds the option's name. Formatters never fail.
package slurmtext

import "strconv"

// number reads an unsigned decimal no greater than limit: digits only, with no sign or blank.
func number(text string, limit int64) (int64, bool) {
	n, err := strconv.ParseUint(text, 10, 63)
	return int64(n), err == nil && int64(n) <= limit
}

// cutDigits splits text after its leading digits.
func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return text[:i], text[i:]
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }
