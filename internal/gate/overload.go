package gate

import (
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/exempt"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/lru"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/overload"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// Monitor follows each site's load, and the swarms and overloads in progress. The gates of
// one process share it, so that a reload neither loses who waits nor announces an episode twice.
type Monitor struct {
	episodes episode.Board
	loads    *lru.Table[ledger.Scope, *load]
}

// load is one site's.
type load struct {
	overload.Limiter
	site     string
	observed atomic.Bool // nobody is made to wait
}

// NewMonitor returns a monitor, whose Tick its owner must call.
func NewMonitor() *Monitor {
	const maxSites = 8192
	return &Monitor{loads: lru.New[ledger.Scope, *load](maxSites)}
}

// Tick does what is due by the clock rather than by a request. Call it about once a second.
func (m *Monitor) Tick(now time.Time, tell episode.Listener) {
	for scope, l := range m.loads.All() {
		l.Tick(now)
		m.openOverload(scope, l, tell)
	}
	m.episodes.Tick(now, tell)
}

func overloadID(site ledger.Scope) episode.ID { return episode.ID(site.With('O')) }

func (m *Monitor) openOverload(site ledger.Scope, l *load, tell episode.Listener) {
	if since := l.Since(); !since.IsZero() {
		e := episode.Episode{Kind: episode.Overload, Site: l.site, Start: since, Observed: l.observed.Load()}
		m.episodes.Open(overloadID(site), e, func(time.Time) bool { return !l.Since().IsZero() }, tell)
	}
}

func (m *Monitor) loadOf(v *visit.Visit) (found *load) {
	m.loads.Update(v.Site.Scope, func(l **load) {
		if *l == nil {
			*l = &load{site: v.Site.Name}
		}
		found = *l
	})
	return found
}

// queue waits until an overloaded site has room for the request. If it has none in time, the verdict becomes a refusal.
func (g *Gate) queue(r *request) {
	f := &r.Facts
	// A later gate would make the request wait for a second place.
	if g.Policy.Action(reason.Overloaded) == reason.Off || r.GatesBefore > 0 || f.Request.Open || r.url.Robots() || r.isAsset() {
		return
	}
	l, enforced := g.Monitor.loadOf(r.Visit), g.Policy.Enforces(reason.Overloaded)
	if l.observed.Load() == enforced {
		l.observed.Store(!enforced)
	}
	since := l.Since()
	class := r.class(since)
	switch {
	case enforced:
	case class < overload.Browser:
		class = overload.Unqueued
	default:
		if class = overload.Observed; !since.IsZero() && !r.Blocked {
			r.Verdict = decide.Flag(r.Verdict, reason.Overloaded, *f)
		}
	}
	client := clientip.Network(r.Address)
	if !r.Address.IsValid() {
		// Each is taken for another client, or all who come through one proxy would share its few places.
		client = clientip.Prefix(netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, rand.Uint32()))))
	}
	ticket, admitted := l.Enter(r.ctx, class, client, time.Now())
	if admitted {
		r.Hold(ticket)
		return
	}
	r.Verdict = decide.Block(r.Verdict, reason.Overloaded, *f, g.Policy.Decision)
	g.Monitor.openOverload(r.Site.Scope, l, g.Episodes)
	g.Monitor.episodes.Count(overloadID(r.Site.Scope), r.Peer, r.MayContinue && f.Request.Navigation && !r.Passed)
}

// isAsset reports whether the request is for a page's script, style or picture. Beyond the URL, only a reader is believed.
func (r *request) isAsset() bool {
	if r.Facts.Claims.Has(decide.Reader) {
		dest := r.Get(visit.FetchDest)
		return dest != "" && dest != "empty" || r.ForAsset()
	}
	return !r.Facts.Request.Navigation && r.ForAsset() && !exempt.ShownAsPage(r.url.Path())
}

func (r *request) class(overloadedSince time.Time) overload.Class {
	f := &r.Facts
	switch {
	case f.Request.Override == decide.Allowed, !f.Request.Reads && (f.Request.Form || r.received.ContentLength != 0):
		return overload.Unqueued
	// Until an overload is certain, it may have been going on for a minute.
	case r.readerBefore(cmp.Or(overloadedSince, r.Time.Add(-time.Minute))):
		return overload.Unqueued
	case f.Claims.Has(decide.Pass|decide.Reader|decide.OfferedFeed) || f.Claims.Has(decide.Exemptions|decide.Write) && !f.Request.Navigation:
		return overload.First
	case r.Kind == agent.Person:
		return overload.Browser
	}
	return overload.Crawler
}
