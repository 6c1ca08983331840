package rules

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

func (w *linter) checkLine(l *line) {
	switch {
	case l.key == keySitemap && !isWebURL(l.value):
		w.warn(l, `%s will not be fetched, since it is not a whole URL; write it as in "Sitemap: https://example.com/sitemap.xml"`)
	case l.key == keyNoindex && l.value == "/":
		w.warn(l, `%s keeps no crawler out; write "Disallow: /"`)
	case l.key != keyUnknown:
	case strings.HasPrefix(l.text, byteOrderMark):
		w.warn(l, `%s is ignored because a byte order mark stands before it; delete that invisible character`)
	case strings.Contains(l.text, "\x00"):
		w.warn(l, `%s is ignored because it holds zero bytes, as UTF-16 does; save the file as UTF-8 text`)
	case isWebURL(l.text):
		w.warn(l, `%s is ignored; if it is a sitemap, put "Sitemap: " before it on the same line`)
	default:
		w.warn(l, `%s is not a line that crawlers know, so it is ignored; correct it, or start it with "#" to make it a comment`)
	}
	if l.typo != "" && l.key != keyUnknown {
		w.warn(l, string(l.typo), string(l.key)+": "+l.value)
	}
}

func (w *linter) checkName(l *line) {
	name := trimName(l.value)
	switch stray := strings.IndexFunc(name, isStrayInName); {
	case name == "*":
	case name == "":
		w.warn(l, `%s names no crawler, so it binds nobody; add a name, or "*" for all`)
	case strings.Contains(name, "llow:"):
		w.warn(l, `%s is read as one long name, so it binds nobody; put the rule on a line of its own`)
	case strings.HasPrefix(name, "Mozilla/") || strings.Contains(name, "://"):
		w.warn(l, `%s looks like a whole User-Agent header, which crawlers do not answer to; give the crawler's name alone, as in "Googlebot"`)
	case strings.Contains(name, ",") || hasBlank(name) && countCrawlers(name) > 1:
		w.warn(l, `%s is read as one name, so it binds none of those listed; give each its own User-agent line`)
	case strings.Contains(name, "*"):
		w.warn(l, `%s binds nobody, since "*" is no wildcard inside a name; write the crawler's exact name, or "*" alone`)
	case strings.EqualFold(name, "all") || strings.EqualFold(name, "any") || strings.EqualFold(name, "everyone"):
		w.warn(l, `%s binds only a crawler of that name; write "User-agent: *" for all`)
	case stray >= 0 && !strings.Contains(name, "("):
		_, size := utf8.DecodeRuneInString(name[stray:])
		w.warn(l, `%s has %s in the name, which no crawler answers to; type the name again, in ASCII and without punctuation`, name[stray:stray+size])
	}
}

// countCrawlers counts the words that are a crawler's name by themselves.
func countCrawlers(name string) (n int) {
	for word := range strings.FieldsSeq(lowerName(name)) {
		if strings.HasSuffix(word[1:], "bot") || strings.HasSuffix(word[1:], "spider") {
			n++
		}
	}
	return n
}

// isStrayInName knows what word processors and lists leave in a name.
func isStrayInName(c rune) bool {
	return !unicode.IsLetter(c) && (strings.ContainsRune(`"<>|;\`, c) || c > unicode.MaxASCII || unicode.IsControl(c) && c != '\t')
}

func (w *linter) checkPath(l *line) {
	switch path := l.value; {
	case path == "" && l.key == keyAllow:
		w.warn(l, `%s has no effect; write "Allow: /" to allow everything, or "Disallow: /" to allow nothing`)
	case path == "":
	case isWebURL(path):
		w.warn(l, `%s never matches, since a rule takes a path and not a whole URL; write %s`, string(l.key)+": /"+strings.TrimPrefix(requestTarget(path), "/"))
	case !isPath(path):
		w.warn(l, `%s never matches, since a path must start with "/" or "*"; write %s`, string(l.key)+": /"+path)
	case hasBlank(path):
		w.warn(l, `%s has a space in its path: it is read as one path here, but crawlers differ; write %%20 for a space, and give each path its own line`)
	case l.comment != "" && !hasBlank(strings.TrimSpace(l.comment)):
		w.warnAt(l.number, `%s is cut at the "#", which starts a comment, and acts as %s; crawlers never send fragments, so remove the line, or put a space before a real comment`,
			l.text+l.comment, l.text)
	case strings.Contains(path, "$*"):
		w.warn(l, `%s has a "$" before its end, where it matches only a dollar sign; move it to the end, or write %%24 for a dollar sign`)
	case path == "/robots.txt" && l.key == keyDisallow:
		w.warn(l, `%s has no effect, since /robots.txt is always allowed; remove it`)
	case isSpoiltRoot(path):
		w.warn(l, `%s matches only URLs that hold %s; delete that, or percent-encode it if it is meant`, path[1:])
	}
}

// isSpoiltRoot reports whether path is "/" followed by what no URL starts with:
// punctuation, markup, a written-out "\n", or an invisible character.
func isSpoiltRoot(path string) bool {
	c, _ := utf8.DecodeRuneInString(path[1:])
	return path == "/;" || path == "/," || path[0] == '/' && (c == '<' || c == '"' || c == '\\' || !unicode.IsPrint(c))
}

func isWebURL(s string) bool {
	scheme, _, ok := strings.Cut(s, "://")
	return ok && (strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "http"))
}
