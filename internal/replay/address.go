package replay

import (
	"net/netip"
	"slices"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/replay/accesslog"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// peers counts the lines whose peer was dealt with in one way, and keeps the first such peer.
type peers struct {
	lines int
	first netip.Addr
}

func (p *peers) add(peer netip.Addr) {
	if p.lines++; !p.first.IsValid() {
		p.first = peer
	}
}

// findClient puts the forwarded address in the place of a proxy's. It believes more
// proxies than Caddy would, since the log may be another server's, or older than the config.
func (p *player) findClient(e *accesslog.Entry, v *visit.Visit) {
	if v.UntrustedAddr && !e.PeerIsProxy { // the live gate knew why
		return
	}
	if p.trusts(v.Peer) {
		v.Proxied, v.UntrustedAddr = true, true
	}
	switch client, _ := clientip.Forwarded(netip.Addr{}, e.Header, accesslog.ForwardingHeaders, p.isProxy); {
	case !client.IsValid() || client == v.Peer:
	case e.PeerIsProxy || p.isProxy(v.Peer):
		p.believed.add(v.Peer)
		v.Peer, v.Proxied, v.UntrustedAddr = client, true, p.trusts(client) || e.UntrustedAddr
	case !v.Proxied && !p.isProxy(client):
		p.disbelieved.add(v.Peer)
	}
	if !e.Gate.Present {
		p.chain.Mark(v, p.Directory, p.Ledger)
	}
}

func (r *Runner) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(r.proxies, func(proxy netip.Prefix) bool { return proxy.Contains(addr) })
}

// isProxy is also true of a missing address, such as a Unix socket's.
func (r *Runner) isProxy(addr netip.Addr) bool {
	if !clientip.Public(addr) || r.trusts(addr) {
		return true
	}
	_, isEdge := r.Directory.Verifier.Edge(addr)
	return isEdge
}
