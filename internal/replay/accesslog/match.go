package accesslog

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxTries bounds the search for where a line's fields end, since a client chooses some of their text.
const maxTries = 500

// matcher cuts lines into the fields of a format.
type matcher struct {
	format *Format
	texts  []string // one for each part
	values values
	tries  int

	furthest int  // the last part that was reached
	cutOff   bool // it was in quotes that never closed
}

// match cuts up a line that fits the format as a whole. The values last until the next call.
func (m *matcher) match(f *Format, line string) (*values, bool) {
	m.format, m.tries, m.furthest, m.cutOff = f, 0, 0, false
	if rest, ok := strings.CutPrefix(line, f.prefix); !ok || !m.matchFrom(0, rest) {
		return nil, false
	}
	m.values = values{}
	for i, text := range m.texts {
		if f.parts[i].withArgs && f.escape == "" && !strings.Contains(text, "?") {
			text = strings.TrimSuffix(text, "-") // an empty $args
		}
		if f.escape != "none" && strings.Contains(text, `\`) {
			text = escapePattern.ReplaceAllStringFunc(text, unescape)
		}
		m.values.set(f.parts[i].variable, text)
	}
	return &m.values, true
}

// misfit says where the last match failed.
func (m *matcher) misfit() error {
	if m.cutOff {
		return errCutOff
	}
	return fmt.Errorf("%w at or just after %s", errMisfit, m.format.parts[m.furthest].name)
}

// matchFrom gives part i the shortest text with which the later parts fit too.
func (m *matcher) matchFrom(i int, s string) bool {
	if i == len(m.format.parts) {
		return s == ""
	}
	p := &m.format.parts[i]
	shortest, longest := m.extent(p, s)
	if i >= m.furthest {
		m.furthest, m.cutOff = i, longest < 0
	}
	next := p.suffix
	if next == "" && i+1 < len(m.format.parts) {
		next = "/"
	} else if next == "" {
		shortest = len(s)
	}
	for end := shortest; end <= longest && m.tries < maxTries; end++ {
		m.tries++
		skip := strings.Index(s[end:min(len(s), longest+len(next))], next)
		if skip < 0 {
			break
		}
		end += skip
		m.texts = append(m.texts[:i], s[:end])
		if m.matchFrom(i+1, s[end+len(p.suffix):]) {
			return true
		}
	}
	return false
}

// extent returns the bounds of the length of p's text at the start of s.
func (m *matcher) extent(p *part, s string) (shortest, longest int) {
	spaced := p.suffix == "" || p.suffix[0] == ' '
	switch {
	case p.digits:
		return 0, len(s) - len(strings.TrimLeft(s, "0123456789-"))
	case p.quoted:
		longest = m.closingQuote(p, s)
		if strings.HasPrefix(p.suffix, `"`) {
			return max(0, longest), longest
		}
	case p.field == timestamp:
		// A user's name may have a bracket in it, but the time that follows has none.
		before, _, _ := strings.Cut(s, "[")
		longest = len(before)
	case p.spaces, !spaced:
		longest = len(s)
	default:
		return wordsEnd(s)
	}
	if p.suffix != "" {
		for range strings.Count(p.sample, p.suffix[:1]) {
			shortest += strings.IndexByte(s[shortest:], p.suffix[0]) + 1
		}
	}
	return shortest, longest
}

// wordsEnd measures a word, or a list of them as in X-Forwarded-For ("a, b") and in
// nginx's upstream variables ("a, b : c"). A list may end at any of its colons.
func wordsEnd(s string) (shortest, longest int) {
	shortest = len(s)
	for i := 0; i < len(s); i++ {
		if s[i] > ' ' || s[i] == ' ' && i > 0 && s[i-1] == ',' {
			continue
		}
		shortest = min(shortest, i)
		if !strings.HasPrefix(s[i:], " : ") {
			return shortest, i
		}
		i += len(" :")
	}
	return shortest, len(s)
}

// closingQuote returns -1 if there is none. For servers that do not escape, a quote
// closes a field only before white space, or before what the format has there.
func (m *matcher) closingQuote(p *part, s string) int {
	for end := 0; ; end++ {
		next := strings.IndexByte(s[end:], '"')
		if next < 0 {
			return -1
		}
		end += next
		backslashes := end - len(strings.TrimRight(s[:end], `\`))
		if backslashes%2 == 1 && m.format.escape != "none" {
			continue
		}
		if end+1 == len(s) || s[end+1] <= ' ' || !strings.HasPrefix(p.suffix, `"`) || strings.HasPrefix(p.suffix, s[end:end+2]) {
			return end
		}
	}
}

// escapePattern is one of Apache's escapes (\" \n \xe4), nginx's (\x22) or JSON's. Any other backslash is left alone.
var escapePattern = regexp.MustCompile(`\\(?:x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|[abfnrtv"\\])`)

func unescape(escape string) string {
	plain, _ := strconv.Unquote(`"` + escape + `"`)
	return cmp.Or(plain, escape)
}
