package accesslog

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const (
	albLine = `https 2026-03-02T12:05:03.000000Z app/blog/50dc6c49 192.0.2.7:2817 10.0.0.1:80 0.000 0.001 0.000 200 200 34 512 ` +
		`"GET https://blog.example:443/a?b=1 HTTP/1.1" "Bot/1.0" ECDHE-RSA-AES128-GCM-SHA256 TLSv1.2 arn:aws:x "Root=1-58" "blog.example" "-" 0`
	envoyLine   = `[2026-03-02T12:05:03.000Z] "GET /a?b=1 HTTP/1.1" 200 - 0 512 3 2 "192.0.2.7" "Bot/1.0" "cc21d9b0" "blog.example" "10.0.2.1:80"`
	haproxyLine = `192.0.2.7:33317 [02/Mar/2026:12:05:03.000] web app/a 0/0/1/2/3 200 512 - - ---- 1/1/0/0/0 0/0 {Bot/1.0} "GET /a?b=1 HTTP/1.1"`
)

// advisedFormat is the --log-format that the refusal of a line gives.
func advisedFormat(line string) string {
	_, _, err := fromBytes([]byte(line))
	_, advice, _ := strings.Cut(fmt.Sprint(err), "--log-format '")
	format, _, _ := strings.Cut(advice, "'")
	return format
}

// request is what logs of the same traffic agree on, whatever their formats.
type request struct {
	Client, Method, Target, UserAgent, Referer string
	SignedIn                                   bool
	Status                                     int
	Bytes                                      int64
}

func requestOf(e *Entry) request {
	r := request{e.Header.Get("X-Forwarded-For"), e.Method, e.Target, e.UserAgent, e.Header.Get("Referer"), e.Header.Get("Authorization") != "", e.Status, e.Bytes}
	if r.Client == "" && e.Peer.IsGlobalUnicast() {
		r.Client = e.Peer.String()
	}
	return r
}

func mustParseFormat(t testing.TB, pasted string) *Format {
	t.Helper()
	f, err := ParseFormat(pasted)
	if err != nil {
		t.Fatalf("%s: %v", pasted, err)
	}
	return f
}

// asSaved returns a log as editors, Windows and collectors of logs leave it.
func asSaved(log string) map[string]string {
	eachLine := func(change func(string) string) (changed string) {
		for line := range strings.Lines(log) {
			changed += change(line)
		}
		return changed
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(log, "\n", "\r\n"))
	return map[string]string{
		"as written":       log,
		"CR":               strings.ReplaceAll(log, "\n", "\r"),
		"BOM, blank lines": "\ufeff" + strings.ReplaceAll(log, "\n", "\r\n \r\n"),
		"UTF-16":           utf16,
		"journald":         eachLine(func(line string) string { return "Mar 02 12:05:03 box web[7]: " + line }),
		"Docker Compose":   eachLine(func(line string) string { return "web-1  | " + line }),
		"Docker's json-file": eachLine(func(line string) string {
			record, _ := json.Marshal(map[string]string{"log": line, "stream": "stdout"})
			return string(record) + "\n"
		}),
	}
}

func TestLogsOfRealServers(t *testing.T) {
	want := []request{
		{"203.0.113.7", "GET", "/a?b=1&c", `Quote"Bot/1.0 (é\; a b)`, "https://x.example/?q=1", false, 200, 5},
		{"2001:db8::7, 10.0.0.5", "GET", "/a", "Mozilla/5.0 (X11; Linux x86_64) Firefox/147.0", "", true, 200, 5},
		{"", "HEAD", "/a", "", "", false, 200, 0},
	}
	sent := time.Date(2026, 12, 25, 15, 56, 21, 0, time.UTC)
	paths, _ := filepath.Glob("testdata/servers/*.conf")
	if len(paths) == 0 {
		t.Fatal("there are no logs")
	}
	for _, path := range paths {
		log := load(t, strings.TrimSuffix(path, ".conf")+".log")
		formats := []*Format{mustParseFormat(t, string(load(t, path)))}
		if !strings.Contains(path, "-own") {
			formats = append(formats, nil)
		} else if _, _, err := fromBytes(log); !strings.Contains(fmt.Sprint(err), "--log-format") {
			t.Errorf("%s, without its format: %v", path, err)
		}
		want[1].SignedIn = !strings.Contains(path, "proxy-manager")
		for _, format := range formats {
			for how, saved := range asSaved(string(log)) {
				var got []request
				stats, err := Read(t.Context(), []string{"-"}, Options{Format: format, Stdin: strings.NewReader(saved)}, func(e *Entry) {
					if got = append(got, requestOf(e)); e.Time.Sub(sent).Abs() > time.Second || !e.Partial {
						t.Errorf("%s, %s: %+v", path, how, e)
					}
				})
				if diff := cmp.Diff(want, got); diff != "" || err != nil {
					t.Errorf("%s, %s, format given: %v: %+v, %v\n%s", path, how, format != nil, stats, err, diff)
				}
			}
		}
	}
}

