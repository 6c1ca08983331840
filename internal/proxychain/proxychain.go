// Package proxychain finds the proxies that a server was not told to trust.
//
// No single request shows one, as any client can send X-Forwarded-For. But a client can only make
// its own chain longer, so the shortest chain that several visitors come by is the site's own.
package proxychain

import (
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/directory"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

const (
	// A chain counts once enoughVisitors have come by it within period.
	enoughVisitors = 3
	period         = 24 * time.Hour
	rest           = 10 // seconds

	maxLength  = 4
	maxProxies = 16
	// maxTrusted is how many claims to be a search engine go unchecked before anything is known.
	maxTrusted = 20
)

// Watch follows the requests of one gate. Its zero value is ready, and it is safe for concurrent use.
type Watch struct {
	found, anyDirect atomic.Bool
	trusted          atomic.Int32
	// directAt is when enough visitors were last seen to come by no proxy, in Unix seconds.
	directAt atomic.Int64

	mu sync.Mutex
	// The chains that end in what may be a client's address, and in what cannot: a private address or a CDN's edge.
	public, private chains
}

// Mark sets v.UntrustedAddr if v.Peer is a public proxy's address. It is called before the gate has v.
// A ban by hand holds whatever the header says.
func (w *Watch) Mark(v *visit.Visit, d *directory.Directory, bans *ledger.Ledger) {
	found := w.found.Load()
	if v.UntrustedAddr || !found && w.anyDirect.Load() || !clientip.Public(v.Peer) || !slices.ContainsFunc(beyond(v), clientip.Public) {
		return
	}
	if !found {
		id := d.Catalog.Classify(v.UserAgent, nil)
		if id.Entry == nil || id.Purpose != agent.Search || w.trusted.Load() >= maxTrusted {
			return
		}
		w.trusted.Add(1)
	}
	v.UntrustedAddr = bans.Standing(v.Peer, site.Canonical(v.Host), ledger.Automatic, v.Time).Manual == nil
}

// See learns from a visit whose client has been identified. If that changes
// what is known, it calls changed with the proxies, which may be none any more.
func (w *Watch) See(v *visit.Visit, d *directory.Directory, changed func(proxies []netip.Addr)) {
	// No chain is shorter than none, so for a while other clients have nothing to add.
	if since := v.Time.Unix() - w.directAt.Load(); v.Address.IsValid() && 0 <= since && since < rest {
		return
	}
	noClient := func(addr netip.Addr) bool {
		_, isEdge := d.Verifier.Edge(addr)
		return isEdge || !clientip.Public(addr)
	}
	hops, public := beyond(v), !noClient(v.Peer)
	if public && len(hops) == 0 && !w.anyDirect.Load() {
		w.anyDirect.Store(true)
	}
	// A sample is enough, and no request waits for another.
	if !w.mu.TryLock() {
		return
	}
	defer w.mu.Unlock()
	c, who := &w.private, visitor{addr: v.Peer, seen: v.Time}
	if public {
		c = &w.public
	}
	switch {
	case len(hops) > 0:
		if who.addr = hops[len(hops)-1]; v.Kind != agent.Person {
			who.bot = strings.Clone(v.UserAgent)
		}
		// A company's own proxy names its staff by their private addresses.
		if !public || clientip.Public(who.addr) {
			c.add(who, append([]netip.Addr{v.Peer}, hops[:len(hops)-1]...))
		}
	case v.Edge != "":
		c.add(who, []netip.Addr{v.Peer})
	case public && (v.Reader || v.Proof == verify.Verified || v.Kind == agent.Person && v.Has(visit.FetchSite)):
		// Scanners find a server behind its proxy, and so do not count.
		c.add(who, nil)
	case !public && v.Kind == agent.Person:
		// Behind port forwarding all have one address.
		c.add(visitor{seen: v.Time}, nil)
	}
	if proxies := c.proxies(v.Time, noClient); !slices.Equal(proxies, c.told) {
		c.told = slices.Clone(proxies)
		w.found.Store(len(w.public.told) > 0)
		changed(slices.Concat(w.public.told, w.private.told))
	}
	if public && c.counts(0, v.Time) {
		w.directAt.Store(v.Time.Unix())
	}
}

// beyond returns the addresses that X-Forwarded-For has left of v.Peer, the nearest first.
func beyond(v *visit.Visit) (hops []netip.Addr) {
	passed := !v.Proxied
	for hop := range clientip.Hops(v.Header[clientip.ForwardedFor]) {
		if passed && hop != v.Peer && len(hops) < maxLength {
			hops = append(hops, hop)
		}
		passed = passed || hop == v.Peer
	}
	return hops
}

type visitor struct {
	addr netip.Addr
	bot  string // its User-Agent: one bot is one visitor, whatever addresses it gives
	seen time.Time
}

// chains holds the latest visitors by the number of proxies that they came through.
type chains struct {
	byLength [maxLength + 1]struct {
		visitors  [enoughVisitors]visitor // the latest first
		all, last []netip.Addr
	}
	told []netip.Addr
}

func (c *chains) add(who visitor, proxies []netip.Addr) {
	chain := &c.byLength[len(proxies)]
	place := slices.IndexFunc(chain.visitors[:], func(other visitor) bool {
		return who.addr.IsValid() && other.addr == who.addr || who.bot != "" && other.bot == who.bot
	})
	if place < 0 {
		place = enoughVisitors - 1
	}
	copy(chain.visitors[1:], chain.visitors[:place])
	chain.visitors[0], chain.last = who, proxies
	for _, proxy := range proxies {
		if len(chain.all) < maxProxies && !slices.Contains(chain.all, proxy) {
			chain.all = append(chain.all, proxy)
		}
	}
}

func (c *chains) counts(length int, now time.Time) bool {
	return c.byLength[length].visitors[enoughVisitors-1].seen.Add(period).After(now)
}

// proxies returns those of the shortest chain that counts. Until one does, it goes
// by the shortest that anybody came by, as far as its addresses are no client's.
func (c *chains) proxies(now time.Time, noClient func(netip.Addr) bool) []netip.Addr {
	for i := range c.byLength {
		if c.counts(i, now) {
			return c.byLength[i].all
		}
	}
	for i := range c.byLength {
		if chain := &c.byLength[i]; chain.visitors[0].seen.Add(period).After(now) {
			if end := slices.IndexFunc(chain.last, func(addr netip.Addr) bool { return !noClient(addr) }); end >= 0 {
				return chain.last[:end]
			}
			return chain.last
		}
	}
	return nil
}
