package gate_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

const (
	oldIPhone = "Mozilla/5.0 (iPhone; CPU iPhone OS 15_7 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/15.6 Mobile/15E148 Safari/604.1"
	extended  = chrome + " Notes/1.0 (+https://notes.example)"
)

func clicksWithoutMetadata(v *visit.Visit) {
	v.Header = http.Header{"Accept": {"text/html"}, "Accept-Language": {"en"}, "Accept-Encoding": {"br"}, "Referer": {"https://site.test/"}}
}

func TestWhatEachClientGetsOfThreeThousandPages(t *testing.T) {
	plainHTTP := func(v *visit.Visit) { v.HTTPS = false }
	for name, c := range map[string]struct {
		want           int
		agent, pattern string
		detail         detail
	}{
		"copied headers":                 {200, chrome, "/%d", types},
		"copied headers, disallowed":     {30, chrome, "/private/%d", types},
		"feigned clicks":                 {2000, chrome, "/private/%d", clicks},
		"feigned calls":                  {2000 + budget + 1, chrome, "/%d", loads("empty")},
		"a disguise's feigned clicks":    {200, chrome, "/%d", header("Sec-Fetch-Site", "same-origin")},
		"a text browser's name":          {30, lynx, "/private/%d", without()},
		"a browser over plain HTTP":      {2000, chrome, "/private/%d", plainHTTP},
		"a CDN that strips the signs":    {2000, chrome, "/private/%d", proxied},
		"a library":                      {200, library, "/%d", without()},
		"a library with a contact":       {600, library, "/%d", header("From", "bot@heron.example")},
		"a library's own home page":      {200, "Scrapy/2.14.2 (+https://scrapy.org)", "/%d", without()},
		"its user's home page":           {600, "Scrapy/2.14.2 (+https://heron.example)", "/%d", without()},
		"pages asked for in ranges":      {200, library, "/%d", gets("multipart/byteranges; boundary=a")},
		"an old iPhone that clicks":      {2000, oldIPhone, "/private/%d", clicksWithoutMetadata},
		"a library that takes data":      {3000, library, "/%d", gets("application/json")},
		"a helper":                       {2000 + budget + 1, reader, "/%d", without()},
		"an exemption":                   {2000 + budget + 1, library, "/%d?token=a", without()},
		"a named crawler":                {600, polite, "/%d", without()},
		"a named crawler with a token":   {600 + budget + 1, polite, "/%d?token=a", without()},
		"a library that asks for ranges": {200 + budget + 1, library, "/%d", header("Range", "bytes=0-")},
		"a screen that reloads a page":   {3000, chrome, "/private/%T", types},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, robots, policy.Options{})
			w.expectWalk(c.want, 3000, c.agent, stranger, c.pattern, c.detail)
			w.expectBans(0)
		})
	}
}

func TestASignOfAReaderEndsARun(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	for round := range 10 {
		w.expectWalk(29, 29, chrome, stranger, fmt.Sprint("/private/", round, "/%d"), types)
		w.send(firefox, stranger, "/a.png", loads("image"), gets("image/png"))
	}
}

func TestAScraperThatKeepsOnStaysOutAndOneThatStopsGetsBack(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	w.expectWalk(200, 300, library, stranger, "/%d")
	for hour := range 72 {
		w.wait(time.Hour)
		w.expectWalk(0, 20, library, stranger, fmt.Sprint("/", hour, "/%d"))
	}
	w.expect("served", polite, stranger, "/robots.txt")
	w.expect("served", polite, stranger, "/a")
	w.expect("served", reader, stranger, "/a")
	if v := w.expect("scraping", chrome, stranger, "/b", types); !v.MayContinue || !v.Automatic {
		t.Errorf("button %v, by itself %v", v.MayContinue, v.Automatic)
	}
	w.expect("served", chrome, stranger, "/b", types, holding(1))
	w.wait(24 * time.Hour)
	w.expect("served", chrome, stranger, "/c", types)
}

