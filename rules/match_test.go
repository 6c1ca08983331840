package rules

import (
	"slices"
	"strings"
	"testing"
)

type verdict string

const (
	allowed  verdict = "allowed"
	refused  verdict = "refused"
	forgiven verdict = "refused by a misspelt line"
)

type matchCase struct {
	file, agent, url string
	want             verdict
}

func checkMatches(t *testing.T, cases []matchCase) {
	t.Helper()
	for _, c := range cases {
		ok, rule := parseLines(c.file).Group(c.agent).Match(c.url)
		got := allowed
		if !ok {
			got = refused
			if rule.Misspelt {
				got = forgiven
			}
		}
		if got != c.want {
			t.Errorf("%q: %s asking for %q is %s (%+v), want %s", c.file, c.agent, c.url, got, rule, c.want)
		}
	}
}

func TestStandardLines(t *testing.T) {
	checkMatches(t, []matchCase{
		{"!User-agent: *\r\nDisallow: /a\r\n", "x", "/a", refused},
		{"!User-agent: *\rDisallow: /a\r", "x", "/a", refused},
		{"!\uFEFFUser-agent: *; Disallow: /a", "x", "/a", refused},
		{"!\xEF\xBBUser-agent: *; Disallow: /a", "x", "/a", refused},
		{"!\xEFUser-agent: *; Disallow: /a", "x", "/a", refused},
		{"# \xff\xfe; Disallow: /\xe9", "x", "/%e9", refused},
		{"!USER-AGENT : *;  \tdisALLOW\t: /a # why", "x", "/a", refused},
		{"!Disallow: /a; User-agent: *; Disallow: /b", "x", "/a", allowed},
		{"Disallow: a", "x", "/a", allowed},
		{"Disallow: https://h/a", "x", "https://h/a", allowed},
		{"Disallow:", "x", "/", allowed},
		{"Disallow: /a; Disallow:", "x", "/a", refused},
		{"Disallow:; User-agent: b; Disallow: /", "x", "/", allowed},
		{"Noindex: /a; Host: h; Clean-param: a; Visit-time: 0100-0200; License: /l", "x", "/a", allowed},
		{"!<!doctype html>; User-agent: *; Disallow: /", "x", "/", allowed},
	})
}

func TestForgivenLines(t *testing.T) {
	checkMatches(t, []matchCase{
		{"Disalow: /a", "x", "/a", forgiven},
		{"Dissallow: /a", "x", "/a", forgiven},
		{"Diasllow: /a", "x", "/a", forgiven},
		{"Disallow /a", "x", "/a", forgiven},
		{"Disallow /a:b", "x", "/a:b", forgiven},
		{"Disallow /a /b", "x", "/a", allowed},
		{"Disallow:\u00a0/a", "x", "/a", forgiven},
		{"Disallow:\xa0/a", "x", "/a", forgiven},
		{"Disallow: /à", "x", "/%C3%A0", refused},
		{"Disallow: /a b", "x", "/a%20b", forgiven},
		{"Disallow: /a b", "x", "/a", allowed},
		{"Disallow: /; Alow: /a", "x", "/a", allowed},
		{"Disallow: /; Disalow: /a", "x", "/a", refused},
		{"Disallow: /; Allow: /a; Disalow: /ab", "x", "/ab", forgiven},
		{"Disallow: /a; UserAgent: b; Disallow: /", "x", "/", allowed},
		{"Disallow: /a; User agent: b; Disallow: /", "b", "/", forgiven},
		{"Disallow: /a; User-agent b c; Disallow: /", "x", "/", allowed},
		{"Disallow: /a; Host: hUser-agent: b; Disallow: /", "x", "/", allowed},
		{"Disallow: /; \uFEFFUser-agent: b; Allow: /", "b", "/", allowed},
	})
}

func TestGroups(t *testing.T) {
	const paced = "!User-agent: a; Crawl-delay: 5; User-agent: b; Disallow: /"
	checkMatches(t, []matchCase{
		{"!User-agent: a; Disallow: /1; User-agent: A; Disallow: /2", "a", "/1", refused},
		{"Disallow: /1; User-agent: b; Allow: /; User-agent: *; Disallow: /2", "x", "/2", refused},
		{"Disallow: /; User-agent: a", "a", "/", allowed},
		{"Disallow: /1; User-agent: *; User-agent: b; Disallow: /2; User-agent: *; Disallow: /3", "b", "/3", allowed},
		{"Disallow: /1; User-agent: *; User-agent: b; Disallow: /2; User-agent: *; Disallow: /3", "b", "/1", allowed},
		{"Disallow: /1; User-agent: *\u00a0; Disallow: /2", "x", "/2", forgiven},
		{"!User-agent: a; ; User-agent: b; ; Disallow: /", "a", "/", refused},
		{"!User-agent: a; Sitemap: https://h/s; User-agent: b; Disallow: /", "a", "/", allowed},
		{paced, "a", "/", allowed},
		{paced, "b", "/", refused},
		{"Crawl-delay: 3; User-agent: bad; Disallow: /", "foobot", "/", allowed},
		{"Content-Signal: ai-train=no; User-agent: b; Disallow: /", "x", "/", allowed},
		{"Disallow: /; User-agent: *; Crawl-delay: 1; User-agent: b; Allow: /a", "x", "/a", allowed},
		{"Disallow: /; User-agent: *; Crawl-delay: 1; User-agent: b; Allow: /; Disallow: /*", "x", "/", refused},
		{"!User-agent: R2bot; Disallow: /", "r2BOT", "/", refused},
		{"!User-agent: R2bot; Disallow: /", "R", "/", allowed},
		{"!User-agent: bot; Disallow: /", "foobot", "/", allowed},
		{"!User-agent: a*; Disallow: /", "a", "/", refused},
		{"!User-agent: a/v1.2; Disallow: /", "a", "/", refused},
		{"!User-agent: Mozilla/4.0 (compatible); Disallow: /", "Mozilla", "/", allowed},
		{"!User-agent: **; Disallow: /", "x", "/", allowed},
		{"!User-agent: * Disallow: /a; Disallow: /b", "x", "/b", allowed},
		{"!User-agent: Download Ninja; Disallow: /", "download ninja", "/", refused},
		{"!User-agent: Download Ninja; Disallow: /", "Download", "/", allowed},
		{"Disallow: /; User-agent: a b; Disallow: /1", "a", "/2", allowed},
		{"Disallow: /; User-agent: a b; Disallow: /1", "a", "/1", refused},
		{"Disallow: /2; User-agent: a b; Disallow: /1", "a", "/1", allowed},
		{"!User-agent: a b; Allow: /1; User-agent: a; Disallow: /", "a", "/1", allowed},
		{"!User-agent: " + strings.Repeat("Ab", 99) + "; Disallow: /", strings.Repeat("aB", 99), "/", refused},
	})
}

