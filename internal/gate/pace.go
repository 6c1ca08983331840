package gate

import (
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

const (
	burst = 5
	// maxInterval keeps the sums below from overflowing.
	maxInterval = 30 * day
)

// costOf charges a page four fifths of the delay. At full price, a crawler that
// keeps the delay only on average would drift into any burst sooner or later.
func costOf(interval time.Duration) time.Duration { return min(interval, maxInterval) / 5 * 4 }

// paceKeys are whose debts a crawler's pages add to.
type paceKeys struct {
	address, name ledger.Key
	// nameInNetwork makes all who give one name in one /48 a single crawler.
	network, nameInNetwork ledger.Key
}

func paceKeysOf(r *request) paceKeys {
	if r.Proof == verify.Verified {
		// It invents no hosts, so it keeps its pace on each by itself, out of the reach of those who only claim its name.
		return paceKeys{name: scopeOf(r.Visit, r.Site.OwnScope()).With('v').Name(r.Name)}
	}
	scope := scopeOf(r.Visit, r.Site.Scope)
	name := scope.Name(r.Name)
	return paceKeys{scope.Address(r.Address), name, scope.Network(r.Address), scope.With(name.Who).Network(r.Address)}
}

// readPace finds how long the client must wait for its next page.
func (g *Gate) readPace(r *request) {
	cost := costOf(r.Facts.Robots.Interval)
	if cost <= 0 || r.Proof != verify.Verified && !r.Address.IsValid() {
		return
	}
	keys, allowance := paceKeysOf(r), (burst-1)*cost
	debt := func(key ledger.Key) time.Duration { return g.Ledger.Debt(key, r.Time) }
	if r.Proof == verify.Verified {
		r.paceWait = debt(keys.name) - allowance
	} else {
		own := debt(keys.address)
		if r.Address.Is6() {
			own = max(own, debt(keys.nameInNetwork), debt(keys.network))
		}
		r.paceWait = own - allowance
		// Anyone can spend a name's budget, so it holds back only an address whose own debt is more than jitter explains.
		if outrun := own - cost*3/2; outrun > 0 && r.Name != "" {
			r.paceWait = max(r.paceWait, min(outrun, debt(keys.name)-allowance))
		}
	}
	if r.paceWait > 0 {
		r.Facts.Memory.Reached = r.Facts.Memory.Reached.With(reason.TooFast)
	}
}

func (g *Gate) chargePace(r *request, got outcome) {
	cost := costOf(r.Facts.Robots.Interval)
	// A crawler follows a redirect at once, and counts the two as one fetch. A bot that is signed in pays only for pages.
	if cost <= 0 || r.paceWait > 0 || r.Spared.Has(reason.TooFast) || !got.content || r.Redirected() ||
		r.Facts.Claims.Has(decide.Wanted) && !r.Facts.Robots.Named && !got.page {
		return
	}
	keys := paceKeysOf(r)
	if r.Proof == verify.Verified {
		g.Ledger.Charge(keys.name, cost, r.Time)
		return
	}
	if !r.Address.IsValid() {
		return
	}
	g.Ledger.Charge(keys.address, cost, r.Time)
	if r.Address.Is6() {
		g.Ledger.Charge(keys.nameInNetwork, cost, r.Time)
		g.Ledger.Charge(keys.network, cost/ledger.NetworkShare, r.Time)
	}
	// Many polite addresses can overdraw a name without limit; a debt that deep would never clear.
	if r.Name != "" && g.Ledger.Debt(keys.name, r.Time) < 2*burst*cost {
		g.Ledger.Charge(keys.name, cost, r.Time)
	}
}
