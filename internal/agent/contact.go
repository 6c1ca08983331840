package agent

import (
	"slices"
	"strings"
)

// contactAt returns the URL or e-mail address that the word ua[start:end] opens or
// is part of, and where it ends. It returns "" if there is none.
func contactAt(ua string, start, end int) (contact string, next int) {
	if opensURL(ua[start:], end-start) {
		next = end
		for next < len(ua) && ua[next] > ' ' && strings.IndexByte(`;,()[]<>"'`, ua[next]) < 0 {
			next++
		}
		return strings.TrimRight(ua[start:next], "."), next
	}
	if at(ua, end) == '+' && isAlnum(at(ua, end+1)) {
		end = wordEnd(ua, end+1)
	}
	if n := markLen(ua[end:], "at"); n > 0 {
		if next = domainEnd(ua, end+n); next > 0 {
			return ua[start:next], next
		}
	}
	return "", 0
}

func opensURL(s string, wordLen int) bool {
	word := s[:wordLen]
	return at(word, 3) == '.' && hasPrefixFold(word, "www") ||
		strings.HasPrefix(s[wordLen:], "://") && isAlnum(at(s, wordLen+3)) && (hasSuffixFold(word, "http") || hasSuffixFold(word, "https"))
}

// markLen returns the length of the "@" or "." that s starts with, which may be
// spelt out against spam: "(at)", " [at] ", " dot ". It returns 0 if there is none.
func markLen(s, spelt string) int {
	if spelt == "at" && at(s, 0) == '@' {
		return 1
	}
	i := 0
	if at(s, 0) == ' ' {
		i++
	}
	closer := byte(' ')
	if c := at(s, i); c == '(' || c == '[' || c == '{' {
		closer = ")]}"[strings.IndexByte("([{", c)]
		i++
	}
	if i == 0 || at(s, i+len(spelt)) != closer || !hasPrefixFold(s[i:], spelt) {
		return 0
	}
	i += len(spelt) + 1
	if at(s, i) == ' ' {
		i++
	}
	return i
}

// maxSpeltLabels keeps a header full of "a at b dot c dot ..." from costing quadratic time.
const maxSpeltLabels = 6

// domainEnd returns the end of the mail domain at ua[i:], or 0. The last label has to
// be letters, which tells a domain from the version in Ecosia's "android@101.0".
func domainEnd(ua string, i int) int {
	for labels := 1; isAlnum(at(ua, i)); labels++ {
		end := wordEnd(ua, i)
		if n := markLen(ua[end:], "dot"); n > 0 && labels < maxSpeltLabels && isAlnum(at(ua, end+n)) {
			i = end + n
			continue
		}
		dot := strings.LastIndexByte(ua[i:end], '.')
		if last := ua[i+dot+1 : end]; (dot >= 0 || labels > 1) && len(last) >= 2 && !strings.ContainsAny(last, "0123456789_") {
			return end
		}
		break
	}
	return 0
}

// isDomain reports whether a word is a host name without a scheme. An app's
// identifier, such as com.example.app, is a domain backwards and does not count.
func isDomain(word string) bool {
	first, last := strings.IndexByte(word, '.'), strings.LastIndexByte(word, '.')
	return first > 0 && isEnding(word[last+1:]) && (first == last || !isEnding(word[:first]))
}

func isEnding(label string) bool {
	return slices.ContainsFunc(words.DomainEndings, func(ending string) bool { return len(ending) == len(label) && hasPrefixFold(label, ending) })
}
