package rules

import (
	"testing"
	"time"
)

func TestInterval(t *testing.T) {
	noon := time.Date(2026, 1, 1, 21, 0, 0, 0, time.FixedZone("", 9*3600))
	for _, c := range []struct {
		file string
		want time.Duration
		line int
	}{
		{"Crawl-delay: .5", time.Second / 2, 2},
		{"Crawl-delay: 9; Crawl-delay: 2; Crawl-delay: 5", 2 * time.Second, 3},
		{"Crawl-delay: 9; Allow: /; User-agent: *; Crawl-delay: 2", 2 * time.Second, 5},
		{"Request-rate: 2/10", 5 * time.Second, 2},
		{"Request-rate: 30/1m", 2 * time.Second, 2},
		{"Request-rate: 1/2h", 2 * time.Hour, 2},
		{"Request-rate: 24/1d", time.Hour, 2},
		{"Crawl-delay: 10; Request-rate: 1/5s", 5 * time.Second, 3},
		{"Request-rate: 1/5s; Crawl-delay: 5", 5 * time.Second, 3},
		{"Crawl-delay: 1; Request-rate: 1/5s", time.Second, 2},
		{"Request-rate: 1/5s 0800-1300", 5 * time.Second, 2},
		{"Request-rate: 1/5s 0800-1200", 0, 0},
		{"Request-rate: 1/5s 2300-1201", 5 * time.Second, 2},
		{"Request-rate: 1/1s 1300-2400; Request-rate: 1/9s 0000-1300", 9 * time.Second, 3},
		{"Crawl-delay: 0; Crawl-delay: -1; Crawl-delay: inf; Crawl-delay: NaN; Crawl-delay: 99999999999999999999", 0, 0},
		{"Request-rate: 0/5; Request-rate: 1/0; Request-rate: 10; Request-rate: 1/5 0800-2500", 0, 0},
		{"Crawl-delay: 5; User-agent: me; Disallow: /a", 0, 0},
		{"User-agent: b; Crawl-delay: 5; User-agent: c; Crawl-delay: 1", 5 * time.Second, 3},
		{"!User-agent: b; Crawl-delay: 5; User-agent: *; Disallow: /a", 0, 0},
		{"Crawl-delay: 5; User-agent: me too; Crawl-delay: 1", time.Second, 4},
		{"Crawl-delay: 5; User-agent: me too; Crawl-delay: 9", 5 * time.Second, 2},
		{"!", 0, 0},
	} {
		if got, rule := parseLines(c.file).Group("me").Interval(noon); got != c.want || rule.Line != c.line {
			t.Errorf("%q: %v by line %d, want %v by line %d", c.file, got, rule.Line, c.want, c.line)
		}
	}
}

func TestDeclaredPace(t *testing.T) {
	g := parseLines("Crawl-delay: 1.5; Request-rate: 1/1h; Request-rate: 3/1m 0830-1300").Group("*")
	if got, ok := g.CrawlDelay(); !ok || got != 1500*time.Millisecond {
		t.Errorf("CrawlDelay = %v, %v", got, ok)
	}
	if got, ok := g.RequestRate(); !ok || got != (Rate{3, time.Minute, 510 * time.Minute, 13 * time.Hour}) {
		t.Errorf("RequestRate = %v, %v", got, ok)
	}
	for _, g := range []*Group{nil, parseLines("").Group("*")} {
		_, hasDelay := g.CrawlDelay()
		if _, hasRate := g.RequestRate(); hasDelay || hasRate {
			t.Error("a pace from nowhere")
		}
	}
}
