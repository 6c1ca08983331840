package gate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/exempt"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

var fewPages = policy.Scraping{Pages: policy.Limit{Count: 20, Span: 24 * time.Hour}}

// overHTTP takes away what a browser sends only over HTTPS.
func overHTTP(v *visit.Visit) {
	v.HTTPS = false
	without("Sec-Fetch-Mode", "Sec-Fetch-Dest", "Sec-Fetch-Site")(v)
	v.Header.Set("Referer", "http://site.test/app")
}

func sendsForm(v *visit.Visit) {
	clicks(v)
	v.Method, v.Bytes = "POST", 10_000
	v.Header.Set("Origin", "https://site.test")
}

func TestNothingButANavigationOfAReadersIsRefused(t *testing.T) {
	api := on(site.New("api.site.test", site.NewRobots([]byte(robots))))
	troubles := map[string]struct {
		options policy.Options
		cause   func(*world)
	}{
		"scraping": {policy.Options{Scraping: fewPages}, func(w *world) { w.walk(30, chrome, stranger, "/%d", clicks) }},
		"heavy": {
			policy.Options{Strict: true, Heavy: policy.Limit{Count: 20, Span: time.Hour}}, func(w *world) { w.walk(30, chrome, stranger, "/%d", clicks) },
		},
		"banned": {policy.Options{}, func(w *world) { w.earnBan(stranger) }},
		"swarm":  {always, func(*world) {}},
	}
	requests := map[string][]detail{
		"a fragment":                      {loads("empty")},
		"over plain HTTP":                 {loads("empty"), overHTTP},
		"a call to another host":          {loads("empty"), api, header("Sec-Fetch-Site", "same-site"), header("Origin", "https://site.test")},
		"a picture in a sandboxed frame":  {loads("image"), header("Sec-Fetch-Site", "cross-site")},
		"a download link":                 {clicks, header("Sec-Fetch-Dest", "empty"), without("Accept")},
		"a form":                          {sendsForm},
		"a form from a payment's service": {sendsForm, header("Sec-Fetch-Site", "cross-site")},
		"a post by script":                {loads("empty"), method("POST")},
	}
	for want, trouble := range troubles {
		for name, details := range requests {
			t.Run(want+"/"+name, func(t *testing.T) {
				w := newWorld(t, robots, trouble.options)
				w.becomeReader(stranger)
				trouble.cause(w)
				if v := w.expect(want, chrome, stranger, "/private/page", clicks); !v.MayContinue {
					t.Error("the page has no button")
				}
				w.expectWalk(150, 150, chrome, stranger, "/private/rows/%d", details...)
			})
		}
	}
}

func TestFirefoxsClicksAreTakenForDownloadsUntilAFewWerePages(t *testing.T) {
	strict := policy.Options{Strict: true, Heavy: policy.Limit{Count: 20, Span: time.Hour}}
	for want, options := range map[string]policy.Options{"scraping": {Scraping: fewPages}, "heavy": strict, "banned": {}, "swarm": always} {
		w := newWorld(t, robots, options)
		w.becomeReader(stranger)
		w.walk(30, chrome, stranger, "/%d", clicks)
		link := "/private/export-%d"
		switch want {
		case "banned":
			w.earnBan(stranger)
		case "swarm":
			w.expect(want, firefox, stranger, "/private/export?token=x", clicks)
			w.expect(want, firefox, "198.51.100.1", "/private/export.zip", clicks)
			link += ".zip"
		}
		w.expectWalk(10, 10, firefox, stranger, link, clicks, gets("application/zip"))
		w.expect(want, firefox, stranger, "/private/typed", types)
		w.expectWalk(3, 10, firefox, stranger, link+"?page", clicks)
		if v := w.expect(want, firefox, stranger, "/private/page", clicks); !v.MayContinue {
			t.Errorf("%s: the page has no button", want)
		}
	}
}

