package gate_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

func TestFirstRequests(t *testing.T) {
	untrusted := func(v *visit.Visit) { v.UntrustedAddr = true }
	for _, c := range []struct {
		name, want, agent, from, target string
		detail                          detail
	}{
		{"an open path beats deny", "served", "", stranger, "/robots.txt", owner(decide.Denied)},
		{"a certificate check", "served", "", stranger, "/.well-known/acme-challenge/x", nil},
		{"an open path is no way in", "disallowed", polite, stranger, "/.well-known/acme-challenge/%2e%2e/%2e%2e/private/a", nil},
		{"nor is its query", "denied", polite, stranger, "/.well-known/acme-challenge/x?page=1", owner(decide.Denied)},
		{"allow beats a forged name", "served", googlebot, stranger, "/trap/a", owner(decide.Allowed)},
		{"deny binds a person", "denied", chrome, stranger, "/", owner(decide.Denied)},
		{"a person is bound by no group", "served", chrome, stranger, "/private/a", clicks},
		{"nor is a helper that no group names", "served", reader, stranger, "/private/a", nil},
		{"a helper is never refuted", "served", "OwnMonitor/1", stranger, "/private/a", nil},
		{"a crawler falls under *", "disallowed", polite, stranger, "/private/a", nil},
		{"an encoded slash", "disallowed", polite, stranger, "/open/..%2fprivate/a", nil},
		{"a final dot segment keeps its slash", "disallowed", polite, stranger, "/open/../private/x/..", nil},
		{"a named group replaces *", "served", googlebot, google, "/private/a", nil},
		{"and binds", "disallowed", googlebot, google, "/not-google/a", nil},
		{"a forged name", "spoofed", googlebot, stranger, "/", nil},
		{"a forged name that posts", "spoofed", googlebot, stranger, "/", method("POST")},
		{"an outage on a page open to all", "served", googlebot, outage, "/", nil},
		{"an outage on a page open to the name", "proof_unavailable", googlebot, outage, "/private/a", nil},
		{"an outage on a page closed to the name", "disallowed", googlebot, outage, "/not-google/a", nil},
		{"no address", "served", googlebot, "", "/private/a", nil},
		{"a private address", "served", googlebot, "10.1.2.3", "/private/a", nil},
		{"a carrier's NAT", "served", googlebot, "100.64.0.9", "/private/a", nil},
		{"a NAT64 gateway", "served", googlebot, "64:ff9b::42f9:4201", "/private/a", nil},
		{"a CDN's edge", "served", googlebot, "162.158.0.9", "/private/a", nil},
		{"an address that the client chose", "served", googlebot, stranger, "/", untrusted},
		{"a forwarding header excuses nothing", "spoofed", googlebot, stranger, "/", header("X-Forwarded-For", google)},
		{"a partner in its table", "served", "PartnerBot/2", partner, "/private/a", nil},
		{"a partner's name in passing gets no group unproved", "spoofed", "Mozilla/5.0 (compatible; PartnerBot/2; DotBot/1)", stranger, "/private/a", nil},
		{"no User-Agent", "unidentified", "", stranger, "/", nil},
		{"a filler for a User-Agent", "unidentified", "-", stranger, "/", nil},
		{"a nameless bot", "unidentified", "MyScraper/1", stranger, "/", nil},
		{"with a From header", "served", "MyScraper/1", stranger, "/", header("From", "me@example.org")},
		{"with a From header that is no contact", "unidentified", "MyScraper/1", stranger, "/", header("From", "me")},
		{"on a feed", "served", "", stranger, "/blog/feed/", nil},
		{"on a page dressed as a feed", "unidentified", "", stranger, "/page?x=.xml", nil},
		{"a library", "flagged anonymous", "curl/8.5.0", stranger, "/", nil},
		{"a library on a disallowed page", "disallowed", "curl/8.5.0", stranger, "/private/a", nil},
		{"a webhook", "served", "", stranger, "/private/hook", method("POST")},
		{"an API client", "served", "curl/8.5.0", stranger, "/private/api", header("Authorization", "Bearer x")},
		{"a known crawler with a password", "disallowed", "GPTBot/1.2", stranger, "/private/a", header("Authorization", "Bearer x")},
	} {
		t.Run(c.name, func(t *testing.T) {
			var details []detail
			if c.detail != nil {
				details = append(details, c.detail)
			}
			newWorld(t, robots, policy.Options{}).expect(c.want, c.agent, c.from, c.target, details...)
		})
	}
}