func TestWhatGoesOnWorkingPastTheDailyLimit(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{Scraping: policy.Scraping{Pages: policy.Limit{Count: 20, Span: 24 * time.Hour}}}))
	w.expectWalk(20, 100, chrome, stranger, "/%d", clicks)
	w.expect("scraping", chrome, stranger, "/a", clicks)
	w.expect("served", reader, stranger, "/feed/", gets("application/rss+xml"))
	w.expect("flagged anonymous", library, stranger, "/a.tar.gz", gets("application/gzip"))
	w.expect("served", chrome, stranger, "/a.css", loads("style"), gets("text/css"))
	// Going round the same pages under an exemption spends its budget too.
	served := 0
	for range 10 {
		served += w.walk(10, library, stranger, "/%d/a.css")
	}
	if served != budget+1 {
		t.Errorf("%d pages were served as files", served)
	}
	w.expect("served", chrome, stranger, "/a.css", loads("style"), gets("text/css"))
}

func TestEachHostOfAWildcardHasItsOwnPages(t *testing.T) {
	w, served := newWorld(t, robots, policy.Options{}), 0
	for n := range 100 {
		tenant := site.New(fmt.Sprint(n, ".site.test"), w.site.Robots())
		tenant.Scope = w.site.Scope
		served += w.walk(1, reader, stranger, "/private/%d", on(tenant))
	}
	if served != budget+1 {
		t.Errorf("%d were served", served)
	}
}

func TestTheRecordNamesTheLimit(t *testing.T) {
	w := newWorld(t, robots, policy.Options{Scraping: policy.Scraping{Run: 5}})
	w.expectWalk(5, 5, chrome, stranger, "/%d", types)
	first, second := w.expect("scraping", chrome, stranger, "/a?q=b", types), w.expect("scraping", chrome, stranger, "/b", types)
	if first.PagesBefore != 5 || second.PagesBefore != 0 || !second.Impostor() {
		t.Errorf("%d and then %d pages led there", first.PagesBefore, second.PagesBefore)
	}
	record := w.ledger.Refusals(func(*ledger.Refusal) bool { return true })[0]
	if !strings.Contains(record.Cause, "5 pages with no sign") || record.URL != "/a?q=" {
		t.Errorf("%+v", record)
	}
}

func TestANetworkBuysNoFreshAllowances(t *testing.T) {
	rotate := func(w *world, requests int, userAgent, pattern string, details ...detail) (served int) {
		for n := range requests {
			if w.send(userAgent, fmt.Sprintf("2001:db8:0:%x::1", n), fmt.Sprintf(pattern, n), details...).Outcome != reason.Refused {
				served++
			}
		}
		return served
	}
	heavy := policy.Options{Heavy: policy.Limit{Count: 20, Span: time.Hour}, On: map[reason.Reason]reason.Action{reason.Heavy: reason.Block}}
	for name, c := range map[string]struct {
		want    int
		agent   string
		options policy.Options
	}{
		"a run":       {2000, chrome, policy.Options{}},
		"Crawl-delay": {5, slow, policy.Options{}},
		"heavy":       {200, polite, heavy},
		"pages":       {500 + 10*(budget+1), reader, policy.Options{Scraping: policy.Scraping{Pages: policy.Limit{Count: 50, Span: time.Hour}}}},
	} {
		if got := rotate(newWorld(t, robots, c.options), 3000, c.agent, "/%d", types); got != c.want {
			t.Errorf("%s: %d were served, want %d", name, got, c.want)
		}
	}

	if got := rotate(newWorld(t, robots, policy.Options{}), 3000, chrome, "/private/%d", types); got != 300 {
		t.Errorf("disallowed_run: %d were served, want 300", got)
	}

	w := newWorld(t, robots, policy.Options{})
	rotate(w, 3000, polite, "/private/%d")
	w.expect("banned", polite, "2001:db8:0:ffff::1", "/")
	w.expect("served", polite, "2001:db8:1::1", "/")
	w.expectBans(ledger.WidenAtClients)
	if kept := len(w.ledger.Refusals(func(*ledger.Refusal) bool { return true })); kept > 240 {
		t.Errorf("one /48 has %d records", kept)
	}
}

func TestAClaimThatMakesItsOwnCheckFailMeetsTheLimits(t *testing.T) {
	w := newWorld(t, robots, policy.Options{Strict: true, Heavy: policy.Limit{Count: 30, Span: 10 * time.Minute}})
	w.dns.Fail(stranger)
	w.send(googlebot, google, "/")
	w.expectWalk(30, 500, googlebot, stranger, "/%d")
	w.expectWalk(500, 500, googlebot, outage, "/%d")
	w.expectBans(0)
	w.configure(policy.Options{On: map[reason.Reason]reason.Action{reason.Heavy: reason.Flag}})
	w.expectWalk(2000-30, 3000, googlebot, stranger, "/%d")
}