func TestSafarisDownloadLinkIsAReadersAtALimit(t *testing.T) {
	w := newWorld(t, robots, always)
	link := []detail{clicks, without("Sec-Fetch-Mode", "Sec-Fetch-Dest", "Sec-Fetch-Site"), header("Referer", "https://site.test/"), gets("text/csv")}
	w.expect("swarm", safari, stranger, "/private/export", link...)
	w.becomeReader(stranger)
	w.expect("served", safari, stranger, "/private/export", link...)
}

func TestAReadersCallsHaveOneLimitOfDifferentURLs(t *testing.T) {
	w := newWorld(t, robots, policy.Options{Scraping: fewPages})
	w.becomeReader(stranger)
	for range 100 {
		w.expectWalk(7, 7, chrome, stranger, "/widgets/%d", loads("empty"))
	}
	w.expectWalk(10*20-7+budget+1, 1000, chrome, stranger, "/rows/%d", loads("empty"))
	if sent := string(w.sent); !strings.Contains(sent, "Limit: This address has reached the limit of ") || !strings.Contains(sent, "Retry after") {
		t.Errorf("the refusal names no limit:\n%s", sent)
	}
}

func TestAReaderIsRememberedForADaySinceItWasLastSeen(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	if w.send(chrome, stranger, "/a.css", loads("style"), gets("text/css")).Reader || w.send(chrome, stranger, "/", types).Reader {
		t.Error("a part alone, or a page alone, makes a reader")
	}
	w.send(chrome, stranger, "/a.css", loads("style"), gets("text/css"))
	for range 3 {
		if w.wait(23 * time.Hour); !w.send(chrome, stranger, "/a", types).Reader {
			t.Error("it was forgotten")
		}
	}
	if w.wait(24 * time.Hour); w.send(chrome, stranger, "/a", types).Reader {
		t.Error("it is still a reader")
	}
}

func TestAScriptUnderABrowsersNameBecomesNoReader(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	referer := header("Referer", "https://site.test/")
	w.send(chrome, stranger, "/")
	w.send(chrome, stranger, "/a.css", referer, gets("text/css"))
	w.expectWalk(0, 40, chrome, stranger, "/private/%d", referer)
	w.expectBans(0)
}

func TestAPageThatWasJustHadMayBeFetchedAgain(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	w.send(firefox, stranger, "/private/a", types)
	w.expect("served", firefox, stranger, "/private/a")
	w.expect("disallowed", firefox, stranger, "/private/b")
	w.expect("disallowed", firefox, stranger, "/private/b")
}

func TestAFormIsNeverAnsweredWithTheButton(t *testing.T) {
	w := newWorld(t, robots, policy.Options{Strict: true, Traps: []string{"/trap/*"}, Heavy: policy.Limit{Count: 5, Span: time.Hour}})
	w.expectWalk(5, 10, chrome, stranger, "/%d", types)
	w.expect("served", chrome, stranger, "/pay", sendsForm, header("Sec-Fetch-Site", "cross-site"))
	w.expect("heavy", library, stranger, "/hook", method("POST"))
	if w.expect("trapped", chrome, stranger, "/trap/a", sendsForm); strings.Contains(string(w.sent), "<form") {
		t.Error("the button would drop the form")
	}
}

func TestTurbosPrefetchOfATrapBansNobody(t *testing.T) {
	w := newWorld(t, robots, withTrap)
	w.expect("trapped", chrome, stranger, "/trap/a", clicks, overHTTP, header("X-Sec-Purpose", "prefetch"))
	w.expectBans(0)
}

