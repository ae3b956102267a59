package converse

import "strings"

// Abbreviates reports whether text is a word, in any case, or at least its shortest letters.
func Abbreviates(text, word string, shortest int) bool {
	return len(text) >= shortest && len(text) <= len(word) && strings.EqualFold(text, word[:len(text)])
}

// Unquote takes off the quotes that a value may have kept through the shell.
func Unquote(text string) string {
	if len(text) >= 2 && (text[0] == '"' || text[0] == '\'') && text[len(text)-1] == text[0] {
		return text[1 : len(text)-1]
	}
	return text
}
