package gate

import (
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/pass"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

const (
	// pressMemory is how long a browser may take to follow the button's redirect.
	pressMemory = 30 * time.Second
	// admission is how long the press lets in a browser that does not keep the cookie.
	admission = 10 * time.Minute
)

func holder(v *visit.Visit) pass.Holder { return pass.Holder{Site: v.Site.Name, Address: v.Address} }

// pressKey and admissionKey tell a browser from most others that share its address.
func pressKey(v *visit.Visit) ledger.Key {
	return v.Site.Scope.With(xxhash.Sum64String(v.UserAgent)).Address(v.Address)
}

func admissionKey(pressed ledger.Key) ledger.Key {
	return ledger.Key{Scope: pressed.Scope.With('a'), Who: pressed.Who}
}

func trapKey(v *visit.Visit, id pass.ID, target string) ledger.Key {
	return v.Site.Scope.With(xxhash.Sum64String(target)).Number(uint64(id))
}

func (g *Gate) isVoid(v *visit.Visit, id pass.ID) bool {
	return g.Ledger.Marked(ledger.VoidPass, v.Site.Scope.Number(uint64(id)), v.Time)
}

// findPass sets the visit's pass if it has one that is not void, and looks up what is remembered of that.
func (g *Gate) findPass(r *request) {
	if g.PassKey != nil {
		r.Pass = g.passOf(r)
	}
	if r.Pass != 0 && g.isVoid(r.Visit, r.Pass) {
		r.Pass = 0
	}
	if r.Pass == 0 {
		return
	}
	r.pass = g.Ledger.Client(&ledger.Who{Scope: r.who.Scope, Pass: uint64(r.Pass)})
	if cost, allowance := g.passPace(r); cost > 0 && r.Reads() && (r.Navigation() || !r.LoadedByPage()) {
		r.passWait = max(0, g.Ledger.Debt(passPaceKey(r), r.Time)-allowance)
	}
	r.Passed = r.passWait == 0
}

// passOf prefers a pass that is not void, as a browser may hold one for frames besides.
func (g *Gate) passOf(r *request) pass.ID {
	held := pass.Held(r.Header, r.Time)
	for _, token := range held {
		if id := g.PassKey().Check(token, holder(r.Visit), r.Time); id != 0 && !g.isVoid(r.Visit, id) {
			return id
		}
	}
	if len(held) > 0 || !g.Ledger.AnyMarked(ledger.Pressed, r.Time) {
		return 0
	}
	// A browser that does not keep the cookie is known by its address and User-Agent.
	pressed := pressKey(r.Visit)
	until := g.Ledger.Until(ledger.Pressed, admissionKey(pressed))
	// The button's redirect comes from the same origin, unlike a neighbour's visit.
	if press := g.Ledger.Until(ledger.Pressed, pressed); press.After(r.Time) {
		if from := r.Get(visit.FetchSite); from == "" || from == "same-origin" {
			until = press.Add(admission - pressMemory)
			r.admitUntil = until
		}
	}
	if !until.After(r.Time) {
		return 0
	}
	return pass.ID(pressed.Scope.With(pressed.Who).With(uint64(until.Unix())) | 1)
}

// Anybody may have a pass, and each has limits of its own, so a scraper could press its way past
// any limit. What bounds it is one pace for all the passes at an address, or in a /48. Past that
// they are slowed, never stopped, since they may be a crowd's.
//
// At the default of `pages` that is a burst of 10,000 pages, and then 30 a minute.
func (g *Gate) passPace(r *request) (cost, allowance time.Duration) {
	if !r.Address.IsValid() || !g.Policy.Enforces(reason.Scraping) {
		return 0, 0
	}
	limit := g.Policy.Scraping.Pages
	cost = min(limit.Span/time.Duration(limit.Count)*10/216, time.Minute)
	return cost, time.Duration(5*limit.Count-1) * cost
}

func passPaceKey(r *request) ledger.Key { return r.who.Scope.With('p').Network(r.Address) }

// chargePass counts a page that was taken with a pass, and ends a pass that has followed this site's own link into a trap.
func (g *Gate) chargePass(r *request, got outcome) {
	if r.Pass == 0 {
		return
	}
	if cost, _ := g.passPace(r); cost > 0 && got.page && r.Passed && !r.Facts.Claims.Has(decide.Reader) {
		g.Ledger.Charge(passPaceKey(r), cost, r.Time)
	}
	pressed := pressKey(r.Visit)
	if !r.admitUntil.IsZero() {
		g.Ledger.Mark(ledger.Pressed, admissionKey(pressed), r.admitUntil)
	}
	// The press has been followed, so whoever now comes without the cookie is a neighbour.
	if r.Facts.Request.Navigation || r.Facts.Request.Page {
		g.Ledger.Unmark(ledger.Pressed, pressed)
	}
	// A reader may go back to the trap at which the pass was given.
	if got.refusedFor == reason.Trapped && r.FollowsOwnLink() && !g.Ledger.Marked(ledger.Pressed, trapKey(r.Visit, r.Pass, r.Target), r.Time) {
		g.Ledger.Mark(ledger.VoidPass, r.Site.Scope.Number(uint64(r.Pass)), r.Time.Add(pass.Life))
	}
}
