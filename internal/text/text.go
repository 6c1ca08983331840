// Package text makes a client's words fit to keep and to show.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Shorten returns at most limit bytes of s, cut between characters and marked if cut.
func Shorten(s string, limit int) string {
	const mark = "…"
	if len(s) <= limit {
		return s
	}
	end := max(0, limit-len(mark))
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + mark
}

// Clip is Shorten, but returns a copy, so that keeping it does not keep a whole request.
func Clip(s string, limit int) string { return strings.Clone(Shorten(s, limit)) }

// Printable spells out whatever a terminal would obey or hide: control
// characters, direction overrides and bytes that are not UTF-8.
func Printable(s string) string {
	if !strings.ContainsFunc(s, unprintable) {
		return s
	}
	var out strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if unprintable(r) {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		} else {
			out.WriteRune(r)
		}
		s = s[size:]
	}
	return out.String()
}

func unprintable(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }

// Duration writes d as a Caddyfile would: 90s is "1m30s", an hour is "1h" and a week is "7d".
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	if d >= 2*day && d%day == 0 {
		return strconv.Itoa(int(d/day)) + "d"
	}
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// Moment writes t in UTC, to the second.
func Moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// PrintableJSON escapes the characters that JSON allows in a string and a
// terminal obeys. The document means the same afterwards.
func PrintableJSON(document string) string {
	var out strings.Builder
	for _, r := range document {
		if r < '\x7f' || !unprintable(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// Loggable cuts a client's text short, and escapes what JSON lets through and a terminal obeys, such as C1 controls.
func Loggable(s string) string {
	const limit = 300
	return Printable(Shorten(s, limit))
}
