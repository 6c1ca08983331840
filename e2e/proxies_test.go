package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/plugin"
	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

const publicProxy = "198.51.100.1"

// behind starts a Caddy with exactly this servers block.
func behind(t *testing.T, servers, options string) *gt.Caddy {
	c := gt.Start(t, gt.Setup{NoProxy: true, Caddyfile: "{\n" + servers + "\n}\nhttp:// {\ngatekeeper {\n" + options + "\n}\nheader Seen {client_ip}\n" + pages + "}"})
	c.DNS.Host("crawl-1.googlebot.com", google)
	return c
}

const trustLoopback = "servers {\ntrusted_proxies static 127.0.0.1\n}"

var serversBlock = regexp.MustCompile(`(?s)servers \{\n.*?\n\}`)

func proxyFindings(t *testing.T, c *gt.Caddy) (fixes string) {
	for _, f := range decode[plugin.Diagnosis](t, c.Admin(http.MethodGet, "/gatekeeper/doctor", nil).Body).Findings {
		if f.Code == finding.ProxyAddresses {
			fixes += f.Fix
		}
	}
	return fixes
}

func TestTheFirstForwardedAddressIsNotBelieved(t *testing.T) {
	t.Parallel()
	const victim, partner = "192.0.2.1", "192.0.2.2"
	c := behind(t, trustLoopback, "allow client_ip private_ranges "+partner)
	if seen := c.Expect("served", bot(gt.Polite, victim+", "+stranger, "/")).Header.Get("Seen"); seen != victim {
		t.Errorf("the site's client_ip became %s", seen)
	}
	c.Expect("served", bot(gt.Polite, partner, "/private/a"))
	c.Expect("disallowed", bot(gt.Polite, partner+", "+stranger, "/private/a"))
	c.Expect("disallowed", bot(gt.Polite, victim+", "+stranger, "/private/b"))
	c.Expect("spoofed", bot(gt.Googlebot, google+", "+stranger, "/"))
	c.Expect("disallowed", bot(gt.Polite, partner+", "+stranger+", 10.0.0.5", "/private/a"))
	gt.Contains(t, c.Gatekeeper("why", stranger), "/private/b")
	expectCount(t, c.Run("gatekeeper", "why", victim).Out, "/private/b", 0)
	c.Gatekeeper("ban", stranger)
	for n := range 5 {
		c.Expect("banned", gt.Person(fmt.Sprintf("192.0.2.%d, %s", 10+n, stranger), "/"))
	}
}

func TestThePrintedServersBlockEndsTheFault(t *testing.T) {
	t.Parallel()
	const withOthers = "servers {\ntrusted_proxies static 127.0.0.1 192.0.2.128/25\n}"
	for name, test := range map[string]struct{ servers, before, kept string }{
		"nginx":                           {},
		"a load balancer":                 {before: "10.0.0.5"},
		"a public load balancer":          {before: publicProxy},
		"Cloudflare":                      {before: "162.158.1.1"},
		"Cloudflare before trusted nginx": {withOthers, "162.158.1.1", "192.0.2.128/25"},
		"a proxy before trusted nginx":    {withOthers, publicProxy, "192.0.2.128/25"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gt.Need(t, "nginx")
			c := behind(t, test.servers, "")
			client := nginxWith(t, c.Home, fromGuide(t, "proxies", "nginx", 0, "127.0.0.1:8080", c.Addr()))
			expect := func(want string, r gt.Request) {
				t.Helper()
				request, err := http.NewRequest(http.MethodGet, "http://example.com"+r.Target, nil)
				gt.Must(t, err)
				if r = r.With("User-Agent", r.Agent).With("Peer", r.From); test.before != "" {
					r = r.With("Peer", test.before).With("X-Forwarded-For", r.From)
				}
				for name, value := range r.Headers {
					request.Header.Set(name, value)
				}
				response, err := client.Do(request)
				gt.Must(t, err)
				gt.Must(t, response.Body.Close())
				if got := (gt.Answer{Status: response.StatusCode, Header: response.Header}).Outcome(); got != want {
					t.Errorf("%s from %s: got %s, want %s", r.Agent, r.From, got, want)
				}
			}
			visits := func() {
				expect("served", bot(gt.Googlebot, google, "/private/a"))
				for n := range 40 {
					expect("served", typed(fmt.Sprint("203.0.113.", 100+n), fmt.Sprint("/", n)))
				}
				expect("served", bot(gt.Googlebot, google, "/private/a"))
			}
			visits()
			for range 20 {
				expect("disallowed", bot(gt.Polite, stranger, "/private/a"))
			}
			gt.Contains(t, c.Gatekeeper("bans"), "No address is banned")

			block := serversBlock.FindString(proxyFindings(t, c))
			gt.Contains(t, block, "trusted_proxies static", test.kept)
			c.Caddyfile = strings.Replace(c.Caddyfile, "{\n"+test.servers, "{\n"+block, 1)
			c.Reload()
			visits()
			expect("spoofed", bot(gt.Googlebot, stranger, "/"))
			gt.Contains(t, c.Gatekeeper("why", "Googlebot"), stranger)
			if fixes := proxyFindings(t, c); fixes != "" {
				t.Errorf("after the fix: %s", fixes)
			}
		})
	}
}

func TestThePrintedBlockNamesTheProxysHeader(t *testing.T) {
	t.Parallel()
	c, forged := behind(t, trustLoopback, ""), bot(gt.Googlebot, "", "/").With("X-Real-IP", stranger)
	c.Expect("served", forged)
	c.Caddyfile = strings.Replace(c.Caddyfile, trustLoopback, serversBlock.FindString(proxyFindings(t, c)), 1)
	c.Reload()
	c.Expect("spoofed", forged)
	expectCount(t, proxyFindings(t, c), "servers", 0)
}

func TestAProxysEarlyBanIsLifted(t *testing.T) {
	t.Parallel()
	c := behind(t, trustLoopback, "")
	c.Await("banned", bot(gt.Polite, stranger+", "+publicProxy, "/private/a"))
	for n := range 2 {
		c.Do(gt.Person(fmt.Sprintf("192.0.2.%d, %s", n, publicProxy), "/"))
	}
	c.Expect("served", gt.Person("192.0.2.9, "+publicProxy, "/"))
	gt.Contains(t, c.Gatekeeper("bans"), "No address is banned")
}

func TestAClientCannotPassForAProxy(t *testing.T) {
	t.Parallel()
	c := behind(t, trustLoopback, "")
	for n := range 3 {
		c.Expect("served", gt.Person(fmt.Sprint("192.0.2.", n), "/"))
	}
	for n := range 30 {
		c.Do(bot(fmt.Sprintf("Bot%d/1.0 (+https://bot.example)", n), fmt.Sprintf("192.0.2.%d, %s", 100+n, stranger), "/private/a"))
	}
	c.Expect("banned", bot(gt.Polite, "192.0.2.200, "+stranger, "/"))
	c.Expect("spoofed", bot(gt.Googlebot, google+", 203.0.113.8", "/"))
	expectCount(t, proxyFindings(t, c), "servers", 0)

	// Behind port forwarding, trust in the peer would let every client choose its address.
	c = behind(t, "", "")
	c.Do(gt.Person(stranger, "/"))
	repeat(c, 3, gt.Person("", "/"))
	for n := range 5 {
		c.Do(gt.Person(fmt.Sprint("192.0.2.", n), "/"))
	}
	expectCount(t, proxyFindings(t, c), "trusted_proxies", 0)
}