func TestDownloads(t *testing.T) {
	const curl, git = "curl/8.14.1", "git/2.47.0"
	archive := gets("application/gzip")
	for name, c := range map[string]struct {
		want           int
		agent, pattern string
		details        []detail
	}{
		"snapshots":                  {budget + 1, curl, "/r/snapshot/r-%d.tar.gz", []detail{archive}},
		"snapshots with a token":     {budget + 1, curl, "/r/snapshot/r-%d.tar.gz?token=x", []detail{archive}},
		"snapshots with a password":  {budget + 1, curl, "/r/snapshot/r-%d.tar.gz", []detail{archive, header("Authorization", "a")}},
		"snapshots as a helper":      {budget + 1, "okhttp/4.12.0", "/r/snapshot/r-%d.tar.gz", []detail{archive}},
		"patches with a token":       {budget + 1, library, "/r/patch/?id=%d&token=x", []detail{gets("text/plain")}},
		"pages that end like files":  {budget + 1, curl, "/%d.mp3", nil},
		"a browser with odd headers": {budget + 1, chrome, "/%d.pdf", []detail{gets("application/pdf")}},
		"episodes":                   {200, "Echo/1.0(APNG)", "/%d.mp3", []detail{gets("application/octet-stream")}},
		"streams":                    {200, "FMODStudio/2", "/stream/%d", []detail{gets("audio/mpeg"), header("Icy-MetaData", "1")}},
		"a package manager":          {200, "Debian APT-HTTP/1.3 (2.6.1)", "/pool/%d.deb", []detail{archive}},
		"a signed-in client's files": {200, curl, "/files/%d.pdf", []detail{gets("application/pdf"), header("Authorization", "a")}},
		"WebDAV's HTML files":        {200, "mirall/3.14", "/remote.php/dav/%d.html", []detail{func(v *visit.Visit) { v.Attachment = true }}},
		"a library's data":           {0, library, "/api/%d", []detail{gets("application/json")}},
		"a bot's pictures":           {0, polite, "/%d.jpg", []detail{gets("image/jpeg")}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, closedSite, policy.Options{})
			if w.expectWalk(c.want, 200, c.agent, stranger, c.pattern, c.details...); c.want > 0 {
				w.expectBans(0)
			}
		})
	}

	w := newWorld(t, closedSite, quiet(policy.Options{}))
	if v := w.send(curl, stranger, "/r/snapshot/r.zip", archive); v.Exemption != exempt.Download {
		t.Errorf("the exemption is %q", v.Exemption)
	}
	w.walk(40, curl, stranger, "/r/snapshot/%d.zip", archive)
	if sent := string(w.sent); !strings.Contains(sent, "31 disallowed downloads within 1h") || !strings.Contains(sent, "Retry after: 3600 s") {
		t.Errorf("the refusal does not say which limit, and when it ends:\n%s", sent)
	}
	w.expect("served", git, stranger, "/r/info/refs?service=git-upload-pack", gets("application/x-git-upload-pack-advertisement"))
	w.expect("flagged anonymous", curl, stranger, "/a.mp3", gets("audio/mpeg"))
	w.wait(time.Hour)
	w.expect("flagged anonymous", curl, stranger, "/r/snapshot/next.zip", archive)
}

func TestDownloadsThatTurnOutToBePagesCloseNoOpenPage(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{}))
	w.expectWalk(budget+1, 60, library, stranger, "/private/%d.zip")
	w.expect("flagged anonymous", library, stranger, "/a")
}

func TestNoUserAgentIsOnlyFlaggedForOpenFilesAndData(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	w.expect("flagged unidentified", "", stranger, "/latest.json", gets("application/json"))
	w.expect("flagged unidentified", "", stranger, "/tool.zip", gets("application/zip"))
	w.expect("disallowed", "", stranger, "/private/users.json")
	w.expect("unidentified", "", stranger, "/a")
}

func TestAPostThatGetsAPageIsChargedAsOne(t *testing.T) {
	post := func(bytes int64) detail { return func(v *visit.Visit) { v.Method, v.Bytes = "POST", bytes } }
	w := newWorld(t, robots, policy.Options{})
	w.expectWalk(300, 300, library, stranger, "/private/hook/%d", post(200))
	w.expectWalk(budget+1, 300, library, stranger, "/private/blame/%d", post(5000))
	w.expectWalk(budget+1, 300, chrome, "203.0.113.8", "/private/blame/%d", post(5000))
	w.expectBans(0)
	w.configure(always)
	w.expectWalk(budget+1, 300, chrome, "203.0.113.9", "/private/blame/%d", sendsForm)
}

