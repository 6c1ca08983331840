package tally

import (
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// Visitor is a kind of client, as the owner sees them. Its numbers are part of the stored format.
type Visitor uint8

// The kinds. The first three bear a browser's name.
const (
	Reader   Visitor = iota // seen to load a part of a page, or to pass the continue page
	Unproven                // neither a reader nor a bot, so far
	Impostor                // a bot, by its looks or its conduct
	Helper
	VerifiedCrawler
	OtherCrawler
	VisitorCount
)

func visitorOf(v *visit.Visit) Visitor {
	switch {
	case v.Kind == agent.Helper:
		return Helper
	case v.Kind == agent.Crawler && v.Proof == verify.Verified:
		return VerifiedCrawler
	case v.Kind == agent.Crawler:
		return OtherCrawler
	case caughtOut(v) || v.Impostor():
		return Impostor
	case v.Reader || v.Passed:
		return Reader
	case v.Reasons.Has(reason.Disguised):
		return Impostor
	}
	return Unproven
}

// caughtOut reports whether a browser's conduct has shown it to be a bot, now or earlier.
func caughtOut(v *visit.Visit) bool {
	if v.Caught || v.Reasons.Has(reason.Scraping) || v.Reasons.Has(reason.Probing) {
		return true
	}
	if v.Passed || v.Outcome == reason.Served {
		return false
	}
	// A ban of a whole range says nothing of one browser in it, and an automatic one may be a colleague's doing.
	banned := v.Ban != nil && v.Ban.Prefix == clientip.Prefix(v.Address)
	return banned && v.Ban.Origin.ByHand() || !v.Reader && (banned || v.Reasons.Has(reason.Trapped))
}

const (
	// newcomerSlots outlast the second in which a page's parts are loaded, even at some thousand addresses a second.
	newcomerSlots = 512
	newcomerWait  = 10 * minute
)

// newcomer is what an unproven browser has been served. Every reader's first page is unproven when it
// is counted, and is moved to the readers once a part is loaded. A slot goes to the latest address that falls on it.
type newcomer struct {
	address  netip.Addr
	site     string
	at       int64
	requests int64
	took     time.Duration
	latest   costSample
}

// spread hashes an address by Fibonacci's method.
func spread(addr netip.Addr) uint64 {
	octets := addr.As16()
	return (binary.BigEndian.Uint64(octets[:8]) ^ binary.BigEndian.Uint64(octets[8:])) * 0x9e3779b97f4a7c15 >> 48
}

// followNewcomer notes a served request of an unproven browser, or credits such requests to a reader.
func (e *entry) followNewcomer(sample costSample) {
	if e.visitor > Unproven || e.Blocked || !e.Address.IsValid() {
		return
	}
	n := &e.shard.newcomers[e.hash/shardCount%newcomerSlots]
	known := n.address == e.Address && n.site == e.Site.Name && e.now-n.at < newcomerWait
	switch {
	case e.visitor == Unproven:
		if !known {
			*n = newcomer{address: e.Address, site: e.Site.Name}
		}
		n.at, n.requests, n.took, n.latest = e.now, n.requests+1, n.took+e.SiteTime, sample
	case known:
		e.point[proved] += n.requests
		e.site.Time[Unproven] -= n.took
		e.site.Time[Reader] += n.took
		n.latest.credit(e.bucket)
		*n = newcomer{}
	}
}