func TestPatterns(t *testing.T) {
	checkMatches(t, []matchCase{
		{"Disallow: /a", "x", "/A", allowed},
		{"Disallow: /a", "x", "/b/a", allowed},
		{"Disallow: /a; Allow: /a", "x", "/a", allowed},
		{"Disallow: /a*; Allow: /a", "x", "/a", refused},
		{"Disallow: /", "x", "/robots.txt", allowed},
		{"Disallow: /", "x", "/robots.txt.bak", refused},
		{"Disallow: /*.pdf$", "x", "/a.pdf.pdf", refused},
		{"Disallow: /*.pdf$", "x", "/a.pdf?", allowed},
		{"Disallow: /*.pdf$", "x", "/a.pdf#top", refused},
		{"Disallow: /a$b", "x", "/a$b", refused},
		{"Disallow: /a$b", "x", "/a", allowed},
		{"Disallow: /admin", "x", "/%61dmin", refused},
		{"Disallow: /%7eu", "x", "/~u", refused},
		{"Disallow: /é", "x", "/%c3%a9", refused},
		{"Disallow: /a/b", "x", "/a%2Fb", allowed},
		{"Disallow: /a%2A", "x", "/ab", allowed},
		{"Disallow: /a%2A", "x", "/a*", refused},
		{"Disallow: /a?", "x", "/a?", refused},
		{"Disallow: /b", "x", "//a/b", allowed},
		{"Disallow: /b", "x", "/a?u=http://h/b", allowed},
		{"Disallow: /; Allow: /d/index.html", "x", "/d/", allowed},
		{"Disallow: /; Allow: /d/index.html", "x", "/d/e", refused},
		{"Disallow: /*s=", "x", "/?s=1", refused},
		{"Allow: /*/p=*/$; Disallow: /", "x", "/1/p=5/", allowed},
		{"Disallow: /*%2F*", "x", "/a/b", allowed},
		{"Disallow: /", "x", "http://h?q=a", refused},
		{"Disallow: /?", "x", "/", allowed},
		{"Disallow: */x", "x", "/x", refused},
		{"Disallow: *", "x", "", refused},
		{"Disallow: /" + strings.Repeat("*", 30) + ".js", "x", "/page.html", allowed},
		{"Disallow: /" + strings.Repeat("*a", 30), "x", "/" + strings.Repeat("ba", 30), refused},
		{"Disallow: /" + strings.Repeat("*a", 30), "x", "/" + strings.Repeat("ba", 29), allowed},
	})
}

func TestFileOwnsWhatItReturns(t *testing.T) {
	body := []byte("User-agent: Ab/1.0\r\nUser-agent: c d*\r\nUser-agent: aB\r\nUser-agent: *\r\n  Disallow: /a  # why\r\nSitemap: https://h/s")
	f := Parse(body)
	clear(body)
	f.Agents()[0] = ""
	if _, got := f.Group("ab").Match("/a"); got != (Rule{Line: 5, Text: "Disallow: /a"}) {
		t.Errorf("rule = %+v", got)
	}
	if got := f.Agents(); !slices.Equal(got, []string{"Ab", "c d"}) {
		t.Errorf("agents = %q", got)
	}
	if got := f.Sitemaps(); !slices.Equal(got, []string{"https://h/s"}) {
		t.Errorf("sitemaps = %q", got)
	}
	for name, want := range map[string]bool{"AB": true, "C D": true, "c": false, "*": false, "": false} {
		if f.Names(name) != want {
			t.Errorf("Names(%q) = %v", name, !want)
		}
	}
}

func TestNilFileIsEmpty(t *testing.T) {
	var f *File
	if !f.Allowed("a", "/") || f.Names("a") || f.Group("*") != nil || f.Agents() != nil || f.Sitemaps() != nil || f.Warnings() != nil {
		t.Error("a nil file has content")
	}
}

func TestLineCutByTheSizeLimitIsDropped(t *testing.T) {
	const head, tail = "User-agent: *\n#", "\nDisallow: /"
	body := head + strings.Repeat("-", MaxSize-len(head)-len(tail)) + tail
	if f := Parse([]byte(body + "private\n")); !f.Allowed("x", "/") || !strings.Contains(f.Warnings()[0].Message, "larger than 500 KiB") {
		t.Errorf("half a line counts, or no warning: %v", f.Warnings())
	}
	if Parse([]byte(body)).Allowed("x", "/") || Parse([]byte(body+"\n#")).Allowed("x", "/") {
		t.Error("a whole line that ends at the limit is dropped")
	}
}
