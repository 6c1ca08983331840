package gate_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/exempt"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

const (
	closedSite = "User-agent: *\nDisallow: /\n\nUser-agent: Feedbin\nUser-agent: GPTBot\nDisallow: /\n"
	library    = "python-requests/2.32.3"
	gptbot     = "GPTBot/1.3 (+https://openai.com/gptbot)"
)

// earnBan has a bot get the address banned.
func (w *world) earnBan(from string) {
	w.t.Helper()
	w.repeat(10, gptbot, from, "/private/a")
	w.expect("banned", gptbot, from, "/")
}

func (w *world) byHand(origin ledger.Origin, from string) {
	w.t.Helper()
	key := ledger.BanKey{Prefix: netip.MustParsePrefix(from + "/32"), Origin: origin}
	err := w.ledger.AddManual([]ledger.Ban{{BanKey: key}}, w.now)
	must(w.t, err)
}

func opensSocket(v *visit.Visit) {
	v.Header.Set("Upgrade", "websocket")
	v.Header.Set("Sec-WebSocket-Key", "a")
}

var wantsPicture = header("Accept", "image/webp,image/png,*/*;q=0.5")

func TestWantedProgramsOnAClosedSiteFromABannedAddress(t *testing.T) {
	w := newWorld(t, closedSite, policy.Options{Strict: true})
	w.earnBan(stranger)
	for want, targets := range map[exempt.Exemption][]string{
		exempt.Protocol: {
			"/.well-known/webfinger?resource=acct:a@site.test", "/realms/home/.well-known/openid-configuration", "/oauth/discovery/keys",
			"/realms/home/protocol/openid-connect/certs", "/application/o/app/jwks/", "/o/r?go-get=1", "/o/r.git/info/refs?service=git-upload-pack",
			"/v2/", "/v2/o/r/manifests/latest", "/v2/o/r/tags/list", "/token?scope=repository:o/r:pull", "/holidays.ics", "/events/?ical=1",
			"/remote.php/dav/files/a/b", "/_matrix/federation/v1/version", "/o.keys", "/healthz", "/hook?hub.challenge=1", "/robots.txt?1",
		},
		exempt.Feed: {
			"/?feed=rss2", "/comments/feed/", "/feed/atom/", "/index.xml", "/latest.rss", "/o/r/releases.atom", "/feed.php?mode=news",
			"/index.php?title=Special:RecentChanges&feed=atom", "/api.php?action=feedrecentchanges", "/index.php?action=.xml;type=rss2",
			"/blog?format=feed&type=rss", "/sitemap_index.xml", "/sitemap.txt", "/feeds/posts/default",
		},
		exempt.Credentials: {"/api/songs?api_key=a", "/api/v4/projects?private_token=a", "/rest/ping.view?u=a&t=b", "/file?X-Amz-Signature=a"},
	} {
		for _, target := range targets {
			for _, userAgent := range []string{library, "", "TuneApp"} {
				if v := w.expect("served", userAgent, stranger, target, gets("application/json")); v.Exemption != want {
					t.Errorf("%s: the exemption is %q, want %q", target, v.Exemption, want)
				}
			}
		}
	}
	for _, name := range []string{"Authorization", "X-Api-Key", "Private-Token", "X-Emby-Token", "Signature"} {
		w.expect("served", library, stranger, "/api/a", header(name, "a"), gets("application/json"))
	}
	w.expect("served", library, stranger, "/users/a", header("Accept", "application/activity+json"), gets("application/json"))
	w.expect("served", "Claude-User", stranger, "/api/a", header("Authorization", "Bearer a"), gets("application/json"))
	w.expect("served", "Claude-User", stranger, "/.well-known/oauth-protected-resource", gets("application/json"))
	w.expect("served", "okhttp/4.12.0", stranger, "/api/a", gets("application/json"))
	w.expect("served", chrome, stranger, "/app.css", loads("style"), gets("text/css"))
	w.expect("served", safari, stranger, "/sw.js", header("Service-Worker", "script"), gets("text/javascript"))
	w.expect("served", library, stranger, "/api/socket", opensSocket, gets(""))
	w.expect("served", "Mozilla/5.0", stranger, "/logo.png", wantsPicture, gets("image/png"))

	for _, target := range []string{"/", "/feedback", "/?token=", "/?page_token=a", "/.well-known/../a", "/v2/docs"} {
		w.expect("banned", library, stranger, target)
	}
	w.expect("banned", library, stranger, "/a", header("X-Csrf-Token", "a"))
	w.expect("banned", gptbot, stranger, "/feed/", header("Authorization", "Bearer a"))
	w.expect("banned", gptbot, stranger, "/api/socket", opensSocket)
	w.expect("anonymous", library, stranger, "/logo.png", wantsPicture)
	w.expect("banned", polite, stranger, "/logo.png", wantsPicture)
	w.expect("banned", chrome, stranger, "/", clicks)
	w.expect("disallowed", "Feedbin feed-id:1", stranger, "/feed/")
}

func TestNoExemptionReadsASite(t *testing.T) {
	for name, c := range map[string]struct {
		agent, pattern string
		detail         detail
	}{
		"go get":           {library, "/%d?go-get=1", without()},
		"a feed's path":    {"", "/%d/feed/", without()},
		"robots.txt":       {gptbot, "/robots.txt?p=%d", without()},
		"a key":            {library, "/%d", header("X-Api-Key", "a")},
		"a helper's name":  {"okhttp/4.12.0", "/%d", without()},
		"a WebSocket":      {library, "/%d", opensSocket},
		"a mail's picture": {"Mozilla/5.0", "/%d", wantsPicture},
		"a disguise":       {chrome, "/%d?token=a", without()},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, closedSite, policy.Options{})
			if c.agent != gptbot {
				w.expectWalk(budget+1, 100, c.agent, stranger, c.pattern, c.detail)
				w.expectBans(0)
			}
			w.edit("User-agent: *\nDisallow: /private/\n")
			w.wait(25 * time.Hour)
			w.earnBan("203.0.113.8")
			w.expectWalk(budget+1, 100, c.agent, "203.0.113.8", c.pattern, c.detail)
		})
	}
}

