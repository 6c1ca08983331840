package gate

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/exempt"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// No limit by address sees a crawl that makes one request from each of a million. So each site also counts
// its clients together, in lanes. docs/swarms.md has the rules, and sample.go what a full lane of browsers leads to.

const (
	laneSpan = 10 * time.Minute
	// laneShare is what one address may add to a lane, so that only many can fill it.
	laneShare = 5
)

// laneLimits are the counts of a site's lanes.
type laneLimits struct {
	closed, open, programs, crawlers, share ledger.Limit
	// takenBack counts the pages of an open lane whose addresses then proved to be readers.
	takenBack ledger.Limit
	// read counts the pages of the site's readers. Programs cannot be asked, so their lanes grow with it.
	read          ledger.Limit
	asked, passed ledger.Limit
}

func laneLimitsOf(p *policy.Policy) laneLimits {
	lane := func(name string, most int, what string) ledger.Limit {
		return ledger.Limit{Name: name, Table: ledger.Lanes, Per: ledger.PerScope, Max: most, Span: laneSpan, What: what}
	}
	l := laneLimits{
		closed: lane("closed", 300, ""), open: lane("open", 600, ""), takenBack: lane("taken back", 600, ""), read: lane("read", 300, ""),
		programs: lane("programs", 300, "different URLs"), crawlers: lane("crawlers", 300, "pages"),
		share:  ledger.Limit{Name: "share", Table: ledger.Brief, Max: laneShare, Span: laneSpan, ShareFrom: 2},
		asked:  ledger.Limit{Name: "asked", Table: ledger.Samples, Per: ledger.PerScope, Max: 20, Span: laneSpan, Distinct: true},
		passed: ledger.Limit{Name: "passed", Table: ledger.Samples, Per: ledger.PerScope, Max: 10, Span: laneSpan, Distinct: true},
	}
	l.programs.Distinct = true
	if owners := p.Swarm.Limit; owners.Count > 0 {
		l.closed.Max, l.closed.Span = owners.Count, owners.Span
	}
	return l
}

// laneKind is one of the lanes of browsers, or any of those of programs.
type laneKind uint8

const (
	noLane laneKind = iota
	closedLane
	typedLane
	linkedLane
	clickedLane
	bareLane
	programLane
)

var laneNames = [programLane + 1]string{
	closedLane: "browsers on disallowed URLs", typedLane: "browsers on open pages, by typed URLs",
	linkedLane: "browsers on open pages, by links from elsewhere", clickedLane: "browsers on open pages, by this site's links",
	bareLane: "browsers on open pages, with no fetch metadata",
}

// lane is the lane that a request is in, as classify found it.
type lane struct {
	kind  laneKind
	name  string
	limit *ledger.Limit
	who   ledger.Who // the lane's scope, and the request's address and URL

	arrivals, count, allowance int // count is arrivals, less those taken back
	added                      bool
	sample
}

func (g *Gate) laneScope(v *visit.Visit, kind laneKind) ledger.Scope {
	scope := scopeOf(v, v.Site.Scope).With('l'<<8 | uint64(kind))
	if !g.Policy.Enforces(reason.Swarm) {
		// What was only observed must not hold readers once the owner enforces.
		scope = scope.With(observedSalt)
	}
	return scope
}

func (g *Gate) enterLane(r *request, kind laneKind, limit *ledger.Limit) {
	r.lane = lane{kind: kind, name: laneNames[kind], limit: limit, allowance: limit.Max}
	r.lane.who = ledger.Who{Scope: g.laneScope(r.Visit, kind), Address: r.Address, Item: r.item}
}

