package plugin

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/lru"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// locate finds the client's address, and whether that is its own.
func (a *App) locate(in *inbound, v *visit.Visit) {
	v.Proxied, _ = in.vars[caddyhttp.TrustedProxyVarKey].(bool)
	peer, found := a.client(in, v.Time)
	v.Peer, v.UntrustedAddr = peer, !found || slices.Contains(a.ownAddresses, peer)
}

func newTrustTable() *lru.Table[trustQuestion, bool] { return lru.New[trustQuestion, bool](4096) }

type trustQuestion struct {
	server *caddyhttp.Server
	addr   netip.Addr
	hour   int64 // ranges that come from a module may change
}

// client is not Caddy's client_ip, which by default is the header's first entry, and so the client's own choice.
// found is false if a trusted proxy named no client.
func (a *App) client(in *inbound, now time.Time) (addr netip.Addr, found bool) {
	clientIP, _ := in.vars[caddyhttp.ClientIPVarKey].(string)
	caddys, _ := netip.ParseAddr(clientIP) // a Unix socket has none
	if proxied, _ := in.vars[caddyhttp.TrustedProxyVarKey].(bool); !proxied || in.server == nil {
		return caddys.Unmap(), true
	}
	proxy, _ := netip.ParseAddrPort(in.remoteAddr)
	// A strict server has found that it does not trust its client_ip.
	strict := in.server.TrustedProxiesStrict > 0 && caddys != proxy.Addr()
	return clientip.Forwarded(proxy.Addr().Unmap(), in.request.Header, in.server.ClientIPHeaders, func(hop netip.Addr) bool {
		return (!strict || hop != caddys) && a.trusts(trustQuestion{in.server, hop, now.Unix() / 3600})
	})
}

// trusts asks Caddy what it would make of a request from the address.
func (a *App) trusts(q trustQuestion) bool {
	trusted, known := a.trusted.Get(q)
	if !known {
		r := &http.Request{RemoteAddr: netip.AddrPortFrom(q.addr, 1).String(), URL: new(url.URL)}
		r = caddyhttp.PrepareRequest(r, caddy.NewEmptyReplacer(), nil, q.server)
		trusted, _ = caddyhttp.GetVar(r.Context(), caddyhttp.TrustedProxyVarKey).(bool)
		a.trusted.Put(q, trusted)
	}
	return trusted
}

// ownAddresses lists this machine's public addresses. The others are no client's anyway.
func ownAddresses() (own []netip.Addr) {
	// Where interfaces cannot be listed, a call to itself is judged like any other.
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && clientip.Public(prefix.Addr().Unmap()) {
			own = append(own, prefix.Addr().Unmap())
		}
	}
	return own
}
