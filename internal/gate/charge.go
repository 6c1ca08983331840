package gate

import (
	"net/http"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// outcome is what a request came to, as far as the limits care.
type outcome struct {
	// at is when the response ended. At its start, a long one would lie before the counts that were made meanwhile.
	at time.Time

	served  bool
	content bool // anything but a picture, style, script, font, sound or video
	html    bool // be it only an error's
	page    bool // HTML, or whatever content a browser opens
	file    bool // content that is no HTML, and no error or redirect
	viewed  bool // a browser would have shown it: a page, an error, or a page that it had already

	refusedFor reason.Reason
	onBudget   reason.Set
}

func outcomeOf(v *visit.Visit) outcome {
	got := outcome{at: v.Time.Add(v.Took), onBudget: v.OnBudget}
	if v.Blocked {
		got.refusedFor = v.Reason
	}
	if got.served = !v.Blocked && !v.Uncounted; !got.served {
		return got
	}
	// A webhook's answer is shorter. Compression takes a page to about a quarter.
	const longAnswer, longCompressed = 4 << 10, 1 << 10
	long := v.Method != http.MethodHead && (v.Bytes > longAnswer || v.Compressed && v.Bytes > longCompressed)
	taken := v.Status < http.StatusMultipleChoices && (long || v.Method == http.MethodGet && (v.Purpose != agent.Webhook || !v.Facts.Request.Recent))
	got.content, got.html = v.GotPage(), v.GotHTML()
	got.page = taken && (got.html || got.content && opens(v))
	got.file = taken && got.content && !got.html
	got.viewed = got.page || v.Facts.Request.Reads && !v.Redirected() && (got.html || v.Status >= http.StatusNotModified && v.Facts.Request.Navigation)
	return got
}

// opens reports whether a browser takes a file as it would a page. Feed readers borrow a browser's name and Accept, but not its metadata.
func opens(v *visit.Visit) bool {
	f := &v.Facts
	return v.Kind == agent.Person && !f.Client.Disguised && (f.Request.Costly || f.Request.Navigation && (v.Has(visit.FetchMode) || f.Robots.Star.Closed))
}

// charge adds an answered request to what is remembered, and to the report. A refusal's strike and
// record were made before it was sent, since it tells of them.
func (g *Gate) charge(r *request) {
	r.Release()
	g.noteMetadata(r.Visit)
	g.noteRead(r)
	switch f := &r.Facts; {
	case f.Request.Open || f.Request.Override == decide.Allowed:
	case f.Claims.Has(decide.Verified):
		g.chargePace(r, outcomeOf(r.Visit))
	default:
		g.chargeClient(r, outcomeOf(r.Visit))
	}
	if g.Tally == nil || r.Superseded || r.Uncounted {
		return
	}
	if r.PassIssued {
		g.countPress(*r.Visit)
	}
	g.Tally.Record(r.Visit)
}

func (g *Gate) chargeClient(r *request, got outcome) {
	if r.signOfReader {
		g.endRun(r)
	}
	g.chargeLimits(r, g.limits.caps, got)
	g.chargeLimits(r, g.limits.budgets, got)
	g.chargePace(r, got)
	g.chargePass(r, got)
	g.chargeLane(r, got)
	g.remember(r, got)
	if g.needsFreshRules(r) {
		g.wantRules(r)
	}
}

// needsFreshRules is true well before a run or a lane could be judged by them. A few readers set off no fetch of robots.txt.
func (g *Gate) needsFreshRules(r *request) bool {
	const pages, inLane = 3, 20
	return r.Facts.Request.Page && r.Site.Due(r.Time) && (r.lane.arrivals >= inLane || r.Facts.Request.InRun && g.runOf(r) >= pages)
}

// readLife is how long a fetch of robots.txt counts.
const readLife = 24 * time.Hour

func (g *Gate) hasRead(v *visit.Visit) bool {
	for _, scope := range v.Site.Scopes() {
		if g.Ledger.Marked(ledger.ReadRobots, scope.Address(v.Address), v.Time) ||
			v.Name != "" && g.Ledger.Marked(ledger.ReadRobots, scope.Name(v.Name), v.Time) {
			return true
		}
	}
	return false
}

// noteRead counts any client's read for its address, as a crawler often fetches
// robots.txt through a library, under that library's name.
func (g *Gate) noteRead(r *request) {
	if r.ReadRobots = r.url.Robots() && r.Facts.Request.Reads; !r.ReadRobots {
		return
	}
	until := r.Time.Add(readLife).Truncate(time.Hour).Add(time.Hour)
	if r.Address.IsValid() {
		g.Ledger.Mark(ledger.ReadRobots, r.Site.Scope.Address(r.Address), until)
	}
	if r.Name != "" && r.Proof != verify.Refuted {
		g.Ledger.Mark(ledger.ReadRobots, r.Site.Scope.Name(r.Name), until)
	}
}
