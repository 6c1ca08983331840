package accesslog

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
)

// parseCaddy reads a line of Caddy's JSON format, or the fields of a console line
// with its stamp. The keys of the time, logger and message can be renamed, so an
// access line is also known by its shape: errors and the proxy's debug lines have a
// request too, but nothing on the response's size or headers.
func (p *parser) parseCaddy(object gjson.Result, stamp string) (*Entry, error) {
	var (
		request, responseHeaders, gate gjson.Result
		duration, status, size         string
		access                         bool
	)
	for key, value := range object.ForEach {
		switch key.Str {
		case "ts":
			stamp = scalar(value)
		case "logger":
			access = access || strings.HasPrefix(value.Str, "http.log.access")
		case "request":
			request = value
		case "duration":
			duration = scalar(value)
		case "status":
			status = scalar(value)
		case "size":
			access, size = true, scalar(value)
		case "resp_headers":
			access, responseHeaders = true, value
		case "gatekeeper":
			gate = value
		default:
			if stamp == "" && !request.Exists() && isTime(scalar(value)) {
				stamp = scalar(value)
			}
		}
	}
	if !request.IsObject() || !access {
		return nil, errNotAccess
	}
	e := &Entry{Header: http.Header{}, Gate: parseRecorded(gate), agentLogged: true}
	e.ContentType = cmp.Or(responseHeaders.Get("Content-Type.0").Str, responseHeaders.Get("Content-Type").Str)
	hasHeaders := parseCaddyRequest(request, e)
	ended, hasTime := parseTime(stamp)
	switch {
	case !hasTime:
		return nil, errBadTime
	case e.Method == "":
		return nil, errNoRequest
	case !hasHeaders, e.UserAgent == redacted:
		return nil, errNoAgent
	}
	e.Duration = p.durations.duration(duration)
	e.Time = ended.Add(-e.Duration)
	return e, e.setResponse(status, size)
}

func parseCaddyRequest(request gjson.Result, e *Entry) (hasHeaders bool) {
	var remote, client, target string
	for key, value := range request.ForEach {
		switch key.Str {
		case "remote_ip", "remote_addr": // the latter before Caddy 2.5
			remote = value.Str
		case "client_ip":
			client = value.Str
		case "method":
			e.Method = value.Str
		case "host":
			e.Host = value.Str
		case "uri":
			target = value.Str
		case "headers":
			if hasHeaders = value.IsObject(); hasHeaders {
				parseHeaders(value, e.Header)
			}
		case "tls":
			e.TLS, e.TLSVersion = value.IsObject(), uint16(value.Get("version").Uint())
		}
	}
	e.Target, e.Peer = originForm(target), clientip.ParseAddr(cmp.Or(client, remote))
	e.Proxied = remote != "" && e.Peer.IsValid() && e.Peer != clientip.ParseAddr(remote)
	// Unless it is strict, Caddy logs the first of several entries, which the client chose.
	if first, _, several := strings.Cut(strings.Join(e.Header[clientip.ForwardedFor], ","), ","); several && e.Proxied && clientip.ParseAddr(strings.TrimSpace(first)) == e.Peer {
		e.Peer, e.PeerIsProxy = clientip.ParseAddr(remote), true
	}
	if agent := e.Header.Get("User-Agent"); agent != "-" {
		e.UserAgent = agent
	}
	return hasHeaders
}

func parseHeaders(headers gjson.Result, into http.Header) {
	for name, values := range headers.ForEach {
		if values.Raw == "[]" { // how older versions log credentials
			into.Add(name.Str, redacted)
		}
		for _, value := range values.ForEach {
			into.Add(name.Str, value.Str)
		}
	}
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
