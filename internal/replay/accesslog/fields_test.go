package accesslog

import (
	"errors"
	"strings"
	"testing"
	"time"
)

const (
	traefikLine    = `{"ClientHost":"192.0.2.7","StartUTC":"2026-03-02T12:05:03Z","RequestMethod":"GET","RequestPath":"/a","request_User-Agent":"Bot/1.0"`
	cloudflareLine = `{"ClientIP":"192.0.2.7","EdgeStartTimestamp":"2026-03-02T12:05:03Z","ClientRequestMethod":"GET","ClientRequestURI":"/a","ClientRequestUserAgent":"Bot/1.0"`
)

func TestDurationsInTheirUnits(t *testing.T) {
	const ms, apache = time.Millisecond, `%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i"`
	for _, c := range []struct {
		format, line string
		want         time.Duration
	}{
		{"", caddyLine, 250 * ms}, {"", consoleLine, 250 * ms}, {"", combinedLine, 0}, {"", combinedLine + " 1500", 0},
		{"", combinedLine + ` 7 "site@file" "http://10.0.0.2" 31ms`, 31 * ms},
		{"", combinedLine + ` 412 0.031 [web-80] [] 10.0.0.2:80 512 0.030 200 id`, 31 * ms},
		{"", combinedLine + ` "-" rt=1.200 uct="0.001"`, 1200 * ms},
		{"", traefikLine + `,"Duration":31000000}`, 31 * ms},
		{"", traefikLine + `,"Duration":31000000,"OriginDuration":30000000}`, 30 * ms},
		{"", traefikLine + `,"duration":31}`, 0},
		{"", cloudflareLine + `,"OriginResponseDurationMs":31,"EdgeTimeToFirstByteMs":40}`, 31 * ms},
		{combined + " $request_time $upstream_response_time", combinedLine + " 9.000 0.010, 0.020 : 0.001", 31 * ms},
		{combined + " $request_time $upstream_response_time", combinedLine + " 0.031 -", 31 * ms},
		{combined + " $request_time", combinedLine + " 0.000", 1},
		{apache + " %T/%D", combinedLine + " 1/1500000", 1500 * ms},
		{apache + " %{ms}T", combinedLine + " 31", 31 * ms}, {apache + " %T", combinedLine + " 2", 2000 * ms},
	} {
		p := new(parser)
		if c.format != "" {
			p.format, _ = ParseFormat(c.format)
		}
		if e, err := p.parse(c.line); err != nil || e.SiteTime != c.want {
			t.Errorf("%s: got %+v, %v; want %v", c.line, e, err, c.want)
		}
	}
}

func TestLinesThatShowNoVisitor(t *testing.T) {
	for line, want := range map[string]error{
		strings.Replace(traefikLine, "Bot/1.0", "REDACTED", 1) + "}": errNoAgent,
		strings.Replace(combinedLine, "Bot/1.0", "REDACTED", 1):      errNoAgent,
		cloudflareLine + `,"ClientRequestSource":"edgeWorkerFetch"}`: errCloudflaresOwn,
		cloudflareLine + `,"ClientRequestSource":"eyeball"}`:         nil,
	} {
		if _, err := parseOne(line); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", line, err, want)
		}
	}
	if e, _ := parseOne(traefikLine + `,"request_Referer":"REDACTED","request_Accept":"REDACTED","request_Authorization":"REDACTED"}`); len(e.Header) != 1 {
		t.Errorf("redacted headers were read: %v", e.Header)
	}
}

func TestIONOS(t *testing.T) {
	line := strings.Replace(combinedLine, " 512 ", " 512 www.blog.example ", 1) + ` "-"`
	if e, err := parseOne(line); err != nil || e.Host != "www.blog.example" || e.UserAgent != "Bot/1.0" || e.Bytes != 512 {
		t.Errorf("got %+v, %v", e, err)
	}
	if e, err := parseOne(strings.Replace(line, "www.blog.example", "0.031", 1)); err == nil {
		t.Errorf("a duration was taken for a host: %+v", e)
	}
}
