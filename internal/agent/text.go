package agent

import (
	"strings"
	"unicode/utf8"
)

// folded maps the bytes that words are made of to lower case, and all others to 0.
// Bytes outside ASCII count as letters, so that no name ends inside a character.
var folded = func() (table [256]byte) {
	for c := range 256 {
		switch b := byte(c); {
		case isUpper(b):
			table[c] = b + 'a' - 'A'
		case isLower(b), isDigit(b), b >= utf8.RuneSelf:
			table[c] = b
		}
	}
	return table
}()

func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isAlnum(c byte) bool  { return folded[c] != 0 }
func isJoiner(c byte) bool { return c == '-' || c == '_' || c == '.' }

func lower(c byte) byte {
	if isUpper(c) {
		return c + 'a' - 'A'
	}
	return c
}

// at returns s[i], or 0 outside s, which spares look-ahead its bounds checks.
func at(s string, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

func hasSuffixFold(s, suffix string) bool {
	return len(s) >= len(suffix) && hasPrefixFold(s[len(s)-len(suffix):], suffix)
}

// wordEnd returns the end of the word that covers s[i]. Hyphens, underscores and
// dots inside a word belong to it: Bad-Bot holds no word "Bot".
func wordEnd(s string, i int) int {
	for i < len(s) && (isAlnum(s[i]) || isJoiner(s[i]) && isAlnum(at(s, i+1))) {
		i++
	}
	return i
}

// trimToWords drops what surrounds the words of a name, such as the star of "Friend*".
func trimToWords(s string) string {
	return strings.TrimFunc(s, func(c rune) bool { return c < utf8.RuneSelf && !isAlnum(byte(c)) })
}
