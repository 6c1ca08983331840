package accesslog

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

const (
	common   = `$remote_addr $remote_logname $remote_user [$time_local] "$request" $status $body_bytes_sent`
	combined = common + ` "$http_referer" "$http_user_agent"`

	combinedLine = `192.0.2.7 - - [02/Mar/2026:13:05:03 +0100] "GET /a?b=1 HTTP/1.1" 200 512 "-" "Bot/1.0"`

	caddyFields = `"request":{"remote_ip":"192.0.2.7","remote_port":"41342","client_ip":"192.0.2.7","proto":"HTTP/2.0",` +
		`"method":"GET","host":"blog.example","uri":"/posts/sourdough/?from=feed","headers":{` +
		`"User-Agent":["Mozilla/5.0 (X11; Linux x86_64; rv:147.0) Gecko/20100101 Firefox/147.0"],` +
		`"Accept":["text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"],"Accept-Language":["en-GB,en;q=0.5"],` +
		`"Accept-Encoding":["gzip, deflate, br, zstd"],"Referer":["https://blog.example/"],"Cookie":["REDACTED"],` +
		`"Sec-Fetch-Dest":["document"],"Sec-Fetch-Mode":["navigate"],"Sec-Fetch-Site":["same-origin"],"Priority":["u=0, i"]},` +
		`"tls":{"resumed":false,"version":772,"cipher_suite":4865,"proto":"h2","server_name":"blog.example"}},` +
		`"bytes_read":0,"user_id":"","duration":0.25,"size":10900,"status":200,"resp_headers":{"Server":["Caddy"],` +
		`"Alt-Svc":["h3=\":443\"; ma=2592000"],"Etag":["\"d8x2k1\""],"Content-Type":["text/html; charset=utf-8"]}`
	caddyLine   = `{"level":"info","ts":1772453103.5,"logger":"http.log.access","msg":"handled request",` + caddyFields + `}`
	consoleLine = "2026/03/02 12:05:03.500\t\x1b[34mINFO\x1b[0m\thttp.log.access\thandled request\t{" + caddyFields + "}"
)

var (
	began        = time.Date(2026, 3, 2, 12, 5, 3, 0, time.UTC)
	compareAddrs = cmp.Options{cmpopts.EquateComparable(netip.Addr{}), cmpopts.IgnoreUnexported(Entry{}, visit.Request{}, visit.Response{}), cmpopts.IgnoreFields(Entry{}, "SiteTime")}
)

func parseOne(line string) (Entry, error) {
	e, err := new(parser).parse(line)
	if err != nil {
		return Entry{}, err
	}
	return *e, nil
}

func undash(s string) string {
	if s == "-" {
		return ""
	}
	return s
}

// edit replaces a part of a line, and says how that changes its entry.
type edit struct {
	old, new string
	change   func(*Entry)
}

func testEdits(t *testing.T, line string, edits []edit) {
	for _, e := range edits {
		want, _ := parseOne(line)
		if e.change != nil {
			e.change(&want)
		}
		if !strings.Contains(line, e.old) {
			t.Fatalf("the line has no %q", e.old)
		}
		got, cause := parseOne(strings.Replace(line, e.old, e.new, 1))
		if diff := cmp.Diff(want, got, compareAddrs); diff != "" || cause != nil {
			t.Errorf("with %q: %v\n%s", e.new, cause, diff)
		}
	}
}

func agent(name string) func(*Entry) {
	return func(e *Entry) {
		if e.UserAgent = name; !e.Partial {
			e.setHeader("User-Agent", name)
		}
	}
}
func onHost(name string) func(*Entry)   { return func(e *Entry) { e.Host = name } }
func toTarget(path string) func(*Entry) { return func(e *Entry) { e.Target = path } }
func forwarded(list string) func(*Entry) {
	return func(e *Entry) { e.setHeader("X-Forwarded-For", list) }
}
func noPeer(e *Entry)   { e.Peer = netip.Addr{} }
func loggedIn(e *Entry) { e.setHeader("Authorization", redacted) }