func TestALongResponseWipesNoCount(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{Heavy: policy.Limit{Count: 5, Span: time.Minute}}))
	start := w.now
	w.wait(time.Hour)
	w.repeat(4, polite, stranger, "/")
	w.send(polite, stranger, "/stream", func(v *visit.Visit) { v.Time, v.Took = start, time.Hour })
	w.expect("heavy", polite, stranger, "/")
}

func TestChallenge(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{}))
	matched := owner(decide.Challenged)
	w.expect("challenged", chrome, stranger, "/", clicks, matched)
	w.expect("challenged", lynx, stranger, "/", matched)
	w.expect("served", chrome, stranger, "/", clicks, matched, holding(1))
	w.expect("served", chrome, stranger, "/", clicks, matched, method("POST"))
	w.expect("served", chrome, stranger, "/logo.png", loads("image"), matched, gets("image/png"))
	w.expect("served", polite, stranger, "/", matched)
	for _, target := range []string{"/a?token=a", "/a?feed=rss2", "/a.xml", "/logo.png"} {
		w.expect("challenged", chrome, "203.0.113.8", target, clicks, matched, header("Authorization", "a"))
	}
	w.expectWalk(budget+1, 100, chrome, "203.0.113.8", "/%d", loads("empty"), matched)
}

func TestProbes(t *testing.T) {
	three := []string{"/.env", "/%2egit/config", "/a/../wp-config.php.bak"}
	for name, c := range map[string]struct {
		bans    int
		agent   string
		details []detail
	}{
		"a library":                  {1, library, nil},
		"a POST":                     {1, library, []detail{method("POST")}},
		"an exemption":               {1, library, []detail{header("Authorization", "a")}},
		"a bare browser's name":      {1, chrome, nil},
		"copied headers":             {1, chrome, []detail{types}},
		"a library with a Referer":   {1, library, []detail{header("Referer", "https://other.test/")}},
		"another site's link":        {0, chrome, []detail{clicks, header("Sec-Fetch-Site", "cross-site")}},
		"a picture in a comment":     {0, chrome, []detail{loads("image")}},
		"a browser over plain HTTP":  {0, chrome, []detail{header("Accept-Language", "en"), func(v *visit.Visit) { v.HTTPS = false }}},
		"a link that was previewed":  {0, reader, nil},
		"a crawler that is verified": {0, "PartnerBot/1", []detail{func(v *visit.Visit) { v.LoggedSigner = "PartnerBot" }}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "", policy.Options{})
			w.repeat(20, c.agent, stranger, three[0], c.details...)
			w.expect("probing", c.agent, stranger, three[1], c.details...)
			w.expectBans(0)
			w.expect("probing", c.agent, stranger, three[2], c.details...)
			w.expectBans(c.bans)
		})
	}
	w := newWorld(t, "", policy.Options{Probes: []string{"/old-admin/*"}})
	w.expect("probing", chrome, stranger, "/old-admin/a?b", clicks)
	for _, target := range []string{"/o/r/blob/main/.env", "/.env.js", "/.github/a", "/config.php", "/a?/.env", "/old-admin"} {
		w.expect("served", chrome, stranger, target, clicks)
	}
}

func TestATrapBansABrowserOnlyOnPositiveEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		bans    int
		agent   string
		details []detail
	}{
		"the site's own link":         {1, chrome, []detail{clicks}},
		"an old browser's Referer":    {1, oldIPhone, []detail{header("Referer", "https://site.test/a")}},
		"a certain disguise":          {1, chrome, []detail{header("Referer", "https://other.test/")}},
		"a sibling host's link":       {0, chrome, []detail{clicks, header("Sec-Fetch-Site", "same-site")}},
		"pasted into an old iPhone":   {0, oldIPhone, []detail{header("Accept", "text/html")}},
		"a text browser":              {0, lynx, nil},
		"an extension, and a picture": {0, extended, []detail{loads("image"), header("Sec-Fetch-Site", "cross-site")}},
		"an extension, and a click":   {1, extended, []detail{clicks}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, robots, withTrap)
			w.expect("trapped", c.agent, stranger, "/trap/a", c.details...)
			w.expectBans(c.bans)
		})
	}
}

func TestABanByHandCostsNoLookUp(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	w.byHand(ledger.Manual, stranger)
	w.expect("banned", googlebot, stranger, "/")
	if n := w.dns.Queries(); n != 0 {
		t.Errorf("%d DNS queries", n)
	}
}