func TestOneRequestInManyFormats(t *testing.T) {
	const apache = `%h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\"`
	for _, c := range []struct{ format, line string }{
		{"combined", combinedLine},
		{combined, combinedLine},
		{"'" + combined + "'", combinedLine},
		{"mine '" + combined + "';", combinedLine},
		{"log_format mine escape=default '" + common + " '\r\n\t'\"$http_referer\" \"$http_user_agent\"' ; # ours", combinedLine},
		{apache, combinedLine},
		{strings.ReplaceAll(apache, `\`, ""), combinedLine},
		{`"` + apache + `" combined`, combinedLine},
		{`CustomLog logs/access_log "` + apache + `"`, combinedLine},
		{`LogFormat "%a %{c}a %l %u %t \"%r\" %s %b \"-\" \"%{user-agent}i\""`, strings.Replace(combinedLine, " ", " 198.51.100.1 ", 1)},
		{`"$remote_addr" "$msec" "$request" "$status" "$bytes_sent" "$http_user_agent"`, `"192.0.2.7" "1772453103.000" "GET /a?b=1 HTTP/2.0" "200" "512" "Bot/1.0"`},
		{`$remote_addr,$msec,$request_method,$uri?$args,$status,$bytes_sent,$http_user_agent`, `192.0.2.7,1772453103,GET,/a?b=1,200,512,Bot/1.0`},
		{`%h %{usec}t %m %U %q %s %b %{User-Agent}i`, `192.0.2.7 1772453103000000 GET /a ?b=1 200 512 Bot/1.0`},
		{"$http_fastly_client_ip " + combined, strings.Replace(combinedLine, " ", " 198.51.100.1 ", 1)},
		{strings.Replace(combined, "remote_addr", "real_ip", 1), combinedLine},
		{"", `{"start_time":"2026-03-02T12:05:03Z","downstream_remote_address":"192.0.2.7:5000","method":"GET","path":"/a?b=1","response_code":200,"bytes_sent":512,"user_agent":"Bot/1.0"}`},
		{advisedFormat(albLine), albLine},
		{advisedFormat(envoyLine), envoyLine},
		{`$remote_addr [$time_local] $front $back $timers $status $bytes_sent - - $end $load $queues {$http_user_agent} "$request"`, haproxyLine},
		{"", `[02/Mar/2026:12:05:03 +0000] - 502, 200 : 200 200 - GET https blog.example "/a?b=1" [Client 192.0.2.7] [Length 512] [Gzip 2.1] [Sent-to app] "Bot/1.0" "-"`},
		{"", `[02/Mar/2026:12:05:03 +0000] 200 - GET https blog.example "/a?b=1" [Client 192.0.2.7] [Length 512] [Gzip -] "Bot/1.0" "-"`},
		{"", `{"ClientIP":"192.0.2.7","ClientRequestHost":"blog.example","ClientRequestMethod":"GET","ClientRequestPath":"/a","ClientRequestURI":"/a?b=1",` +
			`"ClientRequestUserAgent":"Bot/1.0","EdgeEndTimestamp":1772453109000000000,"EdgeStartTimestamp":1772453103000000000,"EdgeResponseBytes":512,"EdgeResponseStatus":200}`},
		{"", `{"ClientAddr":"10.0.0.5:4000","ClientHost":"192.0.2.7","ClientUsername":"-","DownstreamContentSize":512,"DownstreamStatus":200,"RequestMethod":"GET",` +
			`"RequestPath":"/a?b=1","StartUTC":"2026-03-02T12:05:03Z","level":"info","msg":"","request_User-Agent":"Bot/1.0","time":"2026-03-02T12:05:09Z"}`},
		{"", `{"@timestamp":"2026-03-02T13:05:03+01:00","client_ip":"192.0.2.7","method":"GET","uri":"/a","args":"b=1","status":"200","size":"512","userAgent":"Bot/1.0"}`},
		{"", fmt.Sprintf(`{"__CURSOR":"s=1","MESSAGE":%q}`, combinedLine)},
	} {
		var p parser
		if c.format != "" {
			p.format = mustParseFormat(t, c.format)
		}
		e, err := p.parse(c.line)
		if err != nil || requestOf(e) != (request{"192.0.2.7", "GET", "/a?b=1", "Bot/1.0", "", false, 200, 512}) || !e.Time.Equal(began) {
			t.Errorf("%s\n%s\ngave %+v, %v", c.format, c.line, e, err)
		}
	}
}

func TestAnIPv6AddressIsToldFromItsPort(t *testing.T) {
	p := parser{format: mustParseFormat(t, `$remote_addr:$remote_port $msec "$request" $http_user_agent`)}
	if e, err := p.parse(`2001:db8::7:443 1772453103 "GET / HTTP/1.1" Bot`); err != nil || e.Peer != netip.MustParseAddr("2001:db8::7") {
		t.Errorf("got %+v, %v", e, err)
	}
}

func TestUnusableFormatsNameTheirLack(t *testing.T) {
	for pasted, want := range map[string]string{
		` -  [] ""  "" ""`:                       "single quotes",
		`log_format main $remote_addr - $status`: "one whole directive",
		`LogFormat "%h %t \"%r\"" common`:        "User-Agent",
		`%h "%r" "%{User-Agent}i"`:               "no time",
		`$time_local $uri $http_user_agent`:      "no request",
		`$status$body_bytes_sent`:                "$status$body_bytes_sent",
		"log_format two '$msec\n$request';":      "line break",
	} {
		if _, err := ParseFormat(pasted); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", pasted, err, want)
		}
	}
}

func TestAGivenFormatMustFitTheWholeLine(t *testing.T) {
	p := parser{format: mustParseFormat(t, "combined")}
	for line, where := range map[string]string{
		combinedLine + ` "-"`:                         "$http_user_agent",
		strings.Replace(combinedLine, "200", "OK", 1): "$status",
	} {
		if _, err := p.parse(line); !errors.Is(err, errMisfit) || !strings.HasSuffix(err.Error(), where) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestAnAddressIsAHostAmongHosts(t *testing.T) {
	got, stats, err := fromBytes([]byte("blog.example " + combinedLine + "\n198.51.100.1 " + combinedLine))
	if len(got) != 2 || got[1].Host != "198.51.100.1" || err != nil {
		t.Errorf("%+v, %v", stats, err)
	}
}

func TestAUserOnEveryLineIsInDoubt(t *testing.T) {
	as := func(user string) []byte {
		return []byte(strings.Repeat(strings.Replace(combinedLine, "- -", "- "+user, 1)+"\n", 3))
	}
	for _, user := range []string{"ann", "Zoë", "deploy2", "ann.lee@blog.example", "john.doe", "JDoe", "JD", "user12345", "John Smith", "administrator2024", "100234"} {
		if _, stats, err := fromBytes(as(user)); !strings.Contains(fmt.Sprint(stats.Warnings), "counts as signed in") || err != nil {
			t.Errorf("%s: %+v, %v", user, stats, err)
		}
	}
	for _, other := range []string{"blog.example", "MISS", "0.003", "TLSv1.3"} {
		if _, _, err := fromBytes(as(other)); !strings.Contains(fmt.Sprint(err), errOddUser.Error()) {
			t.Errorf("%s: %v", other, err)
		}
		if got, stats, err := fromBytes(append(as(other), combinedLine...)); len(got) != 4 || stats.Warnings != nil {
			t.Errorf("%s, beside a line with no user: %+v, %v", other, stats, err)
		}
	}
}

func TestLoginsRecurAndIDsDoNot(t *testing.T) {
	for users, refused := range map[int]bool{8: false, 40: true} {
		var log []byte
		for n := range 40 {
			log = fmt.Appendln(log, strings.Replace(combinedLine, "- -", fmt.Sprint("- 7bde94", n%users), 1))
		}
		if _, _, err := fromBytes(log); (err != nil) != refused || refused && !strings.Contains(err.Error(), "--log-format combined") {
			t.Errorf("%d names: %v", users, err)
		}
		stats, err := Read(t.Context(), []string{write(t, "a.log", log)}, Options{Format: mustParseFormat(t, "combined")}, func(*Entry) {})
		if stats.Entries != 40 || !strings.Contains(fmt.Sprint(stats.Warnings), "counts as signed in") {
			t.Errorf("%d names, with the format: %+v, %v", users, stats, err)
		}
	}
}

func TestAUsersNameTakesUpNoOtherFields(t *testing.T) {
	for name, format := range map[string]string{"client-then-proxy.log": "combined", "request-id-in-the-user-field.log": "vhost_combined"} {
		_, err := Read(t.Context(), []string{"testdata/layouts/" + name}, Options{Format: mustParseFormat(t, format)}, func(*Entry) {})
		if !strings.Contains(fmt.Sprint(err), errExtraFields.Error()) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAStrayNameMakesNoHostsOfClients(t *testing.T) {
	for _, name := range []string{"unknown", "localhost", "blog.example"} {
		log := append([]byte(name+" "+combinedLine+"\n"), load(t, "testdata/layouts/client-then-proxy.log")...)
		if _, _, err := fromBytes(log); !strings.Contains(fmt.Sprint(err), "line 2: "+errTwoAddresses.Error()) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDockersPiecesOfALongLineAreJoined(t *testing.T) {
	name := strings.Repeat("x", dockerPiece)
	line := strings.Replace(combinedLine, "Bot/1.0", name, 1) + "\n"
	got, stats, err := fromBytes(fmt.Appendf(nil, "{\"log\":%q,\"stream\":\"stdout\"}\n{\"log\":%q,\"stream\":\"stdout\"}", line[:dockerPiece], line[dockerPiece:]))
	if len(got) != 1 || got[0].UserAgent != name || stats.Skipped > 0 {
		t.Errorf("%+v, %v", stats, err)
	}
}

// A line that fits a format is that format's literals and the fields' texts, with nothing left over.
func FuzzFormat(f *testing.F) {
	f.Add(combined, combinedLine)
	f.Add(advisedFormat(albLine), albLine)
	f.Add(`LogFormat "%h %t \"%r\" %{User-Agent}i" x`, `::1 [02/Mar/2026:13:05:03 +0100] "GET / HTTP/1.1" a b`)
	f.Fuzz(func(t *testing.T, pasted, line string) {
		format, err := ParseFormat(pasted)
		if err != nil {
			return
		}
		var m matcher
		if _, fits := m.match(format, line); !fits {
			return
		}
		rebuilt := format.prefix
		for i, p := range format.parts {
			rebuilt += m.texts[i] + p.suffix
		}
		if rebuilt != line {
			t.Errorf("got %q", rebuilt)
		}
	})
}

// In JSON, a client's text changes no field but its own, with or without Docker's wrapper.
func FuzzJSON(f *testing.F) {
	f.Add(`","stream":"stdout","log":"`, `info`, `\u0000"request":{`)
	f.Fuzz(func(t *testing.T, path, referer, agent string) {
		path, agent = "/"+strings.ToValidUTF8(path, "?"), strings.ToValidUTF8(agent, "?")
		for _, keys := range [][]string{
			{"remote_addr", "msec", "request_method", "request_uri", "http_referer", "http_user_agent"},
			{"ClientHost", "StartUTC", "RequestMethod", "RequestPath", "request_Referer", "request_User-Agent"},
			{"ClientIP", "EdgeStartTimestamp", "ClientRequestMethod", "ClientRequestURI", "ClientRequestReferer", "ClientRequestUserAgent"},
		} {
			object := map[string]string{}
			for i, value := range []string{"192.0.2.7", "1772453103", "GET", path, referer, agent} {
				object[keys[i]] = value
			}
			bare, _ := json.Marshal(object)
			wrapped, _ := json.Marshal(map[string]string{"log": string(bare) + "\n", "stream": "stdout"})
			for _, line := range [][]byte{bare, wrapped} {
				e, err := parseOne(string(line))
				if err != nil || e.Peer.String() != "192.0.2.7" || !e.Time.Equal(began) || e.Target != path || e.UserAgent != undash(agent) {
					t.Errorf("%s\ngave %+v, %v", line, e, err)
				}
			}
		}
	})
}
