package plugin

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// outcomeVar is the request variable that holds its *outcome.
const outcomeVar = "gatekeeper.outcome"

// inbound is a request with what Caddy keeps about it in its context.
type inbound struct {
	request *http.Request
	server  *caddyhttp.Server
	vars    map[string]any

	// As the client sent them: robots.txt speaks of public URLs, not rewritten ones.
	method, requestURI, remoteAddr string
	url                            *url.URL

	judged  bool // an earlier gate gave a verdict
	overdue bool // it set off the refresh of a robots.txt long out of date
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

func (in *inbound) target() string {
	if strings.HasPrefix(in.requestURI, "/") {
		return in.requestURI
	}
	if target := in.url.RequestURI(); strings.HasPrefix(target, "/") {
		return target
	}
	return "/"
}

// judgedBeforeError keeps a gate in handle_errors from counting a request twice.
func (in *inbound) judgedBeforeError() bool {
	return in.judged && in.request.Context().Value(caddyhttp.ErrorCtxKey) != nil
}

// included reports whether this is the request that a template's httpInclude makes, as part
// of a page that was judged already. It has a fixed address, and came by no connection.
func (in *inbound) included() bool {
	return in.remoteAddr == "127.0.0.1:10000" && in.request.Context().Value(http.LocalAddrContextKey) == nil
}

// describe fills in the facts of the request, all but its site.
func (a *App) describe(in *inbound, v *visit.Visit) {
	v.Time, v.Method, v.Target, v.Header = time.Now(), in.method, in.target(), in.request.Header
	v.UserAgent = v.Get(visit.UserAgent)
	a.locate(in, v)
	v.SetScheme(in.request.TLS != nil)
}

func (a *App) prove(in *inbound, v *visit.Visit, p *policy.Policy) {
	var signed *http.Request
	if v.Has(visit.SignatureAgent) {
		target := *in.url
		if target.Scheme = "http"; v.HTTPS {
			target.Scheme = "https"
		}
		signed = &http.Request{Method: in.method, URL: &target, RequestURI: in.requestURI, Host: in.request.Host, Header: v.Header}
	}
	ctx := in.request.Context()
	if signed != nil || v.Entry != nil && v.MayBeFromCDN() {
		// Each step keeps to verify_timeout by itself. These requests have several, which must share it.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, a.VerifyTimeout.Or(defaultVerifyTimeout))
		defer cancel()
	}
	a.directory.Prove(ctx, v, p, signed)
	if v.Edge != "" {
		a.adviseOnCDN(v)
	}
}