func TestAllExemptionsShareOneBudgetAndANetworkHasTen(t *testing.T) {
	w := newWorld(t, closedSite, policy.Options{})
	w.expectWalk(20, 20, library, stranger, "/a%d?go-get=1")
	w.expectWalk(11, 20, reader, stranger, "/b%d")
	w.expect("disallowed", library, stranger, "/c?token=a")

	served := 0
	for n := range 50 {
		served += w.walk(20, reader, fmt.Sprintf("2001:db8:0:%x::1", n), "/%d")
	}
	if want := 10 * (budget + 1); served != want {
		t.Errorf("a /48 got %d pages, want %d", served, want)
	}
}

func TestOnlyWhatIsHeldAgainstABrowserSpendsTheBudget(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	w.expectWalk(100, 100, chrome, stranger, "/private/%d", loads("empty"))
	w.expectWalk(100, 100, chrome, "203.0.113.8", "/private/%d", clicks, header("Authorization", "Basic a"))
	w.expect("served", reader, stranger, "/private/a")
	w.expect("served", reader, "203.0.113.8", "/private/a")
	w.earnBan(stranger)
	w.expectWalk(budget, 100, chrome, stranger, "/%d", loads("empty"))
}

func TestARefusalOffersOnlyAFeedThatItWouldServe(t *testing.T) {
	w := newWorld(t, closedSite, policy.Options{Strict: true, FeedURL: "https://www.site.test/api/jobs"})
	w.byHand(ledger.Manual, "203.0.113.9")
	for _, c := range []struct {
		agent, from, want string
		detail            detail
	}{
		{polite, stranger, "served", without()},
		{"", stranger, "served", without()},
		{googlebot, stranger, "served", without()},
		{gptbot, "203.0.113.8", "disallowed", without()},
		{polite, "203.0.113.9", "banned", without()},
		{polite, stranger, "denied", owner(decide.Denied)},
	} {
		w.repeat(40, c.agent, c.from, "/a", c.detail)
		w.send(c.agent, c.from, "/a", c.detail)
		if offered := strings.Contains(string(w.sent), "/api/jobs"); offered != (c.want == "served") {
			t.Errorf("%q: offered is %v", c.agent, offered)
		}
		if v := w.expect(c.want, c.agent, c.from, "/api/jobs", c.detail); c.agent == gptbot && v.Exemption != exempt.None {
			t.Error("a crawler that its own group refuses would be reported as a wanted program")
		}
	}
}

func TestAnAllowanceBeatsEverything(t *testing.T) {
	w := newWorld(t, closedSite, policy.Options{})
	w.byHand(ledger.Manual, stranger)
	w.byHand(ledger.Allowed, stranger)
	w.expect("served", gptbot, stranger, "/.env", owner(decide.Denied))
}

func TestAFallbackGroupNeedsProof(t *testing.T) {
	const kagibot = "Mozilla/5.0 (compatible; Kagibot/1.0; +https://kagi.com/bot)"
	w := newWorld(t, robots, quiet(policy.Options{}))
	w.dns.Host("crawl1.kagibot.org", "203.0.113.9")
	w.expect("served", kagibot, "203.0.113.9", "/private/a")
	w.expect("disallowed", kagibot, "203.0.113.9", "/not-google/a")
	if v := w.expect("disallowed", "Mozilla/5.0 (compatible; ImagesiftBot; +imagesift.com)", stranger, "/private/a"); v.Strike {
		t.Error("an unproved bot got a strike for following its documented group")
	}
}

func TestASignatureDoesNotEraseTheClaimedNamesGroup(t *testing.T) {
	w := newWorld(t, "User-agent: HeronBot\nDisallow: /private/\n\nUser-agent: *\nDisallow: /closed/\n", policy.Options{})
	signed := func(v *visit.Visit) { v.LoggedSigner = "PartnerBot" }
	w.expect("disallowed", polite, stranger, "/private/a", signed)
	w.expect("disallowed", polite, stranger, "/closed/a", signed)
	w.expect("served", polite, stranger, "/a", signed)
}

func TestOptedOut(t *testing.T) {
	const file = "User-agent: *\nContent-Signal: ai-train=no, search=no\nContent-Signal: /press/ ai-train=yes\nContent-Signal: /members/ ai-input=no\nAllow: /\n"
	w := newWorld(t, file, quiet(policy.Options{}))
	w.repeat(20, "CCBot/2.0", "", "/a")
	if v := w.expect("opted_out", gptbot, stranger, "/a"); v.Strike || v.Rule.Line != 2 {
		t.Errorf("strike %v, line %d", v.Strike, v.Rule.Line)
	}
	w.expect("served", gptbot, stranger, "/press/a")
	w.expect("opted_out", gptbot, stranger, "/press/../a")
	w.expect("served", "Claude-User", stranger, "/a")
	w.expect("opted_out", "Claude-User", stranger, "/members/a")
	w.expect("served", polite, stranger, "/a")
	w.expect("flagged opted_out", googlebot, google, "/a")
	w.configure(policy.Options{Strict: true})
	w.expect("flagged opted_out", googlebot, google, "/a")
	w.configure(policy.Options{On: map[reason.Reason]reason.Action{reason.OptedOut: reason.Block}})
	w.expect("opted_out", googlebot, google, "/a")
}
