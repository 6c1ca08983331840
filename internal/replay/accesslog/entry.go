// Package accesslog reads the access logs of web servers and proxies as one
// stream of requests, in the order in which they began.
package accesslog

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// Entry is one request. Its strings may point into its whole line.
type Entry struct {
	// Time is when it began, in UTC. HTTPS is that of the connection, whatever a proxy says. Header may be nil, and
	// of any log but Caddy's has only those that the format names besides the User-Agent and, for a user name, Authorization.
	visit.Request
	// SiteTime is the upstream's if the log has that, else the whole request's; zero if it has neither.
	visit.Response
	// PeerIsProxy is set if the log shows that the server trusted Peer, as by having the forwarded address in the client's place.
	PeerIsProxy bool
	// Gate is what a live gate decided, if one saw the request.
	Gate struct {
		Present         bool
		Verdict, Reason string
	}

	lineSize int
}

// ForwardingHeaders are where proxies name their client, the likeliest first.
var ForwardingHeaders = []string{"X-Forwarded-For", "Cf-Connecting-Ip", "True-Client-Ip", "X-Real-Ip"}

// redacted is what Caddy logs in place of credentials, and Traefik in place of any header that it is told to hide.
const redacted = "REDACTED"

func (e *Entry) setHeader(name, value string) {
	if value == "" {
		return
	}
	if e.Header == nil {
		e.Header = http.Header{}
	}
	e.Header[name] = []string{value}
}

// complete checks what was read from a line of any format, and adds the response's status and size.
// Those may be spelled 200.0, in a log that has been through other tools.
func (e *Entry) complete(status, size string) (*Entry, error) {
	const maxStatus = 999
	code, hasCode := number(cmp.Or(status, "0"))
	bytes, hasSize := number(cmp.Or(size, "0"))
	switch {
	case e.UserAgent == redacted:
		return nil, errNoAgent
	case e.Time.IsZero():
		return nil, errBadTime
	case e.Method == "":
		return nil, errNoRequest
	case !hasCode || code > maxStatus || !hasSize:
		return nil, errBadStatus
	}
	e.Target, e.Status, e.Bytes = originForm(e.Target), int(code), int64(bytes)
	return e, nil
}

// originForm reduces a request's target to a path and query.
func originForm(target string) string {
	if strings.HasPrefix(target, "/") {
		return target
	}
	_, rest, _ := strings.Cut(target, "://")
	if start := strings.IndexAny(rest, "/?"); start >= 0 {
		return "/" + strings.TrimPrefix(rest[start:], "/")
	}
	return "/"
}