func TestANamedCrawlerMayPollButNotReloadTheSite(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{}))
	for range 50 {
		w.expectWalk(5, 5, polite, stranger, "/polled/%d")
	}
	for round := range 5 {
		w.expectWalk(30*min(1, max(0, 3-round)), 30, polite, "203.0.113.8", "/jobs/%d")
	}
	if sent := string(w.sent); !strings.Contains(sent, "429 too_fast") || !strings.Contains(sent, "3 fetches of this page within 10m") {
		t.Errorf("the refusal is:\n%s", sent)
	}
}

func TestNoExemptionLiftsThePaceOfABot(t *testing.T) {
	w := newWorld(t, "User-agent: *\nCrawl-delay: 10\n", quiet(policy.Options{}))
	w.expectWalk(5, 20, polite, stranger, "/%d?token=x")
	w.expectWalk(20, 20, polite, "203.0.113.8", "/api/%d?token=x", gets("application/json"))
	w.expectWalk(20, 20, library, "203.0.113.9", "/%d?token=x")
}

func TestNoExemptions(t *testing.T) {
	w := newWorld(t, robots, quiet(always))
	for n, c := range []struct {
		want, agent, target string
		detail              detail
	}{
		{"disallowed", library, "/private/a?token=x", without()},
		{"disallowed", library, "/private/a.xml", without()},
		{"disallowed", library, "/private/a.zip", without()},
		{"disallowed", library, "/private/a", method("POST")},
		{"disallowed", reader, "/private/a", without()},
		{"swarm", chrome, "/private/a", loads("empty")},
		{"served", chrome, "/private/a", sendsForm},
	} {
		w.expect(c.want, c.agent, fmt.Sprint("198.51.100.", n), c.target, c.detail, noExemptions)
	}
	w.becomeReader(stranger)
	w.expect("served", chrome, stranger, "/private/a", loads("empty"), noExemptions)
}

func TestProbesInFolders(t *testing.T) {
	w := newWorld(t, "", policy.Options{On: map[reason.Reason]reason.Action{reason.Anonymous: reason.Off}})
	w.expect("served", chrome, stranger, "/dotfiles/.env", clicks)
	w.expect("served", library, stranger, "/dotfiles/.env")
	w.expect("flagged disguised", chrome, stranger, "/o/r/src/branch/main/.env")
	for _, target := range []string{"/vendor/.env", "/a/b/.git/config", "/home/.aws/credentials"} {
		w.expect("probing", chrome, stranger, target)
	}
	w.expectBans(1)
}

func TestAScraperThatWasCaughtStaysABot(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	w.walk(40, chrome, stranger, "/private/%d", types)
	w.wait(time.Hour)
	if !w.send(chrome, stranger, "/a", clicks).Caught || w.send(chrome, stranger, "/a", clicks, holding(1)).Caught {
		t.Error("it is a person without a pass, or a bot with one")
	}
}

func TestACachedOrMissingPageMakesAReaderToo(t *testing.T) {
	for _, answer := range [][]detail{{status(304), gets("")}, {status(404)}} {
		w := newWorld(t, robots, policy.Options{})
		w.send(chrome, stranger, "/app", append(answer, types)...)
		w.earnBan(stranger)
		w.expectWalk(100, 100, chrome, stranger, "/rows/%d", loads("empty"))
	}
}

func TestAReaderMaySearchFromTheAddressBarWithCachedStyles(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	w.becomeReader(stranger)
	for n := range 300 {
		w.wait(time.Minute)
		w.expect("served", chrome, stranger, fmt.Sprint("/private/search?q=", n), types)
	}
	w.expectWalk(30, 100, chrome, stranger, "/private/%d", types)
}

func TestFilesThatABrowserOpensSpendNoBudgetOfPages(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	w.earnBan(stranger)
	w.expectWalk(100, 100, chrome, stranger, "/%d.pdf", clicks, gets("application/pdf"))
	w.expectWalk(budget+1, 100, chrome, stranger, "/private/%d.pdf", clicks, gets("application/pdf"))
	w.expect("served", "git/2.47.0", stranger, "/private/r/info/refs?service=git-upload-pack", gets("application/x-git"))
}
