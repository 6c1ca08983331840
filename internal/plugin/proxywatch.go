package plugin

import (
	"cmp"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/proxychain"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// proxyWatch finds the proxies that no single request gives away: those that Caddy does not trust, and those that keep something from all of a gate's requests.
type proxyWatch struct {
	proxychain.Watch
	untrusted           string // the subject of that finding; guarded by the Watch
	addresses, metadata absence
	userAgents          atomic.Bool // are known to be replaced
}

// absence is something that should come with some requests, and has come with none so far.
type absence struct {
	seen    atomic.Bool
	missed  atomic.Int32
	finding atomic.Pointer[finding.Finding]
}

// enoughMisses is more than a health check and the owner's own trials make before a visitor comes.
const enoughMisses = 20

func (a *absence) present(board *finding.Board) {
	a.seen.Store(true)
	if f := a.finding.Swap(nil); f != nil {
		board.Withdraw(*f)
	}
}

// miss raises the finding, once, when there have been enough.
func (a *absence) miss(board *finding.Board, weight int32, describe func() finding.Finding) {
	if a.missed.Load() >= enoughMisses {
		return
	}
	if total := a.missed.Add(weight); total >= enoughMisses && total-weight < enoughMisses {
		f := describe()
		board.Raise(f)
		// Another request may have brought it meanwhile.
		if a.finding.Store(&f); a.seen.Load() {
			a.present(board)
		}
	}
}

// see is called once the client is identified.
func (w *proxyWatch) see(a *App, in *inbound, v *visit.Visit) {
	if in.server == nil {
		return
	}
	board := a.board
	w.See(v, a.directory, func(proxies []netip.Addr) { w.tellOfUntrusted(a, in, v, proxies) })
	switch {
	case w.addresses.seen.Load():
	case v.Address.IsValid() || v.Has(visit.ForwardedFor) && (!v.Proxied || !v.UntrustedAddr):
		w.addresses.present(board)
	default:
		w.addresses.miss(board, addressWeight(v), func() finding.Finding { return a.noAddresses(in, v) })
	}
	switch {
	case w.metadata.seen.Load() || !v.SendsFetchMetadata || !v.HTTPS:
	case v.Has(visit.FetchSite):
		w.metadata.present(board)
	case v.Proxied:
		w.metadata.miss(board, 1, func() finding.Finding {
			return finding.Finding{
				Code: finding.HiddenHeaders, Site: v.Site.Name, Subject: "fetch metadata",
				Problem: "no browser's Sec-Fetch headers have come through the proxy, so disguised scrapers and their runs cannot be told from readers",
				Fix:     "have the CDN pass on Sec-Fetch-Dest, Sec-Fetch-Mode and Sec-Fetch-Site; for CloudFront, use the origin request policy AllViewer",
			}
		})
	}
	if v.UserAgent == "Amazon CloudFront" && v.Has(visit.CloudFrontID) && !w.userAgents.Swap(true) {
		board.Raise(finding.Finding{
			Code: finding.HiddenHeaders, Site: v.Site.Name, Subject: "User-Agent",
			Problem: "CloudFront replaces the User-Agent, so readers and crawlers all look like one bot",
			Fix:     "have it pass on the viewer's headers, with the origin request policy AllViewer",
		})
	}
}

// addressWeight takes one search engine at a private address for as much as many other requests.
func addressWeight(v *visit.Visit) int32 {
	if !v.Address.IsValid() && v.Entry != nil && v.Entry.Refutable() {
		return enoughMisses
	}
	return 1
}

func (w *proxyWatch) tellOfUntrusted(a *App, in *inbound, v *visit.Visit, proxies []netip.Addr) {
	w.untrusted = cmp.Or(w.untrusted, v.Edge, "untrusted")
	f, what := finding.Finding{Code: finding.ProxyAddresses, Subject: w.untrusted}, "a proxy"
	if len(proxies) == 0 {
		a.board.Withdraw(f)
		return
	}
	if v.Edge != "" {
		what = "a CDN"
	}
	f.Problem = "requests come through " + what + " that Caddy was not told about, so no crawler can be verified and no address banned"
	f.Fix = "check that these addresses are your proxies', add any others that they have, and " + pasteServers + a.serversBlock(in, proxies, in.server.ClientIPHeaders)
	a.board.Raise(f)
	// Its clients may have earned it a ban before it was known, which a firewall would then take over.
	for _, proxy := range proxies {
		bans := a.process.ledger.Within(clientip.Prefix(proxy), "", v.Time)
		for _, ban := range a.process.ledger.End(slices.DeleteFunc(bans, func(ban *ledger.Ban) bool { return ban.Origin.ByHand() }), v.Time) {
			a.announceUnban(ban)
		}
	}
}

// noAddresses advises trust only in a peer that names its clients. Behind one that does not, they could name themselves.
func (a *App) noAddresses(in *inbound, v *visit.Visit) finding.Finding {
	f := finding.Finding{
		Code: finding.ProxyAddresses, Site: v.Site.Name, Subject: "all",
		Problem: "no request has come with its client's own address, so no crawler can be verified and no address banned",
		Fix: "have the proxy send X-Forwarded-For (nginx: proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;), and run doctor again. " +
			"Docker's port forwarding cannot: give Caddy's container `network_mode: host`",
	}
	for _, name := range [...]string{clientip.ForwardedFor, "X-Real-IP", "CF-Connecting-IP"} {
		if v.Proxied && clientip.Public(clientip.ParseAddr(v.Header.Get(name))) {
			f.Fix = "if your proxy sets " + name + ", " + pasteServers + a.serversBlock(in, nil, []string{name})
			break
		}
	}
	return f
}
