package accesslog

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/pass"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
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
	var ts, logger, request, took, status, size, response, gate gjson.Result
	pick(object, []member{
		{"ts", &ts}, {"logger", &logger}, {"request", &request}, {"duration", &took},
		{"status", &status}, {"size", &size}, {"resp_headers", &response}, {"gatekeeper", &gate},
	})
	if !request.IsObject() || !size.Exists() && !response.Exists() && !strings.HasPrefix(logger.Str, "http.log.access") {
		return nil, errCaddyMessage
	}
	var remoteIP, remoteAddr, client, method, host, uri, headers, tls gjson.Result
	pick(request, []member{
		{"remote_ip", &remoteIP}, {"remote_addr", &remoteAddr}, {"client_ip", &client},
		{"method", &method}, {"host", &host}, {"uri", &uri}, {"headers", &headers}, {"tls", &tls},
	})
	if !headers.IsObject() {
		return nil, errNoAgent
	}
	e := &Entry{Request: visit.Request{
		Method: method.Str, Host: host.Str, Target: uri.Str, Header: parseHeaders(headers),
		HTTPS: tls.IsObject(), TLSVersion: uint16(tls.Get("version").Uint()),
	}}
	e.ContentType = cmp.Or(response.Get("Content-Type.0").Str, response.Get("Content-Type").Str)
	if agent := e.Header.Get("User-Agent"); agent != "-" {
		e.UserAgent = agent
	}
	e.setCaddyPeer(cmp.Or(remoteIP.Str, remoteAddr.Str), client.Str) // remote_addr before Caddy 2.5
	e.setGate(gate)
	ended := parseTime(cmp.Or(scalar(ts), stamp))
	for key, value := range object.ForEach {
		if !ended.IsZero() || key.Str == "request" { // a renamed time stands before the request
			break
		}
		ended = parseTime(scalar(value))
	}
	e.SiteTime = p.caddyDuration(scalar(took))
	e.Time = ifPlausible(ended.Add(-e.SiteTime))
	return e.complete(scalar(status), scalar(size))
}

func (e *Entry) setCaddyPeer(remote, client string) {
	e.Peer = clientip.ParseAddr(cmp.Or(client, remote))
	e.Proxied = remote != "" && e.Peer.IsValid() && e.Peer != clientip.ParseAddr(remote)
	// Unless it is strict, Caddy logs the first of several entries, which the client chose.
	if first, _, several := strings.Cut(strings.Join(e.Header[clientip.ForwardedFor], ","), ","); several && e.Proxied && clientip.ParseAddr(strings.TrimSpace(first)) == e.Peer {
		e.Peer, e.PeerIsProxy = clientip.ParseAddr(remote), true
	}
}

func parseHeaders(headers gjson.Result) http.Header {
	parsed := http.Header{}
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

// setGate takes what the live gate wrote in the log.
func (e *Entry) setGate(gate gjson.Result) {
	if e.Gate.Present = gate.IsObject(); !e.Gate.Present {
		return
	}
	e.Gate.Verdict, e.Gate.Reason = gate.Get("verdict").Str, gate.Get("reason").Str
	e.LoggedDisguise, e.Pass = visit.Disguise(gate.Get("disguise").Str), pass.ID(gate.Get("pass").Uint())
	e.UntrustedAddr, e.Proxied = gate.Get("hearsay").Bool(), e.Proxied || gate.Get("proxied").Bool()
	if gate.Get("signed").Bool() {
		e.LoggedSigner = gate.Get("name").Str
	}
}