// readLane finds the request's lane, and how that stands.
func (g *Gate) readLane(r *request) {
	f := &r.Facts
	if g.Policy.Action(reason.Swarm) == reason.Off || f.Claims.Has(decide.Verified|decide.Pass|decide.Reader|decide.OfferedFeed) || f.Client.Unchecked() {
		return
	}
	person := r.Kind == agent.Person
	browses := person && (f.Request.Navigation || !f.Claims.Has(decide.Exemptions|decide.Write))
	switch {
	case f.Robots.Star.Closed && g.Policy.Swarm.SetByOwner() && (person || r.Kind == agent.Helper && !f.Robots.Named):
		g.readOwnersLane(r, browses || !f.Claims.Has(decide.SparedBy(reason.Swarm)))
	case !f.Client.HasAddress || !person:
	case f.Robots.Star.Closed:
		// A reader of that long standing would be spared a new swarm, and so is no sign of one.
		g.enterLane(r, closedLane, &g.limits.lanes.closed)
		g.readSample(r, browses && !r.readerBefore(r.Time.Add(-laneSpan)))
	case browses && !r.Reader:
		g.enterLane(r, openLaneOf(r.Visit), &g.limits.lanes.open)
		g.readSample(r, true)
	}
	if !browses && f.Client.HasAddress && (f.Memory.Browsers == decide.Calm || f.Claims.Has(decide.SparedBy(reason.Swarm))) && !r.lane.counts {
		g.readProgramLane(r)
	}
}

func openLaneOf(v *visit.Visit) laneKind {
	switch v.Get(visit.FetchSite) {
	case "none":
		return typedLane
	case "cross-site":
		return linkedLane
	case "same-origin", "same-site":
		return clickedLane
	}
	return bareLane
}

// readProgramLane gives each exemption's row, and each known name, a lane of its own. Names that a client can invent share one.
func (g *Gate) readProgramLane(r *request) {
	f, limit, name := &r.Facts, &g.limits.lanes.programs, ""
	switch {
	case r.Kind == agent.Helper && r.Exemption != exempt.Download:
		if name = "helpers with unknown names"; r.Known() {
			name = r.Name
		}
	case f.Claims.Has(decide.Part) && r.Kind == agent.Person:
		name = "calls from addresses that were served no page"
	case f.Request.Form:
		name = "forms from addresses that were served no page"
	case r.row != nil && f.Claims.Has(decide.Exemptions):
		name = "programs that ask for " + r.row.Name
	case f.Claims.Has(decide.Write):
		name = "POST requests"
	case r.Known():
		limit, name = &g.limits.lanes.crawlers, r.Name
	default:
		limit, name = &g.limits.lanes.crawlers, "unverified crawlers"
	}
	g.enterLane(r, programLane, limit)
	// Programs that ask for what a swarm does not want, such as data or open files, go on working beside it.
	var apart uint64
	if r.asksForNoPage() {
		apart |= 1
	}
	if (r.Exemption == exempt.Download || f.Request.File) && f.Robots.Star.Closed {
		apart |= 2
	}
	if !f.Request.Reads {
		apart |= 4
	}
	l := &r.lane
	l.name, l.who.Scope = name, l.who.Scope.With(xxhash.Sum64String(name)+apart)
	if l.count = g.Ledger.Usage(limit, &l.who, nil, r.Time).Count; l.count < l.allowance {
		return
	}
	readers := ledger.Who{Scope: r.Site.Scope}
	l.allowance = max(l.allowance, g.Ledger.Usage(&g.limits.lanes.read, &readers, nil, r.Time).Count)
	f.Memory.LaneFull = l.count >= l.allowance && (!limit.Distinct || !g.Ledger.Has(limit, &l.who, r.Time))
}

// asksForNoPage reports whether the request, beyond what put it in its lane, says that it is not for a page.
func (r *request) asksForNoPage() bool {
	for row := range r.rows.All() {
		if row.Exemption != exempt.Credentials && (row != r.row || r.Kind != agent.Crawler) {
			return true
		}
	}
	return !r.Facts.Request.Reads && !strings.Contains(cmp.Or(r.Get(visit.ContentType), "form"), "form")
}

func (l *lane) explain(memory *ledger.Ledger, now time.Time) (string, ledger.Usage) {
	grown := *l.limit
	grown.Max = l.allowance
	u := memory.Usage(&grown, &l.who, nil, now)
	return grown.Explain(&l.who, u), u
}