func TestARuleWithAnEscapeMeansWhatItSays(t *testing.T) {
	w := newWorld(t, "User-agent: *\nDisallow: /\nAllow: /wiki/Help%3A\n", policy.Options{})
	w.expect("served", polite, stranger, "/wiki/Help%3AIndex")
	w.expect("disallowed", polite, stranger, "/wiki/Help%3A/../../secret")
}

func TestAPlatformWordGetsNoGroup(t *testing.T) {
	w := newWorld(t, "User-agent: Mozilla\nAllow: /\n\nUser-agent: *\nDisallow: /\n", policy.Options{})
	w.expect("disallowed", "Mozilla/5.0 (+https://heron.example)", stranger, "/a")
}

func TestDocumentedGroups(t *testing.T) {
	w := newWorld(t, "User-agent: *\nDisallow: /\n\nUser-agent: Googlebot-News\nAllow: /news/\nDisallow: /\n", policy.Options{})
	w.expect("served", googlebot, google, "/news/a")
	w.expect("disallowed", googlebot, google, "/other")

	const adsBot = "AdsBot-Google (+http://www.google.com/adsbot.html)"
	w.dns.Host("rate-limited-proxy-1.google.com", "66.249.90.1")
	w.expect("served", adsBot, "66.249.90.1", "/landing")
	w.expect("proof_unavailable", adsBot, outage, "/landing")
	w.expect("spoofed", adsBot, stranger, "/landing")
}

func TestActions(t *testing.T) {
	w := newWorld(t, robots, policy.Options{Strict: true, On: map[reason.Reason]reason.Action{
		reason.Disallowed: reason.Flag, reason.NoRDNS: reason.Off,
	}})
	w.expect("anonymous", "curl/8.5.0", stranger, "/")
	w.expect("flagged disallowed", polite, stranger, "/private/a")
	if v := w.expect("anonymous", "curl/8.5.0", stranger, "/private/a"); !v.Reasons.Has(reason.Disallowed) || v.Rule.Line != 0 {
		t.Errorf("the flag before the block: reasons %b, rule %v", v.Reasons, v.Rule)
	}
	w.repeat(30, polite, stranger, "/private/a")
	w.expectBans(0)

	w.configure(policy.Options{Exempt: []agent.Purpose{}})
	w.expect("disallowed", reader, stranger, "/private/a")
	w.configure(policy.Options{Exempt: []agent.Purpose{agent.Library}})
	w.expect("served", "curl/8.5.0", stranger, "/private/a")
}

func TestNoReverseDNS(t *testing.T) {
	w := newWorld(t, robots, policy.Options{Strict: true})
	w.dns.Host("a.heron.example", "203.0.113.1")
	w.dns.PTR("203.0.113.2", "unconfirmed.example")
	w.expect("served", polite, "203.0.113.1", "/")
	w.expect("no_rdns", polite, "203.0.113.2", "/")
	w.expect("no_rdns", polite, stranger, "/")
	w.expect("served", polite, outage, "/")
	w.expect("served", "PartnerBot/2", partner, "/")
	w.expect("served", reader, stranger, "/")
}

