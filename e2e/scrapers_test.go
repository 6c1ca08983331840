package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/redistest"
)

// typed is a real browser's request that shows no sign of a reader.
func typed(from, target string) gt.Request {
	return gt.Person(from, target).With("Sec-Fetch-Site", "none")
}

func walk(c *gt.Caddy, want string, pages int, from, folder string) {
	for n := range pages {
		c.Expect(want, typed(from, fmt.Sprint(folder, n)))
	}
}

func TestConductAndArmingOutliveAReload(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("", "scraping {\nrun 5\n}"))
	walk(c, "served", 5, stranger, "/")
	c.Reload()
	gt.Contains(t, c.Expect("scraping", typed(stranger, "/a")).Body, "<form")
	gt.Contains(t, c.Admin(http.MethodGet, "/metrics", nil).Body, `reason="scraping",verdict="refused"} 1`)
	c.Stop()
	c.Start()
	c.Expect("disallowed", bot(gt.Chrome, "203.0.113.8", "/private/a").With("X-Forwarded-Proto", "https"))
}

func TestAFleetSharesAScrapersRunAndNoReaders(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	setup := gt.Setup{Caddyfile: caddyfile("store redis "+redis.URL(), "scraping {\nrun 20\n}")}
	one, other := gt.Start(t, setup), gt.Start(t, setup)
	walk(one, "served", 4, "203.0.113.8", "/")
	walk(one, "served", 20, stranger, "/")
	other.Await("scraping", typed(stranger, "/a"))
	// Had the reader's four pages been sent, they would have come with the scraper's.
	walk(other, "served", 20, "203.0.113.8", "/b")

	one.Expect("served", gt.Person(stranger, "/clicked"))
	other.Await("served", typed(stranger, "/a"))
}

func TestDefaultsAndChallenge(t *testing.T) {
	t.Parallel()
	list := write(t, t.TempDir()+"/cloud.txt", "192.0.2.0/24\n")
	site := func(name, options string) string {
		return "http://" + name + " {\ngatekeeper {\n" + options + "\n}\n" + pages + "}\n"
	}
	c := start(t, "{\ngatekeeper {\ndefaults {\nobserve\nprobe /a\nallow path /private/ok\nchallenge gatekeeper_list "+list+"\n}\n}\n}\n"+
		site("watched.test", "")+site("site.test", "enforce\nprobe /b\nallow path /private/fine"))
	for target, want := range map[string]string{"/a": "probing", "/b": "probing", "/private/ok": "served", "/private/fine": "served", "/private/a": "disallowed"} {
		c.Expect(want, bot(gt.Polite, stranger, target))
		c.Expect("served", bot(gt.Polite, stranger, target).On("watched.test"))
	}
	fromCloud := gt.Person("192.0.2.7", "/")
	c.Expect("challenged", fromCloud)
	c.Expect("served", fromCloud.With("Cookie", c.Continue(fromCloud)))
	c.Expect("served", bot(gt.Polite, "192.0.2.7", "/"))
	if result := c.Run("gatekeeper", "check", "--config", c.ConfigFile(), "--agent", gt.Polite, "http://site.test/a"); result.Status != 1 {
		t.Errorf("check does not apply the defaults: %+v", result)
	}
}

func TestTwoGatesCountARequestOnce(t *testing.T) {
	t.Parallel()
	const gate = "gatekeeper {\nheavy 20/10m\non heavy block\n}\n"
	c := start(t, "http://site.test {\n"+gate+"handle {\n"+gate+pages+"}\n}\n")
	for range 20 {
		c.Expect("served", gt.Person(stranger, "/"))
	}
	c.Expect("heavy", gt.Person(stranger, "/"))
	for range 5 {
		c.Expect("served", bot("SlowBot/1.0", "203.0.113.8", "/"))
	}
	c.Expect("too_fast", bot("SlowBot/1.0", "203.0.113.8", "/"))
	gt.Contains(t, c.Admin(http.MethodGet, "/metrics", nil).Body, `kind="person",proof="none",purpose="",reason="",verdict="served"} 20`)
	if got := decode[struct{ Requests int }](t, c.Admin(http.MethodGet, "/gatekeeper/report", nil).Body).Requests; got != 27 {
		t.Errorf("the report has %d requests, want 27", got)
	}
	expectCount(t, c.Log(), "two gatekeeper directives", 0)

	c.Caddyfile = "http://site.test {\ngatekeeper\n" + gate + pages + "}\n"
	c.Reload()
	expectCount(t, c.Log(), "two gatekeeper directives", 1)
}