// chargeLane adds the request to its lane, and a reader's page to the allowance of programs.
func (g *Gate) chargeLane(r *request, got outcome) {
	// An address's pages add only so many, or it could open the lanes of programs by itself.
	const mostPerReader = 60
	l := &r.lane
	// Where a CDN serves the pages, the gate sees only an app's calls. It makes more of them than a swarm's address does.
	busyApp := r.Kind == agent.Person && r.Facts.Claims.Has(decide.Part) && r.Pages > laneShare
	if (r.Reader && r.Facts.Request.Navigation || busyApp) && got.page && r.Pages <= mostPerReader && r.Address.IsValid() {
		g.Ledger.Add(&g.limits.lanes.read, &ledger.Who{Scope: r.Site.Scope}, 1, got.at)
	}
	switch l.kind {
	case noLane:
	case programLane:
		g.chargeProgramLane(r, got)
	case closedLane:
		if l.counts && g.Policy.Swarm.SetByOwner() {
			g.Ledger.Add(l.limit, &l.who, 1, got.at)
		} else if l.counts {
			g.addToLane(l, got.at)
		}
		g.chargeSample(r)
	default:
		// Feed readers under a browser's name mostly get 304.
		if got.viewed && r.Status != http.StatusNotModified || r.Blocked && r.Facts.Memory.Browsers != decide.Calm {
			g.addToLane(l, got.at)
		}
		g.chargeSample(r)
	}
}

func (g *Gate) addToLane(l *lane, now time.Time) {
	if share := &g.limits.lanes.share; !g.Ledger.Usage(share, &l.who, nil, now).Reached {
		if l.added = g.Ledger.Add(l.limit, &l.who, 1, now).Count > 0; l.added {
			g.Ledger.Add(share, &l.who, 1, now)
		}
	}
}

func (g *Gate) chargeProgramLane(r *request, got outcome) {
	l := &r.lane
	switch {
	case r.Facts.Memory.LaneFull:
		if r.Reasons.Has(reason.Swarm) {
			g.holdSwarm(r, r.Time.Add(laneSpan))
			g.countInSwarm(r, false)
		}
	case got.page, got.file && r.Facts.Request.File && r.Facts.Robots.Star.Closed:
		// What is asked for in calm times, such as the latest release, must outlast a long swarm.
		if g.addToLane(l, got.at); l.added && l.limit.Distinct && 2*l.count < l.allowance {
			g.Ledger.Waive(l.limit, &l.who, got.at.Add(day))
		}
	case l.limit.Distinct && got.served && r.Status < 300 && (!r.Facts.Request.Reads || !got.html && r.ContentType != ""):
		// A feed or a webhook that is known to be no page goes on working when the lane is full.
		g.Ledger.Waive(l.limit, &l.who, got.at.Add(day))
	}
}

// noteIn keeps in the address's entry what it has in an open lane, to be taken back if it proves a reader.
func (l *lane) noteIn(c *ledger.Client, now time.Time) {
	if !l.added || l.kind == closedLane || l.kind == programLane {
		return
	}
	if c.Lane != uint8(l.kind) || !c.LastPage.Within(laneSpan, now) {
		c.Lane, c.InLane = uint8(l.kind), 0
	}
	c.InLane = min(c.InLane+1, laneShare)
}

// takeBack takes a new reader's pages out of their lane, as of when they were added.
func (g *Gate) takeBack(r *request, c *ledger.Client) {
	if c.InLane == 0 || !c.LastPage.Within(laneSpan*9/10, r.Time) {
		return
	}
	g.Ledger.Add(&g.limits.lanes.takenBack, &ledger.Who{Scope: g.laneScope(r.Visit, laneKind(c.Lane))}, int(c.InLane), c.LastPage.Time())
	g.Ledger.Add(&g.limits.lanes.read, &ledger.Who{Scope: r.Site.Scope}, int(c.InLane), r.Time)
}
