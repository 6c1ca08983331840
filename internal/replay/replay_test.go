package replay

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/replay/accesslog"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
)

const (
	layouts = "accesslog/testdata/layouts/"
	tail    = `[$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"`
	private = "User-agent: *\nDisallow: /private/\n"
)

type input struct{ robots, config, format, log string }

func (in input) replay(t *testing.T) (*report.Report, error) {
	t.Helper()
	opts := Options{Robots: []byte(in.robots), Logger: slog.New(slog.DiscardHandler)}
	if in.config != "" {
		opts.Config = []byte(in.config)
	}
	runner, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	defer runner.Close()
	read := accesslog.Options{Stdin: strings.NewReader(in.log)}
	if in.format != "" {
		if read.Format, err = accesslog.ParseFormat(in.format); err != nil {
			t.Fatal(err)
		}
	}
	return runner.Replay(t.Context(), []string{"-"}, "", read)
}

func (in input) report(t *testing.T) *report.Report {
	t.Helper()
	r, err := in.replay(t)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func load(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func banned(r *report.Report) string {
	var addresses []string
	for _, ban := range r.Bans.Rows {
		addresses = append(addresses, clientip.String(ban.Prefix))
	}
	return strings.Join(addresses, " ")
}

var start = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// crawl is enough disallowed requests for a ban, in nginx's main format.
func crawl(peer, forwardedFor string, at time.Time) (log string) {
	for i := range 12 {
		log += fmt.Sprintf(`%s - - [%s] "GET /private/%d HTTP/1.1" 200 5 "-" "LanternBot/1.0 (+https://lantern.example)" "%s"`+"\n",
			peer, at.Add(time.Duration(i)*time.Second).Format("02/Jan/2006:15:04:05 -0700"), i, forwardedFor)
	}
	return log
}

func TestEveryLayoutOfTheSameTrafficGivesTheSameResult(t *testing.T) {
	formats := map[string]string{
		"client-then-proxy.log":            `$http_x_forwarded_for $remote_addr - $remote_user ` + tail,
		"request-id-in-the-user-field.log": `$host $remote_addr - $request_id $remote_user ` + tail,
	}
	paths, _ := filepath.Glob(layouts + "*.log")
	if len(paths) <= len(formats) {
		t.Fatal("logs are missing")
	}
	for _, path := range paths {
		in := input{robots: load(t, layouts+"robots.txt"), log: load(t, path)}
		if format := formats[filepath.Base(path)]; format != "" {
			if _, err := in.replay(t); !strings.Contains(fmt.Sprint(err), "--log-format") {
				t.Errorf("%s, without its format: %v", path, err)
			}
			in.format = format
		}
		r := in.report(t)
		if r.Requests != 15 || r.Refused != 12 || r.Skipped != 0 || banned(r) != "203.0.113.7" || r.Blind.Addresses {
			t.Errorf("%s: %d of %d refused, bans: %s; %q", path, r.Refused, r.Requests, banned(r), r.Notes)
		}
	}
}

func TestWhoIsTakenForTheClient(t *testing.T) {
	const (
		trusting = `{"apps":{"http":{"servers":{"a":{"trusted_proxies":{"source":"static","ranges":["192.0.2.0/24"]},` +
			`"routes":[{"handle":[{"handler":"gatekeeper"}]}]}}}}}`
		cloudflare = "173.245.48.1"

		believed, disbelieved, none = "judged by their forwarded address", "was not believed", "no client's address"
	)
	for _, c := range []struct{ peer, forwardedFor, config, banned, firstNote string }{
		{"203.0.113.7", "-", "", "203.0.113.7", "without request headers"},
		{"10.0.0.5", "203.0.113.7", "", "203.0.113.7", believed},
		{"unix:", "203.0.113.7", "", "203.0.113.7", believed},
		{cloudflare, "203.0.113.7", "", "203.0.113.7", believed},
		{"10.0.0.5", "198.51.100.1, 203.0.113.7, " + cloudflare + ", 10.0.0.6", "", "203.0.113.7", believed},
		{"192.0.2.50", "203.0.113.7, 192.0.2.51", trusting, "203.0.113.7", believed},
		{"192.0.2.50", "203.0.113.7", "", "192.0.2.50", disbelieved},
		{"192.0.2.50", "-", trusting, "", none},
		{"192.0.2.50", "192.0.2.51", trusting, "", none},
		{"10.0.0.5", "-", "", "", none},
		{"10.0.0.5", "203.0.113.7, unknown, 10.0.0.6", "", "", none},
		{cloudflare, "-", "", "", none},
	} {
		r := input{robots: private, config: c.config, log: crawl(c.peer, c.forwardedFor, start)}.report(t)
		if banned(r) != c.banned || !strings.Contains(r.Notes[0], c.firstNote) || r.Blind.Addresses != (c.firstNote == none) {
			t.Errorf("%s for %s: banned %q; %+v; %q", c.peer, c.forwardedFor, banned(r), r.Blind, r.Notes)
		}
	}
}

func TestTheFirstForwardedAddressInCaddysLogIsNotBelieved(t *testing.T) {
	var log strings.Builder
	for n := range 12 {
		fmt.Fprintf(&log, `{"ts":%d,"request":{"remote_ip":"192.0.2.50","client_ip":"198.51.100.1","method":"GET","host":"a.test","uri":"/private/a",`+
			`"headers":{"User-Agent":["HeronBot/1"],"X-Forwarded-For":["198.51.100.1, 203.0.113.7"]}},"size":1,"status":200}`+"\n", start.Unix()+int64(n))
	}
	if r := (input{robots: private, log: log.String()}).report(t); banned(r) != "203.0.113.7" {
		t.Errorf("got %q", banned(r))
	}
}

func TestAPublicProxyOfManyVisitorsIsNotBanned(t *testing.T) {
	var log strings.Builder
	for n := range 3 {
		fmt.Fprintf(&log, `192.0.2.50 - - [02/Mar/2026:11:59:00 +0000] "GET / HTTP/1.1" 200 1 "-" "Reader%d/1" "198.51.100.%[1]d"`+"\n", n)
	}
	if r := (input{robots: private, log: log.String() + crawl("192.0.2.50", "203.0.113.7", start)}).report(t); banned(r) != "" || !r.Blind.Addresses {
		t.Errorf("banned %q; %+v", banned(r), r.Blind)
	}
}

func TestBansThatEndBeforeTheLogAreListed(t *testing.T) {
	const month = 30 * 24 * time.Hour
	log := crawl("203.0.113.1", "-", start) + crawl("203.0.113.2", "-", start.Add(month)) + crawl("10.0.0.5", "-", start.Add(2*month))
	if r := (input{robots: private, log: log}).report(t); banned(r) != "203.0.113.2 203.0.113.1" {
		t.Errorf("got %q", banned(r))
	}
}

func TestWhatALogCannotShowIsSaid(t *testing.T) {
	caddy, combined := load(t, layouts+"docker-json-file.log"), crawl("203.0.113.7", "-", start)
	for want, in := range map[report.Blind]input{
		{PlainHTTP: true}:                  {robots: private, log: caddy},
		{Rules: true, PlainHTTP: true}:     {log: caddy},
		{Disguises: true}:                  {robots: private, log: combined},
		{Disguises: true, Forgeries: true}: {robots: private, log: strings.ReplaceAll(combined, "LanternBot", "Googlebot")},
	} {
		if got := in.report(t).Blind; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

const firefoxLine = `{"ts":1772453103,"request":{"remote_ip":"203.0.113.7","method":"GET","host":"blog.example","uri":"/private/a","headers":{` +
	`"User-Agent":["Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"],"Accept":["text/html"],` +
	`"Accept-Language":["en"],"Accept-Encoding":["gzip, br"],"Sec-Fetch-Dest":["document"],"Sec-Fetch-Mode":["navigate"],` +
	`"Sec-Fetch-Site":["none"]},"tls":{"version":772}},"status":200,"size":5}`

func TestLooksAreJudgedOnWhatCaddyLogged(t *testing.T) {
	for _, c := range []struct {
		edits   []string
		refused int64
	}{
		{nil, 0},
		{[]string{`"size"`, `"gatekeeper":{"disguise":"handshake"},"size"`}, 1},
		{[]string{"140.0", "60.0"}, 1},
		{[]string{"140.0", "60.0", "772", "771"}, 0},
		// The connection is a proxy's, whether or not Caddy knew that.
		{[]string{"140.0", "60.0", `"remote_ip"`, `"remote_ip":"10.0.0.5","client_ip"`}, 0},
		{[]string{"140.0", "60.0", "203.0.113.7", "10.0.0.5", `"Accept"`, `"X-Real-Ip":["203.0.113.7"],"Accept"`}, 0},
	} {
		r := input{robots: private, log: strings.NewReplacer(c.edits...).Replace(firefoxLine)}.report(t)
		if r.Refused != c.refused {
			t.Errorf("%q: %v", c.edits, r.Reasons)
		}
	}
}

func TestALogThatWasFilteredOfHeadersIsPointedOut(t *testing.T) {
	from := func(address string, edits ...string) string {
		return strings.NewReplacer(append(edits, "203.0.113.7", address)...).Replace(firefoxLine) + "\n"
	}
	two := func(edits ...string) string { return from("203.0.113.1", edits...) + from("203.0.113.2", edits...) }
	for name, c := range map[string]struct{ log, evidence string }{
		"no fetch metadata":          {two("Sec-Fetch", "X"), "`no_metadata`"},
		"a part of it":               {two("Sec-Fetch-Dest", "X"), "`partial_metadata`"},
		"no languages":               {two("Accept-Language", "X"), "`languages`"},
		"whole":                      {two(), ""},
		"scrapers beside a reader":   {two("Sec-Fetch", "X") + from("203.0.113.3"), ""},
		"one scraper":                {strings.Repeat(from("203.0.113.1", "Sec-Fetch", "X"), 3), ""},
		"the live gate saw the same": {two("Sec-Fetch", "X", `"size"`, `"gatekeeper":{"disguise":"no_metadata"},"size"`), ""},
	} {
		var problems string
		for _, f := range (input{robots: private, log: c.log}).report(t).Findings {
			problems += f.Problem
		}
		if (problems == "") != (c.evidence == "") || !strings.Contains(problems, c.evidence) {
			t.Errorf("%s: the findings are %q, want one of %q", name, problems, c.evidence)
		}
	}
}

func TestNoBrowserInAPublicLogIsRefusedForItsLooksOrAsScraping(t *testing.T) {
	log := publicLog(t)
	// With everything disallowed, every page counts against its reader.
	for _, robots := range []string{"", "User-agent: *\nDisallow: /\n"} {
		runner, err := New(Options{Robots: []byte(robots), Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(runner.Close)
		p, browsers := player{Runner: runner, ctx: t.Context(), stop: func(err error) { t.Fatal(err) }}, 0
		_, err = accesslog.Read(t.Context(), []string{log}, accesslog.Options{}, func(e *accesslog.Entry) {
			if p.play(e); p.visit.Kind != agent.Person {
				return
			}
			if browsers++; p.visit.Reasons.Has(reason.Disguised) || p.visit.Reasons.Has(reason.Scraping) {
				t.Errorf("%s from %s, as %s: %s", e.Target, e.Peer, e.UserAgent, p.visit.Reason)
			}
		})
		if err != nil || browsers < 5000 {
			t.Errorf("%d requests of browsers: %v", browsers, err)
		}
	}
}

func TestEvenAShortLogWithoutUserAgentsIsRefused(t *testing.T) {
	const line = `203.0.113.7 - - [09/Oct/2025:08:53:00 +0000] "GET / HTTP/1.1" 200 5 "-" "%s" 1 "blog@docker" "http://172.18.0.3:80" 3ms` + "\n"
	for last, refused := range map[string]bool{"-": true, "curl/8": false} {
		log := strings.Repeat(fmt.Sprintf(line, "-"), 5) + fmt.Sprintf(line, last)
		if _, err := (input{robots: private, log: log}).replay(t); (err != nil) != refused || refused && !strings.Contains(err.Error(), "Traefik keep it") {
			t.Errorf("with %q last: %v", last, err)
		}
	}
}

func TestMatchersSeeTheUserAgentOfACombinedLog(t *testing.T) {
	const config = `{"apps":{"http":{"servers":{"a":{"routes":[{"match":[{"header":{"User-Agent":["%s"]}}],"handle":[{"handler":"gatekeeper"}]}]}}}}}`
	for pattern, want := range map[string]int{"LanternBot*": 12, "OtherBot*": 0} {
		r := input{robots: private, config: fmt.Sprintf(config, pattern), log: crawl("203.0.113.7", "-", start)}.report(t)
		if int(r.Refused) != want {
			t.Errorf("with a gate for %s, %d were refused; want %d", pattern, r.Refused, want)
		}
	}
}

func TestARequestMeetsTheGateThatCaddysRoutesLeadTo(t *testing.T) {
	const (
		gate  = `"handle":[{"handler":"gatekeeper"}]`
		named = `"named_routes":{"gate":{` + gate + `}}`
	)
	for routes, guarded := range map[string]bool{
		`{"handle":[{"handler":"subroute","routes":[{` + gate + `}]}]}`:                    true,
		`{"handle":[{"handler":"invoke","name":"gate"}]}`:                                  true,
		`{"handle":[{"handler":"encode","match":{"headers":{}},"root":1}]},{` + gate + `}`: true,
		`{"group":"a","match":[{"path":["/other"]}]},{"group":"a",` + gate + `}`:           true,
		`{"group":"a"},{"group":"a",` + gate + `}`:                                         false,
		`{"terminal":true},{` + gate + `}`:                                                 false,
		`{"handle":[{"handler":"subroute","routes":[{"terminal":true}]}]},{` + gate + `}`:  false,
	} {
		config := `{"apps":{"http":{"servers":{"a":{` + named + `,"routes":[` + routes + `]}}}}}`
		if r := (input{robots: private, config: config, log: crawl("203.0.113.7", "-", start)}).report(t); (r.Refused > 0) != guarded {
			t.Errorf("%s: %d were refused", routes, r.Refused)
		}
	}
}

func TestRoutesThatInvokeThemselvesAreRefused(t *testing.T) {
	const loop = `{"handle":[{"handler":"gatekeeper"},{"handler":"invoke","name":"loop"}]}`
	config := `{"apps":{"http":{"servers":{"a":{"named_routes":{"loop":` + loop + `},"routes":[` + loop + `]}}}}}`
	if _, err := New(Options{Config: []byte(config), Logger: slog.New(slog.DiscardHandler)}); !strings.Contains(fmt.Sprint(err), "without end") {
		t.Errorf("got %v", err)
	}
}
