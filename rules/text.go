package rules

import (
	"regexp"
	"strings"
)

// plainText returns the part of body that crawlers read, with "\n" for every
// line end. If they can read none of it, it returns the warning that says why.
func plainText(body []byte) (text, warning string) {
	body = body[:min(len(body), MaxSize+1)]
	text = string(body)
	// Google's conformance cases ask that a part of the mark be skipped too.
	for i := 0; i < len(byteOrderMark) && strings.HasPrefix(text, byteOrderMark[i:i+1]); i++ {
		text = text[1:]
	}
	switch {
	case strings.HasPrefix(text, "\xFF\xFE"), strings.HasPrefix(text, "\xFE\xFF"):
		// Crawlers do not convert a file, so its rules would refuse them unwarned.
		return "", "the file is in UTF-16, which crawlers cannot read, so everything is allowed; save it as UTF-8"
	case isHTML(text):
		return "", "the file is HTML, so it has no rules and everything is allowed; serve plain text at /robots.txt"
	case strings.HasPrefix(text, `{\rtf`):
		return "", "the file is rich text (RTF), which crawlers cannot read, so everything is allowed; save it as plain text"
	case strings.HasPrefix(text, "\x1f\x8b"):
		return "", "the file is compressed with gzip, so it has no rules and everything is allowed; unpack it, or serve it with Content-Encoding: gzip"
	case len(body) > MaxSize:
		// The line that the limit cuts goes too: the start of "Disallow: /private" would close the whole site.
		text = text[:max(0, strings.LastIndexAny(text, "\r\n"))]
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), ""
}

const byteOrderMark = "\uFEFF"

var (
	leadingComments = regexp.MustCompile(`^(?s:\s*<!--.*?-->)*`)
	documentTag     = regexp.MustCompile(`(?i)<(?:!doctype|html|head|body|\?)`)
	agentAtStart    = regexp.MustCompile(`(?i)(?:^|[\r\n])\s*user-agent\s*:`)
)

// isHTML tells a web page from rules that follow some stray markup, such as a
// cache's comment or a warning from PHP.
func isHTML(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n")
	if len(text) < 2 || text[0] != '<' || !isLetter(text[1]) && text[1] != '!' && text[1] != '?' {
		return false
	}
	text = text[len(leadingComments.FindString(text)):]
	return documentTag.MatchString(text) || !agentAtStart.MatchString(text)
}
