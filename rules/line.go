package rules

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// key is the kind of a line, as it should be spelt.
type key string

const (
	keyUnknown       key = ""
	keyDisallow      key = "Disallow"
	keyUserAgent     key = "User-agent"
	keyAllow         key = "Allow"
	keySitemap       key = "Sitemap"
	keyCrawlDelay    key = "Crawl-delay"
	keyRequestRate   key = "Request-rate"
	keyContentSignal key = "Content-Signal"
	keyContentUsage  key = "Content-Usage"
	keyNoindex       key = "Noindex"
	keyVisitTime     key = "Visit-time"
)

var (
	// usedKeys are recognised in spite of a typo, or of two if they have eight letters or more.
	usedKeys = []key{keyDisallow, keyUserAgent, keyAllow, keySitemap, keyCrawlDelay, keyRequestRate, keyContentSignal, keyContentUsage}
	allKeys  = slices.Concat(usedKeys, []key{keyNoindex, keyVisitTime, "Host", "Clean-param", "License"})
)

// A typo is a mistake that leaves the meaning of a line clear, as the format of its warning.
type typo string

const (
	typoSpelling     typo = `%s is misspelt: it is read as meant here, but many crawlers skip it; write %s`
	typoColon        typo = `%s lacks its colon: it is read as meant here, but many crawlers skip it; write %s`
	typoNoBreakSpace typo = `%s holds a no-break space: it is read as meant here, but many crawlers misread it; write %s`
)

// line is one line of the file, taken apart.
type line struct {
	number  int
	text    string // trimmed, without the comment
	value   string
	comment string // from the "#", if that touches the text
	key     key
	typo    typo // the gravest, if it has any
}

func (l *line) rule() Rule { return Rule{Line: l.number, Text: l.text, Misspelt: l.typo != ""} }

func readLine(number int, raw string) line {
	l := line{number: number}
	if hash := strings.IndexByte(raw, '#'); hash >= 0 {
		if hash > 0 && !isBlank(rune(raw[hash-1])) {
			l.comment = raw[hash:]
		}
		raw = raw[:hash]
	}
	l.text = l.trim(raw)
	if word, value, ok := strings.Cut(l.text, ":"); ok && l.setKey(l.trim(word)) {
		l.value = l.trim(value)
	} else if space := strings.IndexAny(l.text, " \t"); space >= 0 {
		if value := l.trim(l.text[space:]); !hasBlank(value) && l.setKey(l.text[:space]) {
			l.value = value
			if l.typo != typoSpelling {
				l.typo = typoColon
			}
		}
	}
	return l
}

func (l *line) setKey(word string) bool {
	for _, k := range allKeys {
		if len(word) == len(k) && strings.EqualFold(word, string(k)) {
			l.key = k
			return true
		}
	}
	// "Disallow /" before a colon is a missing colon, not a spelling.
	if word = lowerName(word); strings.Trim(word, "abcdefghijklmnopqrstuvwxyz-_ ") != "" {
		return false
	}
	for _, k := range usedKeys {
		if withinEdits(word, string(k), min(2, len(k)/4)) || k == keyAllow && word == "allowed" {
			l.key, l.typo = k, typoSpelling
			return true
		}
	}
	return false
}

// withinEdits reports whether at most n insertions, deletions, replacements or
// swaps of neighbours turn a into b, letter case aside.
func withinEdits(a, b string, n int) bool {
	if len(a) > len(b)+n || len(b) > len(a)+n {
		return false
	}
	for a != "" && b != "" && lower(a[0]) == lower(b[0]) {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return true
	}
	if n == 0 {
		return false
	}
	swapped := len(a) > 1 && len(b) > 1 && lower(a[0]) == lower(b[1]) && lower(a[1]) == lower(b[0])
	return withinEdits(a[1:], b[1:], n-1) || withinEdits(a[1:], b, n-1) || withinEdits(a, b[1:], n-1) ||
		swapped && withinEdits(a[2:], b[2:], n-1)
}

// trim drops blanks from both ends of s, and with them the no-break spaces, in
// UTF-8 or Latin-1, that come with text pasted from a web page.
func (l *line) trim(s string) string {
	for {
		s = strings.TrimFunc(s, isBlank)
		last := len(s) - 1
		switch {
		case s == "" || s[0]|s[last] < utf8.RuneSelf:
			return s
		case strings.HasPrefix(s, "\u00a0"):
			s = s[2:]
		case strings.HasSuffix(s, "\u00a0"):
			s = s[:last-1]
		case s[0] == 0xA0:
			s = s[1:]
		case s[last] == 0xA0 && s[last-1] < utf8.RuneSelf:
			s = s[:last]
		default:
			return s
		}
		l.typo = cmp.Or(l.typo, typoNoBreakSpace)
	}
}

func isBlank(c rune) bool { return c == ' ' || c == '\t' || c == '\v' || c == '\f' }

func hasBlank(s string) bool { return strings.Contains(s, " ") || strings.Contains(s, "\t") }

var agentPattern = regexp.MustCompile(`(?i)(?:^\W*user[-_ ]?agent\b[\s:;=]*|user-agent\s*:\s*)(.*)`)

// malformedAgent finds a User-agent line that no crawler will take for one: it is
// glued to the line before, follows stray bytes, or has the wrong punctuation.
func malformedAgent(text string) (name string, ok bool) {
	// The expression is too slow for every Sitemap line of a large file.
	if !strings.Contains(text, "gent") && !strings.Contains(text, "GENT") {
		return "", false
	}
	m := agentPattern.FindStringSubmatch(text)
	if m == nil {
		return "", false
	}
	return m[1], true
}
