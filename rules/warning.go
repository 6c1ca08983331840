package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// Warning is something in a file that will not do what its author meant.
type Warning struct {
	// Line counts from 1. It is 0 for a warning about the whole file.
	Line int
	// Message says what will happen and how to fix it. Text from the file is
	// shortened and quoted, so the message is safe to print on a terminal.
	Message string
}

const (
	maxWarnings = 100
	maxQuoted   = 80
)

const (
	warnHTML       = "the file is HTML, so it has no rules and everything is allowed; serve plain text at /robots.txt"
	warnUTF16      = "the file is in UTF-16, which crawlers cannot read, so everything is allowed; save it as UTF-8"
	warnRichText   = "the file is rich text (RTF), which crawlers cannot read, so everything is allowed; save it as plain text"
	warnGzip       = "the file is compressed with gzip, so it has no rules and everything is allowed; unpack it, or serve it with Content-Encoding: gzip"
	warnTooLarge   = "the file is larger than 500 KiB and the rest is ignored; shorten it, for example with wildcards"
	warnOneComment = "the rules stand inside a comment, so everything is allowed; give each a line of its own, with real line breaks"
	warnMore       = "%d more warnings are not shown; fix these and check again"
)

// Each %s in these is text from the file, and is quoted.
const (
	warnUnknown        = `%s is not a line that crawlers know, so it is ignored; correct it, or start it with "#" to make it a comment`
	warnBareURL        = `%s is ignored; if it is a sitemap, put "Sitemap: " before it on the same line`
	warnStrayBOM       = `%s is ignored because a byte order mark stands before it; delete that invisible character`
	warnZeroBytes      = `%s is ignored because it holds zero bytes, as UTF-16 does; save the file as UTF-8 text`
	warnSpelling       = `%s is misspelt: it is read as meant here, but many crawlers skip it; write %s`
	warnColon          = `%s lacks its colon: it is read as meant here, but many crawlers skip it; write %s`
	warnNoBreak        = `%s holds a no-break space: it is read as meant here, but many crawlers misread it; write %s`
	warnNoGroup        = `%s comes before any User-agent line, so it binds nobody; put "User-agent: *" above it`
	warnNoRules        = `no rule follows the User-agent line for %s, so it restricts nothing; add rules below it, or "Disallow:" to allow everything`
	warnShared         = `this line does not start a new group under RFC 9309, so some crawlers apply the rules below it to %s as well (they are not enforced on it here); end the group above with a rule, or with an empty "Disallow:"`
	warnMalformedAgent = `%s is not read as a User-agent line, so the rules below it refuse nobody here, and some crawlers add them to the group above; write "User-agent: NAME" on a line of its own`
	warnNoName         = `%s names no crawler, so it binds nobody; add a name, or "*" for all`
	warnRunOn          = `%s is read as one long name, so it binds nobody; put the rule on a line of its own`
	warnHeaderName     = `%s looks like a whole User-Agent header, which crawlers do not answer to; give the crawler's name alone, as in "Googlebot"`
	warnNameList       = `%s is read as one name, so it binds none of those listed; give each its own User-agent line`
	warnNameStar       = `%s binds nobody, since "*" is no wildcard inside a name; write the crawler's exact name, or "*" alone`
	warnRelative       = `%s never matches, since a path must start with "/" or "*"; write %s`
	warnAbsolute       = `%s never matches, since a rule takes a path and not a whole URL; write %s`
	warnSpace          = `%s has a space in its path: it is read as one path here, but crawlers differ; write %%20 for a space, and give each path its own line`
	warnFragment       = `%s is cut at the "#", which starts a comment, and acts as %s; crawlers never send fragments, so remove the line, or put a space before a real comment`
	warnDollar         = `%s has a "$" before its end, where it matches only a dollar sign; move it to the end, or write %%24 for a dollar sign`
	warnSelf           = `%s has no effect, since /robots.txt is always allowed; remove it`
	warnOverruled      = `%s has no effect, since %s on line %d, for the same crawlers and paths, wins the tie; remove one of them`
	warnBadDelay       = `%s sets no limit; give a number of seconds above zero, as in "Crawl-delay: 2.5"`
	warnSecondDelay    = `%s is a second Crawl-delay for the same crawlers, and only the smallest holds; keep one`
	warnBadRate        = `%s sets no limit; give pages per period, as in "Request-rate: 1/5s" or "Request-rate: 10/1m 0800-1300"`
	warnSitemap        = `%s will not be fetched, since it is not a whole URL; write it as in "Sitemap: https://example.com/sitemap.xml"`
	warnGap            = `a blank line or a comment does not end a group, so %s on line %d closes the site to %s as well; if that is not meant, end the group above with an empty "Disallow:"`
	warnOrphan         = `%s joins the group of %s, since the User-agent on line %d is inside a comment; make this line a comment too, or restore that one`
	warnNameAll        = `%s binds only a crawler of that name; write "User-agent: *" for all`
	warnNameChars      = `%s has %s in the name, which no crawler answers to; type the name again, in ASCII and without punctuation`
	warnPathChars      = `%s matches only URLs that hold %s; delete that, or percent-encode it if it is meant`
	warnEmptyAllow     = `%s has no effect; write "Allow: /" to allow everything, or "Disallow: /" to allow nothing`
	warnNoindex        = `%s keeps no crawler out; write "Disallow: /"`
)

// These are about Content-Signal and Content-Usage.
const (
	warnUseNoGroup    = `%s comes before any User-agent line: it is taken for "*" here, but crawlers may skip it; move it below "User-agent: *"`
	warnUseAdrift     = `%s stands apart, but binds only the group of %s above it; for all crawlers, move it below "User-agent: *"`
	warnNoUse         = `%s names no use, so it refuses none; add one after a space, as in %s`
	warnUsePath       = `%s is ignored, since it starts with neither a path nor a use; a path starts with "/"`
	warnUnknownUse    = `%s is ignored, since it names no known use; take one of %s`
	warnUnknownAnswer = `%s is ignored, since it says neither yes nor no; write %s or %s`
	warnRepeatedUse   = `%s gives %s twice, and only the last counts; keep one`
	warnUseOverruled  = `%s has no effect on %s, since %s on line %d, for the same crawlers and paths, wins; make them agree`
	warnUseHidden     = `%s lifts the "no" to %s of line %d from its paths, since the longest path decides alone; say yes or no to that use here too`
)

// A linter collects warnings. It has no say in how the file is read.
type linter struct {
	warnings []Warning
	dropped  int
}

func (w *linter) file(message string) {
	w.warnings = append(w.warnings, Warning{Message: message})
}

// line quotes every string among args.
func (w *linter) line(number int, format string, args ...any) {
	if len(w.warnings) >= maxWarnings {
		w.dropped++
		return
	}
	quoted := slices.Clone(args)
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			quoted[i] = quote(text)
		}
	}
	w.warnings = append(w.warnings, Warning{number, fmt.Sprintf(format, quoted...)})
}

func quote(text string) string {
	if len(text) > maxQuoted {
		return strconv.Quote(text[:maxQuoted]) + "..."
	}
	return strconv.Quote(text)
}

func (w *linter) sorted() []Warning {
	slices.SortStableFunc(w.warnings, func(a, b Warning) int { return cmp.Compare(a.Line, b.Line) })
	if w.dropped > 0 {
		w.file(fmt.Sprintf(warnMore, w.dropped))
	}
	return w.warnings
}