func TestUnread(t *testing.T) {
	blocking := policy.Options{On: map[reason.Reason]reason.Action{reason.Unread: reason.Block}}
	w := newWorld(t, robots, blocking)
	w.repeat(9, polite, stranger, "/")
	w.expect("served", polite, stranger, "/")
	w.expect("unread", polite, stranger, "/")
	w.expect("flagged unread", polite, stranger, "/", header("CDN-Loop", "cloudflare"), func(v *visit.Visit) { v.Proxied = true })
	w.expect("unread", polite, stranger, "/", header("CDN-Loop", "cloudflare"))

	w.send("Python-urllib/3.12", stranger, "/robots.txt")
	w.expect("served", polite, stranger, "/")
	w.wait(24*time.Hour - time.Second)
	w.repeat(20, polite, stranger, "/")
	w.expect("served", polite, stranger, "/")
	w.wait(2 * time.Hour)
	w.repeat(10, polite, stranger, "/")
	w.expect("unread", polite, stranger, "/")

	w.send(polite, "198.51.100.1", "/robots.txt")
	w.expect("served", polite, stranger, "/")

	w.repeat(20, googlebot, google, "/")
	w.expect("served", googlebot, google, "/")
	w.repeat(20, googlebot, outage, "/")
	w.expect("flagged unread", googlebot, outage, "/")
}

func TestHeavy(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{
		Heavy: policy.Limit{Count: 5, Span: time.Minute}, On: map[reason.Reason]reason.Action{reason.Heavy: reason.Block},
	}))
	for _, asset := range []string{"image/png", "text/css", "text/javascript; charset=utf-8", "font/woff2", "video/mp4"} {
		w.repeat(10, chrome, stranger, "/a", clicks, gets(asset))
	}
	w.repeat(10, chrome, stranger, "/logo.png", clicks, gets(""))
	w.repeat(4, chrome, stranger, "/", clicks)
	w.expect("served", chrome, stranger, "/page.png", clicks)
	wait := w.expect("heavy", chrome, stranger, "/", clicks).RetryAfter
	w.wait(wait - time.Second)
	w.expect("heavy", chrome, stranger, "/", clicks)
	w.wait(time.Second)
	w.expect("served", chrome, stranger, "/", clicks)

	for from, want := range map[string]string{google: "served", outage: "flagged heavy", "10.0.0.1": "served"} {
		w.repeat(10, googlebot, from, "/")
		w.expect(want, googlebot, from, "/")
	}
}

func TestPageBudget(t *testing.T) {
	for name, c := range map[string]struct {
		agent  string
		detail detail
	}{
		"a helper's name": {reader, method("GET")},
		"Authorization":   {library, header("Authorization", "Bearer x")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, robots, quiet(policy.Options{}))
			for n := range 100 {
				w.expect("served", c.agent, stranger, fmt.Sprint("/private/api/", n), c.detail, gets("application/json"))
				w.expect("served", c.agent, stranger, fmt.Sprint("/open/", n), c.detail)
				w.expect("served", c.agent, stranger, fmt.Sprint("/private/", n%30), c.detail)
			}
			w.expect("served", c.agent, stranger, "/private/one-more", c.detail)
			w.expect("disallowed", c.agent, stranger, "/private/1", c.detail)
			w.expect("served", c.agent, stranger, "/private/hook", c.detail, method("POST"))
			w.expect("served", chrome, stranger, "/private/1", clicks)
			w.wait(time.Hour)
			w.expect("served", c.agent, stranger, "/private/1", c.detail)
		})
	}
	w := newWorld(t, robots, policy.Options{})
	for n := range 50 {
		w.expect("served", "OwnMonitor/1", "192.0.2.17", fmt.Sprint("/private/", n))
	}
}

func TestHelpersAreNotTalkedIntoARefusalOrABan(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{}))
	for n := range 60 {
		w.expect("served", "TwilioProxy/1.1", "203.0.113.8", fmt.Sprint("/private/hook?message=", n))
		w.send("Mastodon/4.3.2 (http.rb/5.2.0; +https://social.example/)", stranger, fmt.Sprint("/private/", n))
	}
	w.expect("served", reader, stranger, "/")
	w.expectBans(0)
}
