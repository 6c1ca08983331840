package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/sigtest"
)

func TestAListIsFetchedOnFirstClaimAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	var fetches atomic.Int32
	var down atomic.Bool
	list := origin(t, func(w http.ResponseWriter, _ *http.Request) {
		if fetches.Add(1); !down.Load() {
			fmt.Fprintln(w, "192.0.2.0/28")
		}
	})
	c := start(t, caddyfile("verify_timeout 30s\ncrawler SlowBot {\naddress_list http://"+list+"/list.txt\n}", ""))
	if result := c.Run("validate", "--config", c.ConfigFile()); result.Status != 0 {
		t.Fatal(result.Err)
	}
	if c.Expect("served", gt.Person(stranger, "/")); fetches.Load() != 0 {
		t.Error("the list was fetched before anybody claimed the name")
	}
	c.Expect("served", bot("SlowBot/1", "192.0.2.1", "/private/a"))
	c.Expect("spoofed", bot("SlowBot/1", stranger, "/"))
	c.Reload()
	if c.Expect("served", bot("SlowBot/1", "192.0.2.2", "/private/a")); fetches.Load() != 1 {
		t.Errorf("%d fetches, want 1", fetches.Load())
	}
	gt.Contains(t, c.Gatekeeper("check", "--config", c.ConfigFile(), "--agent", "SlowBot/1", "--ip", "192.0.2.3", "/a"), "verified", "list.txt")
	c.Stop()
	down.Store(true)
	c.Start()
	c.Expect("served", bot("SlowBot/1", "192.0.2.3", "/private/a"))
}

func TestASignatureNamesTheCrawlerWhateverItsUserAgent(t *testing.T) {
	t.Parallel()
	known, unknown := sigtest.Start(t), sigtest.Start(t)
	c := start(t, caddyfile("verify_timeout 30s\ncrawler GPTBot {\nsignature_agent "+known.URL()+"\n}", ""))
	signed := func(sign func(*http.Request, time.Time), host string) gt.Request {
		r, err := http.NewRequest(http.MethodGet, "https://"+host+"/a", nil)
		gt.Must(t, err)
		sign(r, time.Now())
		request := gt.Person(stranger, "/a")
		for name := range r.Header {
			request = request.With(name, r.Header.Get(name))
		}
		return request
	}
	for _, sign := range []func(*http.Request, time.Time){known.Sign, known.SignLegacy} {
		for range 6 {
			if answer := c.Expect("disallowed", signed(sign, "site.test")); strings.Contains(answer.Body, "<form") {
				t.Error("a signed agent is offered the button")
			}
		}
	}
	gt.Contains(t, c.Gatekeeper("why", "GPTBot"), "proof: verified")
	c.Expect("served", signed(known.Sign, "other.test"))
	if c.Expect("served", signed(unknown.Sign, "site.test")); unknown.Fetches() != 0 {
		t.Error("an unknown signer caused a fetch")
	}
}

func TestAProxyThatCaddyWasNotToldAboutGetsNobodyRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ servers, forwarded, warning, fix string }{
		"no trusted_proxies": {"", google, "a proxy that Caddy was not told about", "trusted_proxies static 127.0.0.1/32"},
		"a CDN":              {"trusted_proxies static 127.0.0.1", "162.158.1.1", "a CDN that Caddy was not told about", "162.158.0.0/15"},
		"its own address":    {"trusted_proxies static 127.0.0.1 198.51.100.0/24", "198.51.100.1", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			server := gt.Start(t, gt.Setup{NoProxy: true, Caddyfile: "{\nservers {\n" + c.servers + "\n}\n}\nhttp:// {\ngatekeeper\n" + pages + "}"})
			repeat(server, 20, bot(gt.GPTBot, c.forwarded, "/"))
			server.Expect("disallowed", bot(gt.GPTBot, c.forwarded, "/"))
			server.Expect("served", bot(gt.Googlebot, c.forwarded, "/private/a"))
			if server.DNS.Queries() != 0 {
				t.Error("the proxy's address was looked up")
			}
			if c.warning != "" {
				expectCount(t, server.Log(), c.warning, 1)
				gt.Contains(t, server.Log(), c.fix)
			}
			if c.servers != "" {
				server.Expect("spoofed", bot(gt.Googlebot, stranger, "/").With("CF-Connecting-IP", google))
			}
		})
	}
}

func TestAVerifiedCrawlerOutlastsAFloodASilentResolverAndARestart(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("verify_timeout 5ms", ""))
	c.Await("served", bot(gt.Googlebot, google, "/private/a"))
	idle := goroutines(t, c)
	c.DNS.Silence(true)
	for n := range 600 {
		c.Expect("proof_unavailable", bot(gt.Googlebot, fmt.Sprintf("2001:db8:%x::1", n), "/private/a"))
	}
	if busy := goroutines(t, c); busy > idle+550 {
		t.Errorf("%d goroutines, against %d when idle", busy, idle)
	}
	c.Expect("served", gt.Person(stranger, "/"))
	c.Expect("served", bot(gt.Googlebot, google, "/private/a"))
	c.Stop()
	c.Start()
	c.Expect("served", bot(gt.Googlebot, google, "/private/a"))
	gt.Contains(t, c.Gatekeeper("bans"), "No address is banned")
}

func goroutines(t *testing.T, c *gt.Caddy) (n int) {
	_, err := fmt.Sscanf(c.Admin(http.MethodGet, "/debug/pprof/goroutine?debug=1", nil).Body, "goroutine profile: total %d", &n)
	gt.Must(t, err)
	return n
}

func TestBingsSiteScanIsLetInAsTheCatalogueDocsSay(t *testing.T) {
	t.Parallel()
	scan := bot("Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)", stranger, "/")
	before := start(t, caddyfile("verify_timeout 30s", ""))
	before.Expect("spoofed", scan)
	gt.Contains(t, before.Gatekeeper("why", "bingbot"), stranger)

	after := start(t, caddyfile("verify_timeout 30s\ncrawler bingbot {\naddresses "+stranger+"\n}", ""))
	after.DNS.Host("msnbot-1.search.msn.com", "192.0.2.1")
	after.Expect("served", scan)
	scan.From = "192.0.2.1"
	after.Expect("served", scan)
}
