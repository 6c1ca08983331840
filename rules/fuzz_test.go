package rules

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"
)

func FuzzParse(f *testing.F) {
	f.Add("User-agent: *\nDisallow: /*a*b$\nAllow: /a/index.html\nRequest-rate: 1/5s 0100-0200", "/a/b")
	f.Add("\xEFUseragent a/1*\rCrawl-delay: .5\rUser-agent: a b\rDisalow:\xa0*%2f é#x", "/%2F%20é?")
	f.Fuzz(func(t *testing.T, body, url string) {
		file := Parse([]byte(body))
		for _, w := range file.Warnings() {
			if !utf8.ValidString(w.Message) || strings.ContainsFunc(w.Message, unicode.IsControl) {
				t.Errorf("unsafe warning %q", w.Message)
			}
		}
		for _, name := range file.Agents() {
			if !file.Names(name) {
				t.Errorf("%q is listed but not named", name)
			}
		}
		for _, name := range append(file.Agents(), "*") {
			g := file.Group(name)
			if ok, rule := g.Match(url); !ok && (rule.Line == 0 || !strings.Contains(body, rule.Text)) {
				t.Errorf("refused by %+v", rule)
			}
			if interval, _ := g.Interval(time.Time{}); interval < 0 {
				t.Errorf("interval %v", interval)
			}
		}
		if !rulesOf([]byte(body)).agree(url) {
			t.Error("the tree and its patterns differ")
		}
	})
}

// FuzzSavedForms checks that line ends and a byte order mark change nothing.
func FuzzSavedForms(f *testing.F) {
	f.Add("User-agent: a\nDisalow: /a\n\nUser-agent: *\nAllow: /a$ # b\nnonsense", "/a")
	f.Fuzz(func(t *testing.T, body, url string) {
		body = "\n" + strings.ReplaceAll(body, "\r", "")
		if len(body) > MaxSize/3 {
			return
		}
		clean := Parse([]byte(body))
		for _, saved := range []string{"\uFEFF" + body, strings.ReplaceAll(body, "\n", "\r\n"), strings.ReplaceAll(body, "\n", "\r")} {
			file := Parse([]byte(saved))
			if !slices.Equal(file.Warnings(), clean.Warnings()) {
				t.Errorf("%q: warnings %v, want %v", saved, file.Warnings(), clean.Warnings())
			}
			for _, name := range append(clean.Agents(), "*") {
				_, want := clean.Group(name).Match(url)
				if _, got := file.Group(name).Match(url); got != want {
					t.Errorf("%q: %s meets %+v, want %+v", saved, name, got, want)
				}
			}
		}
	})
}

func FuzzNormalForm(f *testing.F) {
	f.Add("/a-long-path/%7e%2f*$é !%")
	f.Fuzz(func(t *testing.T, s string) {
		if !utf8.ValidString(s) {
			return
		}
		want := slowNormal(s)
		if got := string(appendNormal(nil, s)); got != want || isPlain(s) && s != want {
			t.Errorf("got %q, want %q; plain: %v", got, want, isPlain(s))
		}
	})
}