func TestCombined(t *testing.T) {
	got, _ := parseOne(combinedLine)
	want := Entry{
		Request:  visit.Request{Time: began, Method: "GET", Target: "/a?b=1", UserAgent: "Bot/1.0", Partial: true, Peer: netip.MustParseAddr("192.0.2.7")},
		Response: visit.Response{Status: 200, Bytes: 512},
	}
	if diff := cmp.Diff(want, got, compareAddrs); diff != "" {
		t.Fatal(diff)
	}
	testEdits(t, combinedLine, []edit{
		{"192", "blog.example 192", onHost("blog.example")},
		{"192", "blog.example:443 192", onHost("blog.example:443")},
		{"192", "198.51.100.1:80 192", onHost("198.51.100.1:80")},
		{"192", "- 192", nil},
		{"192", "web-1  | 192", nil},
		{"192", "Mar  2 13:05:03 box nginx: 192", nil},
		{"192", "\ufeff\x00\x00192", nil},
		{"192.0.2.7", "::ffff:192.0.2.7", nil},
		{"192.0.2.7", "192.0.2.7:5000", nil},
		{"192.0.2.7", "2001:db8::1%eth0", func(e *Entry) { e.Peer = netip.MustParseAddr("2001:db8::1") }},
		{"192.0.2.7", "crawler.example", noPeer},
		{"192.0.2.7", "-", noPeer},
		{"192.0.2.7", "192.0.2.7, 192.0.2.8", func(e *Entry) { noPeer(e); forwarded("192.0.2.7, 192.0.2.8")(e) }},
		{"192.0.2.7", "blog.example -", func(e *Entry) { noPeer(e); e.Host = "blog.example" }},
		{"- - ", "- ann ", loggedIn},
		{"- - ", `- "" `, loggedIn},
		{"- - ", `- ann [x] \"y `, loggedIn},
		{"192.0.2.7 - -", "blog.example 192.0.2.7 - ann lee", func(e *Entry) { loggedIn(e); e.Host = "blog.example" }},
		{"02/Mar/2026:13:05:03 +0100", "2026-03-02T07:05:03-05:00", nil},
		{"/a?b=1", "http://blog.example/a?b=1", nil},
		{"/a?b=1", "http://blog.example?b", toTarget("/?b")},
		{"/a?b=1", "*", toTarget("/")},
		{"/a?b=1", "/a b", toTarget("/a b")},
		{"/a?b=1", `/\" 200 1 \"`, toTarget(`/" 200 1 "`)},
		{" HTTP/1.1", "", nil},
		{"512", "-", func(e *Entry) { e.Bytes = 0 }},
		{`"-"`, `"https://x.example/"`, func(e *Entry) { e.setHeader("Referer", "https://x.example/") }},
		{"Bot/1.0", `a \"b\" \\`, agent(`a "b" \`)},
		{"Bot/1.0", `a \x22b\x22 \x5C\xC3\xa9`, agent(`a "b" \é`)},
		{"Bot/1.0", `C:\q\x2`, agent(`C:\q\x2`)},
		{"Bot/1.0", `"Bot"`, agent(`"Bot"`)},
		{"Bot/1.0", "-", func(e *Entry) { e.UserAgent = "" }},
		{`1.0"`, `1.0" "198.51.100.9" rt=0.003` + "\r", forwarded("198.51.100.9")},
		{`1.0"`, `1.0" "unknown, 2001:db8::9"`, forwarded("unknown, 2001:db8::9")},
		{`1.0"`, `1.0" "-"`, nil},
		{`1.0"`, `1.0" "198.51.100.9:8080"`, nil},
		{`1.0"`, `1.0" "blog.example"`, nil},
		{`1.0"`, `1.0" 17 "blog@docker" "http://172.18.0.3:80" 3ms`, nil},
		{`1.0"`, `1.0" 456 0.032 [default-blog-80] [] 10.1.0.4:80, 10.1.0.5:80 0, 512 0.001, 0.031 502, 200 7bde940ef0f870cdee1f6d53fe0ff157`, nil},
		{"- - ", "-  ", nil},
		{"- - ", "ident - ", nil},
		{"192", "2026-03-02T12:05:03.123456789Z 192", nil},
		{"192", "2026-03-02T12:05:03.5Z stdout F 192", nil},
		{"192", "[pod/web-1/nginx] 192", nil},
		{"192", "web-1  | 2026-03-02T12:05:03.5Z 192", nil},
		{"192", "2026-03-02T13:05:03+0100 box nginx[7]: 192", nil},
		{"192", "<190>Mar  2 13:05:03 10.0.0.1 nginx: 192", nil},
	})
}

func TestCaddy(t *testing.T) {
	got, _ := parseOne(caddyLine)
	want := Entry{
		Request: visit.Request{
			Time: began.Add(250 * time.Millisecond), Host: "blog.example", Method: "GET", Target: "/posts/sourdough/?from=feed",
			UserAgent: got.Header.Get("User-Agent"), Header: got.Header, Peer: netip.MustParseAddr("192.0.2.7"), HTTPS: true, TLSVersion: 772,
		},
		Response: visit.Response{Status: 200, Bytes: 10900, ContentType: "text/html; charset=utf-8"},
	}
	if diff := cmp.Diff(want, got, compareAddrs); diff != "" || len(got.Header) != 10 || got.Header.Get("Cookie") != redacted {
		t.Fatal(diff, got.Header)
	}
	testEdits(t, caddyLine, []edit{
		{caddyLine, consoleLine, nil},
		{caddyLine, strings.ReplaceAll(consoleLine, "\t", "    "), nil},
		{caddyLine, "caddy-1  | " + consoleLine, nil},
		{caddyLine, "Mar 02 12:05:03 box caddy[7]: " + consoleLine, nil},
		{"{", "Mar 02 12:05:03 box caddy[7]: {", nil},
		{"{", "2026-03-02T12:05:03.5Z stderr F {", nil},
		{"1772453103.5", "1772453103500", nil},
		{"1772453103.5", "1772453103500000000", nil},
		{"1772453103.5", "1.7724531035e+09", nil},
		{"1772453103.5", `"2026-03-02T13:05:03.500+0100"`, nil},
		{"1772453103.5", `"02/Mar/2026:13:05:03.5 +0100"`, nil},
		{`"ts"`, `"@timestamp"`, nil},
		{"1772453103.5", "1.7724531035E9", nil},
		{`"status":200`, `"status":200.0`, nil},
		{"0.25", "250", nil},
		{"0.25", "250000000", nil},
		{"0.25", `"250ms"`, nil},
		{`"remote_ip":"192.0.2.7"`, `"remote_ip":"10.0.0.1"`, func(e *Entry) { e.Proxied = true }},
		{`"remote_ip":"192.0.2.7"`, `"remote_ip":"::ffff:192.0.2.7"`, nil},
		{`"remote_ip":"192.0.2.7",`, "", nil},
		{`"client_ip":"192.0.2.7",`, "", nil},
		{`"remote_ip":"192.0.2.7","remote_port":"41342","client_ip":"192.0.2.7"`, `"remote_addr":"192.0.2.7:41342"`, nil},
		{`["REDACTED"]`, `[]`, nil},
		{`["REDACTED"]`, `"REDACTED"`, nil},
		{`"Cookie"`, `"cookie"`, nil},
		{`"tls":{`, `"other":{`, func(e *Entry) { e.HTTPS, e.TLSVersion = false, 0 }},
		{
			`"size"`, `"gatekeeper":{"verdict":"refused","reason":"banned","kind":"crawler","name":"Bot","disguise":"handshake","pass":"18446744073709551615","signed":true,"hearsay":true,"proxied":true},"size"`,
			func(e *Entry) {
				e.Gate.Present, e.Gate.Verdict, e.Gate.Reason = true, "refused", "banned"
				e.LoggedSigner, e.LoggedDisguise, e.Pass, e.UntrustedAddr, e.Proxied = "Bot", "handshake", 1<<64-1, true, true
			},
		},
	})
}

func TestFaults(t *testing.T) {
	combined := func(old, with string) string { return strings.Replace(combinedLine, old, with, 1) }
	for line, want := range map[string]error{
		" \t\r":                                                 errBlank,
		"hello":                                                 errUnknownFormat,
		combined("02/Mar", "31/Feb"):                            errBadTime,
		combined("2026", "9999"):                                errBadTime,
		combined("GET /a?b=1 HTTP/1.1", "-"):                    errNoRequest,
		combined("GET", `\x16\x03`):                             errNoRequest,
		combined("200", "2000"):                                 errBadStatus,
		combined("512", "512 0.003"):                            errUnknownFormat,
		combined(`1.0"`, "1."):                                  errCutOff,
		combined(` "-" "Bot/1.0"`, ""):                          errNoAgent,
		combined("192", "203.0.113.7 192"):                      errTwoAddresses,
		combined("192", "2001:db8::7 192"):                      errTwoAddresses,
		combined("192", "203.0.113.7:51234 192"):                errTwoAddresses,
		combined("192", "203.0.113.7, 10.0.0.1 192"):            errTwoAddresses,
		combined("- -", "203.0.113.7 -"):                        errTwoAddresses,
		combined("- -", "- 203.0.113.7"):                        errOddUser,
		combined("- -", "- - 203.0.113.7"):                      errOddUser,
		combined("- -", "- - blog.example"):                     errOddUser,
		combined("- -", "- 7bde940ef0f870cdee1f6d53fe0ff157"):   errOddUser,
		combined("- -", "- 8a1b2c3d4e5f6789-AMS"):               errOddUser,
		combined("192", "7bde940ef0f870cdee1f6d53fe0ff157 192"): errOddHost,
		combined("192", "0.003 192"):                            errOddHost,
		combined("192", "\x1b[0mblog 192"):                      errOddHost,
		combined(`"-" "Bot/1.0"`, `"Bot/1.0" "-"`):              errOddAgent,
		combined(`"-"`, `"-" "blog.example"`):                   errOddAgent,
		combined(`"-"`, `"blog.example" "https://x.example/"`):  errOddAgent,
		caddyLine[:300]:                                         errBadJSON,
		caddyLine + caddyLine:                                   errBadJSON,
		`{"a":` + strings.Repeat("[", 100_000):                  errBadJSON,
		"{" + caddyFields + "}":                                 errBadTime,
		"2026/03/02 12:05:03.500\tINFO\tserving":                errCaddyMessage,
		`{"level":"info","ts":1772453103,"logger":"admin.api","msg":"received request","method":"GET","host":"localhost:2019","uri":"/config/"}`: errCaddyMessage,
		`{"level":"debug","logger":"http.handlers.reverse_proxy","request":{"method":"GET"},"headers":{},"status":200}`:                          errNotAccess,
	} {
		if _, got := parseOne(line); !errors.Is(got, want) {
			t.Errorf("%.140q: got %v, want %v", line, got, want)
		}
	}
}

func TestAWholeNumberIsMillisecondsOnceASmallOneWasSeen(t *testing.T) {
	var p parser
	for _, step := range []struct {
		logged string
		want   time.Duration
	}{{"5000", 5 * time.Microsecond}, {"0", 0}, {"5000", 5 * time.Second}, {"500000", 500 * time.Microsecond}, {"-1", 0}} {
		if got := p.caddyDuration(step.logged); got != step.want {
			t.Errorf("%s: got %v, want %v", step.logged, got, step.want)
		}
	}
}

func escapeAsServer(s string, nginx bool) string {
	var out strings.Builder
	for _, c := range []byte(s) {
		switch special := c == '"' || c == '\\'; {
		case special && !nginx:
			out.Write([]byte{'\\', c})
		case special || c < ' ' || c > '~':
			fmt.Fprintf(&out, `\x%02X`, c)
		default:
			out.WriteByte(c)
		}
	}
	return out.String()
}

// Whatever a client sends, it changes no field but its own. At worst, its user name has the line refused.
func FuzzCombined(f *testing.F) {
	f.Add(`x [02/Mar/2020:13:05:03 +0100] "GET`, `" 500 1 "`, `\`, `{"request":`, false)
	f.Add(`- | x: y,`, ` HTTP/2`, `" "`, "é\n", true)
	f.Add(`| 198.51.100.9 - `, "", "", "Bot/1.0", true)
	f.Add(`x: 198.51.100.9 - `, "", "", "Bot/1.0", false)
	f.Fuzz(func(t *testing.T, user, path, referer, agent string, nginx bool) {
		for _, vhost := range []string{"", "blog.example"} {
			line := fmt.Sprintf(`%s 192.0.2.7 - %s [02/Mar/2026:13:05:03 +0100] "GET /%s HTTP/1.1" 200 512 "%s" "%s"`, vhost,
				escapeAsServer(user+"u", nginx), escapeAsServer(path, nginx), escapeAsServer(referer, nginx), escapeAsServer(agent, nginx))
			e, cause := parseOne(line)
			if errors.Is(cause, errAmbiguous) {
				continue
			}
			if cause != nil || e.Host != vhost || e.Peer.String() != "192.0.2.7" || !e.Time.Equal(began) || e.Status != http.StatusOK ||
				e.Target != "/"+path || e.Header.Get("Referer") != undash(referer) || e.UserAgent != undash(agent) {
				t.Errorf("%s\ngave %+v, %v", line, e, cause)
			}
		}
	})
}

func FuzzCaddy(f *testing.F) {
	f.Add(`\",{"request":`, `x [02/Mar/2026:13:05:03 +0100] `)
	f.Fuzz(func(t *testing.T, path, agent string) {
		path, agent = "/"+strings.ToValidUTF8(path, "?"), strings.ToValidUTF8(agent, "?")
		request, _ := json.Marshal(map[string]any{"method": "GET", "uri": path, "headers": http.Header{"User-Agent": {agent}}})
		fields := `"request":` + string(request) + `,"size":1}`
		for _, head := range []string{`{"ts":1772453103,`, "2026/03/02 12:05:03\tINFO\thandled request\t{"} {
			if e, cause := parseOne(head + fields); cause != nil || e.Target != path || e.UserAgent != undash(agent) || !e.Time.Equal(began) {
				t.Errorf("%s\ngave %+v, %v", head+fields, e, cause)
			}
		}
	})
}

func FuzzAnyLine(f *testing.F) {
	for _, line := range []string{combinedLine, caddyLine, consoleLine, "web | " + combinedLine} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		e, cause := parseOne(line)
		if cause == nil && (e.Method == "" || e.Target[0] != '/' || e.Time.UnixNano() <= 0 || e.Peer.Is4In6() || e.Bytes < 0) {
			t.Errorf("gave %+v", e)
		}
	})
}
