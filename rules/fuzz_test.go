package rules

import (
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
			if g != nil && bySearch(g, url) != bySweep(g, url) {
				t.Error("walk and sweep differ")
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
