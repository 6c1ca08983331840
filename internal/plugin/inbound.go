package plugin

import (
	"net/http"
	"net/url"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// outcomeVar is the request variable that holds its *outcome.
const outcomeVar = "gatekeeper.outcome"

// laterVar is set only once a second gate or the dashboard has the request. It holds a *later.
const laterVar = "gatekeeper.later"

// later is what the gates that a request has passed need to know of what came after them.
type later struct {
	gates     uint8 // after the first
	uncounted bool
}

func laterOf(r *http.Request) *later {
	l, ok := caddyhttp.GetVar(r.Context(), laterVar).(*later)
	if !ok {
		l = new(later)
		caddyhttp.SetVar(r.Context(), laterVar, l)
	}
	return l
}

// inbound is a request with what Caddy keeps about it in its context.
type inbound struct {
	request *http.Request
	server  *caddyhttp.Server
	vars    map[string]any

	// As the client sent them: robots.txt speaks of public URLs, not rewritten ones.
	method, requestURI, remoteAddr string
	url                            *url.URL

	judged bool // an earlier gate gave a verdict
}

// inboundOf looks for the server only if the caller does not know it.
func inboundOf(r *http.Request, server *caddyhttp.Server) inbound {
	ctx := r.Context()
	in := inbound{request: r, server: server, method: r.Method, requestURI: r.RequestURI, remoteAddr: r.RemoteAddr, url: r.URL}
	if original, ok := ctx.Value(caddyhttp.OriginalRequestCtxKey).(http.Request); ok {
		in.method, in.requestURI, in.remoteAddr, in.url = original.Method, original.RequestURI, original.RemoteAddr, original.URL
	}
	in.vars, _ = ctx.Value(caddyhttp.VarsCtxKey).(map[string]any)
	if server == nil {
		in.server, _ = ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	}
	if earlier, ok := in.vars[outcomeVar].(*outcome); ok {
		in.judged = earlier.judged
	}
	return in
}

// ownFetch looks at the address first, which spares clients' requests a search of their context.
func (in *inbound) ownFetch() *site.OwnFetch {
	if in.remoteAddr != site.FetchAddr {
		return nil
	}
	return site.OwnFetchOf(in.request)
}

// judgedBeforeError keeps a gate in handle_errors from counting a request twice.
func (in *inbound) judgedBeforeError() bool {
	return in.judged && in.request.Context().Value(caddyhttp.ErrorCtxKey) != nil
}

// included reports whether this is the request that a template's httpInclude makes, as part
// of a page that was judged already. A client can send its header too, but only over a connection.
func (in *inbound) included() bool {
	return in.request.Header["Caddy-Templates-Include"] != nil && in.request.Context().Value(http.LocalAddrContextKey) == nil
}

// describe fills in the facts of the request, all but its site.
func (a *App) describe(in *inbound, v *visit.Visit) {
	v.Time, v.Host, v.Header = time.Now(), in.request.Host, in.request.Header
	v.Method, v.UserAgent = in.method, v.Get(visit.UserAgent)
	a.locate(in, v)
	if v.SetConnection(in.request.TLS); in.request.TLS != nil && !v.Proxied {
		v.Handshake = handshakeOf(in.request.Context())
	}
	v.SetTarget(in.requestURI, in.url)
}
