package gate_test

import (
	"fmt"
	"html"
	"log/slog"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/directory"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/gate"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/pass"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/dnstest"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

const (
	chrome    = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
	googlebot = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
	polite    = "HeronBot/1.0 (+https://heron.example/bot)"
	reader    = "Mozilla/5.0 (compatible; Miniflux/2.2.6; +https://miniflux.app)"

	google   = "66.249.66.1" // has Googlebot's DNS
	outage   = "66.249.66.2" // its DNS fails
	partner  = "192.0.2.1"   // in PartnerBot's table
	stranger = "203.0.113.7"

	robots = `User-agent: *
Disallow: /private/
Disallow: /trap/
Disalow: /misspelt/

User-agent: Googlebot
Disallow: /trap/
Disallow: /not-google/

User-agent: SlowBot
User-agent: PartnerBot
Crawl-delay: 10
Disallow:
`
)

// world is one gate on a fake clock, with a real DNS server.
type world struct {
	t         testing.TB
	now       time.Time
	dns       *dnstest.Server
	directory *directory.Directory
	ledger    *ledger.Ledger
	site      *site.Site
	policy    *policy.Policy
	monitor   *gate.Monitor
	gate      *gate.Gate

	// sent and header are the latest answer of the gate's own.
	sent     []byte
	header   http.Header
	episodes []told
}

// told is an episode's start or end.
type told struct {
	stage episode.Stage
	episode.Episode
}

var key = pass.NewKey()

// budget is how many pages an address may have under an exemption, besides the one that ends it.
const budget = 30

func newWorld(t testing.TB, robots string, options policy.Options) *world {
	w := &world{t: t, now: time.Date(2030, 3, 4, 12, 0, 0, 0, time.UTC), dns: dnstest.Start(t), monitor: gate.NewMonitor(), header: http.Header{}}
	w.dns.Host("crawl-1.googlebot.com", google)
	w.dns.Fail(outage)
	catalog, err := agent.NewCatalog(
		agent.Amendment{Name: "PartnerBot", Addresses: []string{"192.0.2.0/28"}},
		agent.Amendment{Name: "OwnMonitor", Purpose: agent.Monitor, Addresses: []string{"192.0.2.16/28"}},
	)
	must(t, err)
	start := w.now
	verifier, err := verify.New(verify.Options{
		Resolvers: []string{w.dns.Addr()}, NoCatalogDownloads: true, Timeout: time.Minute, Now: func() time.Time { return start },
	})
	must(t, err)
	t.Cleanup(verifier.Close)
	w.directory = directory.New(catalog, verifier)
	w.ledger = ledger.New(ledger.DefaultMaxClients, slog.New(slog.DiscardHandler))
	w.site = site.New("site.test", site.NewRobots([]byte(robots)))
	w.configure(options)
	return w
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// configure is a reload: a new gate with the same memory.
func (w *world) configure(options policy.Options) {
	var err error
	w.policy, err = policy.New(options)
	must(w.t, err)
	w.gate = gate.New(gate.Parts{
		Policy: w.policy, Directory: w.directory, Ledger: w.ledger, Monitor: w.monitor, PassKey: func() *pass.Key { return key }, Episodes: w.tell,
	})
}

func (w *world) tell(stage episode.Stage, e episode.Episode) {
	if stage != episode.Continues {
		w.episodes = append(w.episodes, told{stage, e})
	}
}

func (w *world) wait(d time.Duration) {
	before := w.now
	if w.now = w.now.Add(d); before.Unix()/10 != w.now.Unix()/10 {
		w.monitor.Tick(w.now, w.tell)
	}
}

// exchange is a site that answers as the visit says. The owner's matchers go by two headers.
type exchange struct{ *world }

func (exchange) Robots(*visit.Visit) site.Source                             { return nil }
func (exchange) Decided(*visit.Visit)                                        {}
func (exchange) Answering(*visit.Visit) error                                { return nil }
func (exchange) Next(http.ResponseWriter, *http.Request, *visit.Visit) error { return nil }
func (exchange) WriteHeader(int)                                             {}

func (x exchange) Header() http.Header { return x.header }

func (x exchange) Write(body []byte) (int, error) {
	x.sent = append(x.sent[:0], body...)
	return len(body), nil
}

func (x exchange) Match(v *visit.Visit) (gate.Matched, error) {
	return gate.Matched{Override: decide.Override(len(v.Header["Test-Override"])), NoExemptions: v.Has("Test-No-Exemptions")}, nil
}

func owner(word decide.Override) detail {
	return func(v *visit.Visit) { v.Header["Test-Override"] = make([]string, word) }
}

var noExemptions = header("Test-No-Exemptions", "on")

func (w *world) edit(robots string) {
	w.site = site.New(w.site.Name, w.site.Robots().Next(site.NewRobots([]byte(robots)), w.now))
}

type detail func(*visit.Visit)

func header(name, value string) detail { return func(v *visit.Visit) { v.Header.Set(name, value) } }
func method(name string) detail        { return func(v *visit.Visit) { v.Method = name } }
func gets(contentType string) detail   { return func(v *visit.Visit) { v.ContentType = contentType } }
func on(s *site.Site) detail           { return func(v *visit.Visit) { v.Site = s } }

func holding(id pass.ID) detail {
	return func(v *visit.Visit) {
		v.Header.Set("Cookie", "gatekeeper_pass="+key.Issue(id, pass.Holder{Site: v.Site.Name, Address: v.Peer}, v.Time))
	}
}

var action = regexp.MustCompile(`action="([^"]*)"`)

// press presses the button of the page that v was just sent, and returns the cookie.
func (w *world) press(v *visit.Visit) detail {
	w.t.Helper()
	found := action.FindSubmatch(w.sent)
	if !v.MayContinue || found == nil {
		w.t.Fatalf("%s was not sent the button, but: %s", v.Target, w.sent)
	}
	path, _, _ := strings.Cut(v.Target, "?")
	w.send(v.UserAgent, v.Peer.String(), path+html.UnescapeString(string(found[1])), clicks, method("POST"), on(v.Site))
	cookie, _, _ := strings.Cut(w.header.Get("Set-Cookie"), ";")
	return header("Cookie", cookie)
}

// clicks makes the request a real browser's, following a link within the site.
func clicks(v *visit.Visit) {
	v.Header.Set("Accept", "text/html,application/xhtml+xml,*/*;q=0.8")
	v.Header.Set("Sec-Fetch-Mode", "navigate")
	v.Header.Set("Sec-Fetch-Dest", "document")
	v.Header.Set("Sec-Fetch-Site", "same-origin")
	v.Header.Set("Accept-Language", "en")
	v.Header.Set("Accept-Encoding", "gzip, deflate, br, zstd")
}

// types makes it a real browser's request for a URL that was typed in.
func types(v *visit.Visit) {
	clicks(v)
	v.Header.Set("Sec-Fetch-Site", "none")
}

// arrives makes it a real browser's, following a link on another site.
func arrives(v *visit.Visit) {
	clicks(v)
	v.Header.Set("Sec-Fetch-Site", "cross-site")
}

// becomeReader has the address take a page, and load its style.
func (w *world) becomeReader(from string) {
	w.send(chrome, from, "/", arrives)
	w.send(chrome, from, "/site.css", loads("style"), gets("text/css"))
}

// loads makes it a real browser's request for a part of one of the site's pages.
func loads(dest string) detail {
	return func(v *visit.Visit) {
		clicks(v)
		v.Header.Set("Accept", "*/*")
		v.Header.Set("Sec-Fetch-Mode", "cors")
		v.Header.Set("Sec-Fetch-Dest", dest)
	}
}

func proxied(v *visit.Visit) { v.Proxied = true }

func (w *world) request(userAgent, from, target string, details ...detail) *visit.Visit {
	v := &visit.Visit{
		Request: visit.Request{
			Time: w.now, Site: w.site, Method: "GET", Target: target, UserAgent: userAgent, Header: http.Header{}, HTTPS: true,
		},
		Response: visit.Response{Status: 200, ContentType: "text/html; charset=utf-8"},
	}
	if from != "" {
		v.Peer = netip.MustParseAddr(from)
	}
	for _, detail := range details {
		detail(v)
	}
	return v
}

func (w *world) judge(v *visit.Visit) *visit.Visit {
	clear(w.header)
	if err := w.gate.Handle(exchange{w}, exchange{w}, new(http.Request), v); err != nil {
		w.t.Error(err)
	}
	return v
}

func (w *world) send(userAgent, from, target string, details ...detail) *visit.Visit {
	return w.judge(w.request(userAgent, from, target, details...))
}

func (w *world) repeat(times int, userAgent, from, target string, details ...detail) {
	for range times {
		w.send(userAgent, from, target, details...)
	}
}

// walk asks for so many different pages, whose number replaces the %d in pattern, and returns how many were not refused.
func (w *world) walk(pages int, userAgent, from, pattern string, details ...detail) (served int) {
	for n := range pages {
		if w.send(userAgent, from, fmt.Sprintf(pattern, n), details...).Outcome != reason.Refused {
			served++
		}
	}
	return served
}

func (w *world) expectWalk(want, pages int, userAgent, from, pattern string, details ...detail) {
	w.t.Helper()
	if got := w.walk(pages, userAgent, from, pattern, details...); got != want {
		w.t.Errorf("%s as %q from %s: %d of %d were served, want %d", pattern, userAgent, from, got, pages, want)
	}
}

// outcome is "served", a refusal's reason, or a flag's reason after "flagged".
func outcome(v *visit.Visit) string {
	switch v.Outcome {
	case reason.Served:
		return "served"
	case reason.Flagged:
		return "flagged " + v.Reason.String()
	default:
		return v.Reason.String()
	}
}

func (w *world) expect(want, userAgent, from, target string, details ...detail) *visit.Visit {
	w.t.Helper()
	v := w.send(userAgent, from, target, details...)
	if got := outcome(v); got != want {
		w.t.Errorf("%s %s as %q from %s: got %s, want %s", v.Method, target, userAgent, from, got, want)
	}
	return v
}

func (w *world) expectBans(want int) {
	w.t.Helper()
	if got := len(w.ledger.Bans("", w.now)); got != want {
		w.t.Errorf("%d bans are in force, want %d", got, want)
	}
}

// quiet leaves out the unread flag, which would otherwise show in every long test.
func quiet(o policy.Options) policy.Options {
	if o.On == nil {
		o.On = map[reason.Reason]reason.Action{}
	}
	o.On[reason.Unread] = reason.Off
	return o
}
