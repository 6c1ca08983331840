package accesslog

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
)

// level is how Caddy writes a level, in colour or not.
const level = `(?:\x1b\[[\d;]*m)?(?:DEBUG|INFO|WARN|ERROR|D?PANIC|FATAL|debug|info|warn|error|d?panic|fatal)(?:\x1b\[0m)?`

var (
	levelPattern = regexp.MustCompile(`^` + level + `$`)
	consoleHead  = regexp.MustCompile(`^(?:(.*?)[ \t]+)??` + level + `[ \t]`)
)

// parseConsole reads Caddy's console format, and returns errUnknownFormat for any other:
//
//	TIME <tab> LEVEL <tab> LOGGER <tab> MESSAGE <tab> {FIELDS}
//
// The tabs may have become spaces, as they do when a terminal's text is copied.
func (p *parser) parseConsole(line string) (*Entry, error) {
	const longestHead = 128
	head, _, _ := strings.Cut(line, `{"`)
	stamp, fields := consoleHead.FindStringSubmatch(head[:min(len(head), longestHead)]), line[len(head):]
	switch {
	case stamp == nil || stamp[1] != "" && parseTime(stamp[1]).IsZero():
		return nil, errUnknownFormat
	case !strings.Contains(fields, `"request":`):
		return nil, errCaddyMessage
	case !gjson.Valid(fields):
		return nil, errBadJSON
	}
	return p.parseCaddy(gjson.Parse(fields), stamp[1])
}

// parseCaddy reads a line of Caddy's JSON format, or the fields of a console line
// with its stamp. The keys of the time, logger and message can be renamed, so an
// access line is also known by its shape: errors and the proxy's debug lines have a
// request too, but nothing on the response's size or headers.
func (p *parser) parseCaddy(object gjson.Result, stamp string) (*Entry, error) {
	request := object.Get("request")
	if !request.IsObject() {
		return nil, errCaddyMessage
	}
	size, response, headers := object.Get("size"), object.Get("resp_headers"), request.Get("headers")
	if !size.Exists() && !response.Exists() && !strings.HasPrefix(object.Get("logger").Str, "http.log.access") {
		return nil, errCaddyMessage
	}
	if !headers.IsObject() {
		return nil, errNoAgent
	}
	tls := request.Get("tls")
	e := &Entry{
		Method: request.Get("method").Str, Host: request.Get("host").Str, Target: request.Get("uri").Str, Header: parseHeaders(headers),
		TLS: tls.IsObject(), TLSVersion: uint16(tls.Get("version").Uint()), Gate: parseRecorded(object.Get("gatekeeper")),
		ContentType: cmp.Or(response.Get("Content-Type.0").Str, response.Get("Content-Type").Str),
		Duration:    p.caddyDuration(scalar(object.Get("duration"))),
	}
	if agent := e.Header.Get("User-Agent"); agent != "-" {
		e.UserAgent = agent
	}
	e.setCaddyPeer(request)
	ended := parseTime(cmp.Or(scalar(object.Get("ts")), stamp))
	for key, value := range object.ForEach {
		if !ended.IsZero() || key.Str == "request" { // a renamed time stands before the request
			break
		}
		ended = parseTime(scalar(value))
	}
	e.Time = ifPlausible(ended.Add(-e.Duration))
	return e.complete(scalar(object.Get("status")), scalar(size))
}

func (e *Entry) setCaddyPeer(request gjson.Result) {
	remote := request.Get("remote_ip").Str
	if remote == "" {
		remote = request.Get("remote_addr").Str // before Caddy 2.5
	}
	e.Peer = clientip.ParseAddr(cmp.Or(request.Get("client_ip").Str, remote))
	e.Proxied = remote != "" && e.Peer.IsValid() && e.Peer != clientip.ParseAddr(remote)
	// Unless it is strict, Caddy logs the first of several entries, which the client chose.
	if first, _, several := strings.Cut(strings.Join(e.Header[clientip.ForwardedFor], ","), ","); several && e.Proxied && clientip.ParseAddr(strings.TrimSpace(first)) == e.Peer {
		e.Peer, e.PeerIsProxy = clientip.ParseAddr(remote), true
	}
}

func parseHeaders(headers gjson.Result) http.Header {
	parsed := make(http.Header, 14) // as many as a browser sends
	for name, values := range headers.ForEach {
		if values.Raw == "[]" { // how older versions log credentials
			parsed.Add(name.Str, redacted)
		}
		for _, value := range values.ForEach {
			parsed.Add(name.Str, value.Str)
		}
	}
	return parsed
}

func parseRecorded(gate gjson.Result) Recorded {
	return Recorded{
		Present:       gate.IsObject(),
		Verdict:       gate.Get("verdict").Str,
		Reason:        gate.Get("reason").Str,
		Name:          gate.Get("name").Str,
		Disguise:      gate.Get("disguise").Str,
		Pass:          gate.Get("pass").Uint(),
		Signed:        gate.Get("signed").Bool(),
		UntrustedAddr: gate.Get("hearsay").Bool(),
		Proxied:       gate.Get("proxied").Bool(),
	}
}
