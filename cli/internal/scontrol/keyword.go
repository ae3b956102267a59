package scontrol

import "strings"

// keyword is a word of scontrol's language. It may be typed in any case, and
// cut to any start that no other word of its list shares.
type keyword struct {
	name string
	// wins is the length from which a start that others share still means this
	// word, as "job" means JobId. Zero is never.
	wins int
}

func (k keyword) key() keyword { return k }

// find returns the member of a list that a word means.
func find[T interface{ key() keyword }](list []T, word string) (found T, ok bool) {
	var winner *T
	matches := 0
	for i, member := range list {
		k := member.key()
		switch {
		case word == "" || len(word) > len(k.name) || !strings.EqualFold(word, k.name[:len(word)]):
			continue
		case len(word) == len(k.name):
			return member, true
		case winner == nil && k.wins > 0 && len(word) >= k.wins:
			winner = &list[i]
		}
		found, matches = member, matches+1
	}
	if winner != nil {
		return *winner, true
	}
	return found, matches == 1
}