func TestALongResponseIsCountedWhenItEnds(t *testing.T) {
	t.Parallel()
	began, release := make(chan struct{}), make(chan struct{})
	app := origin(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/long" {
			close(began)
			<-release
		}
	})
	c := start(t, "http:// {\ngatekeeper {\nheavy 3/2s\non heavy block\n}\nreverse_proxy "+app+"\n}\n")
	done := make(chan error)
	go func() {
		_, err := c.Try(gt.Person(stranger, "/long"))
		done <- err
	}()
	<-began
	// Another address's count running out shows that the response has outlasted the span.
	for range 2 {
		c.Await("heavy", gt.Person("203.0.113.8", "/"))
		gt.Eventually(t, "a span to pass", func() bool { return c.Do(gt.Person("203.0.113.8", "/")).Status == http.StatusOK })
	}
	c.Await("heavy", gt.Person(stranger, "/"))
	close(release)
	gt.Must(t, <-done)
	c.Expect("heavy", gt.Person(stranger, "/"))
}

func TestOnlyRobotsTxtItselfIsOpenToTheDenied(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("", "deny client_ip "+stranger))
	c.Expect("served", bot(gt.Polite, stranger, "/robots.txt"))
	c.Expect("denied", gt.Request{Method: http.MethodPost, From: stranger, Target: "/robots.txt"})
	for _, target := range []string{"/robots.txt?p=1", "/.well-known/acme-challenge/..%5c..%5cprivate/x"} {
		c.Expect("denied", bot(gt.Polite, stranger, target))
	}
}

func TestNoQueryIsKept(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("", "trap /trap/*"))
	c.Expect("trapped", gt.Person(stranger, "/trap/a?token=hunter2"))
	c.Expect("served", bot("curl/8.5.0", "203.0.113.8", "/a?q=hunter2"))
	told := c.Gatekeeper("why", stranger) + c.Gatekeeper("why", "203.0.113.8") + c.Gatekeeper("report", "--format", "json")
	c.Stop()
	gt.Contains(t, told, "/trap/a?token=", "/a?q=")
	expectCount(t, told+c.Log()+read(t, c.StoreFile()), "hunter2", 0)
}

func TestAProxyThatHidesSomethingIsFound(t *testing.T) {
	t.Parallel()
	c := gt.Start(t, gt.Setup{Caddyfile: caddyfile("", ""), NoProxy: true})
	c.Expect("served", bot(gt.Googlebot, "", "/"))
	gt.Contains(t, c.Run("gatekeeper", "doctor").Out, "own address", "have the proxy send X-Forwarded-For")

	c = start(t, caddyfile("", ""))
	c.Do(bot(gt.Googlebot, "", "/"))
	repeat(c, 20, bot(gt.Chrome, stranger, "/").With("X-Forwarded-Proto", "https"))
	c.Do(bot("Amazon CloudFront", stranger, "/").With("X-Amz-Cf-Id", "a"))
	gt.Contains(t, c.Run("gatekeeper", "doctor").Out, "Sec-Fetch", "replaces the User-Agent")
	c.Do(gt.Person(stranger, "/"))
	if out := c.Run("gatekeeper", "doctor").Out; strings.Contains(out, "Sec-Fetch") || strings.Contains(out, "own address") {
		t.Errorf("findings that no longer hold:\n%s", out)
	}
}

func TestAReadersMissingPicturesAreNoPages(t *testing.T) {
	t.Parallel()
	c := start(t, strings.Replace(caddyfile("", "scraping {\npages 5/1h\n}"), "respond page", "respond /avatar/* gone 404\nrespond page", 1))
	for n := range 10 {
		c.Expect("404", gt.Person(stranger, fmt.Sprint("/avatar/", n)).With("Sec-Fetch-Mode", "no-cors").With("Sec-Fetch-Dest", "image"))
	}
	walk(c, "served", 5, stranger, "/")
	c.Expect("scraping", typed(stranger, "/a"))
}
