package gate

import (
	"hash/maphash"
	"net/netip"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

const (
	// A series is one client's refusals for one reason within seriesSpan.
	seriesSpan  = 10 * time.Minute
	maxKeptText = 200
)

var (
	// Only the first few of a series are recorded, so that one scraper cannot fill the record.
	recordedRefusals = ledger.Limit{Name: "refusals", Table: ledger.Brief, Per: ledger.PerAddressOrBots, Max: 12, Span: 2 * seriesSpan, ShareFrom: ledger.Never}
	recordedFlags    = ledger.Limit{Name: "flags", Table: ledger.Brief, Per: ledger.PerAddressOrBots, Max: 1, Span: 2 * seriesSpan, ShareFrom: ledger.Never}
	// Each reason has a limit on a site too. Any faster, a record would be pushed out before anybody could ask for it.
	recordedInFlood = ledger.Limit{Name: "flood", Table: ledger.Lanes, Per: ledger.PerScope, Max: ledger.MaxRefusals, Span: 30 * time.Second, ShareFrom: ledger.Never}
	// The records of a swarm or an overload all say the same.
	recordedInEpisode = ledger.Limit{Name: "episode", Table: ledger.Lanes, Per: ledger.PerScope, Max: 100, Span: seriesSpan, ShareFrom: ledger.Never}
)

// chargeOffence gives a request that is refused or flagged its strike and its reference, and keeps it for the why command.
func (g *Gate) chargeOffence(r *request) {
	if r.Outcome == reason.Served {
		return
	}
	if r.Reasons.Has(reason.Banned) {
		r.Ban = r.ban()
	}
	limit, kind := &recordedFlags, uint64(r.Reasons)
	if r.Blocked {
		limit, kind = &recordedRefusals, uint64(r.Reason)
		g.chargeStrike(r)
		g.explain(r)
	}
	who := ledger.Who{Scope: r.Site.Scope.With(uint64(r.Time.Unix()/int64(seriesSpan/time.Second))<<32 | kind), Address: r.Peer, Bot: r.Kind != agent.Person}
	id := visit.NewID(maphash.Comparable(g.idSeed, who.Scope.Address(r.Peer)))
	if r.Blocked {
		r.ID = id
	}
	siteLimit, all := &recordedInFlood, ledger.Who{Scope: who.Scope}
	if r.Reason == reason.Swarm || r.Reason == reason.Overloaded {
		siteLimit = &recordedInEpisode
	} else if r.mayBeWanted() {
		all.Scope = all.Scope.With('w')
	}
	if g.Ledger.Usage(siteLimit, &all, nil, r.Time).Reached || g.Ledger.Usage(limit, &who, nil, r.Time).Reached {
		return
	}
	g.Ledger.Add(siteLimit, &all, 1, r.Time)
	g.Ledger.Add(limit, &who, 1, r.Time)
	r.Recorded = true
	g.record(r, id)
}

// explain says which limit a refused client has met, and when it may try again.
func (g *Gate) explain(r *request) {
	var u ledger.Usage
	r.Limit, u = g.explainLimit(r, r.Reason)
	if r.RetryAfter = max(u.Wait, r.Reason.Wait()); r.Reason == reason.TooFast {
		r.RetryAfter = max(r.RetryAfter, r.paceWait)
	}
	// The pages that led here were counted as a person's.
	if r.Reason == reason.Scraping && r.Kind == agent.Person && !r.Caught && !r.Facts.Client.Disguised && !u.ByNetwork && r.met[reason.None] == nil {
		r.PagesBefore = u.Count
	}
}

func (g *Gate) record(r *request, id visit.ID) {
	from := netip.PrefixFrom(r.Peer, r.Peer.BitLen())
	if g.Policy.Anonymize && r.Kind == agent.Person {
		from = clientip.Truncate(from)
	}
	status := r.RefusalStatus
	if status == r.Reason.Status() {
		status = 0
	}
	g.Ledger.Record(&ledger.Refusal{
		ID: id.String(), Time: r.Time, Site: r.Site.Name, From: from,
		Method: text.Clip(r.Method, 16), URL: r.keptURL(), Agent: text.Clip(r.UserAgent, maxKeptText),
		Kind: r.Kind.String(), Name: strings.Clone(r.Name), Proof: r.Proof.String(),
		Reason: r.Reason.Name(), Status: status, Rule: text.Clip(r.Rule.Text, maxKeptText), Line: r.Rule.Line,
		Strike: r.Strike, Observed: g.Policy.Observe && r.Blocked, Flagged: !r.Blocked,
		Doubtful: r.mayBeWanted(), Cause: g.causes(r), Disguise: string(r.Disguise), Exemption: string(r.Exemption),
	})
}

// mayBeWanted reports whether somebody may ask why the request was refused. Such records are kept apart from
// those of crawlers, though not from those of scrapers that bear a browser's name.
func (r *request) mayBeWanted() bool {
	f := &r.Facts
	return r.Kind != agent.Crawler || f.Client.Trusted() || (f.Claims | f.Lapsed).Has(decide.Wanted|decide.Helper|decide.Download)
}

// causes is what the owner needs to know beyond the reason's meaning.
func (g *Gate) causes(r *request) string {
	told := g.cause(r, r.Reason)
	if !r.Blocked {
		for why := range r.Reasons.Without(r.Reason).All() {
			told = strings.TrimSpace(told + " It was also flagged as " + why.String() + ". " + g.cause(r, why))
		}
	}
	return told
}

func (g *Gate) cause(r *request, why reason.Reason) string {
	limit, _ := g.explainLimit(r, why)
	switch {
	case why == reason.Swarm && r.lane.kind == programLane:
		return limit + " Its lane is that of " + r.lane.name + "."
	case limit != "":
		return limit
	case why == reason.Disallowed || why == reason.Disguised:
		return r.Disguise.Sentence()
	case why != reason.Swarm:
		return ""
	case g.Policy.Swarm.SetByOwner() && r.Facts.Robots.Star.Closed:
		return "The `swarm` line of the config holds browsers on disallowed URLs."
	case r.Facts.Memory.Browsers == decide.Sampled:
		return "The lane of " + r.lane.name + " was full, and this was one of the few who were asked, to tell a crowd from a swarm."
	case !g.asks():
		return "The lane of " + r.lane.name + " was full. Nobody was asked to press the button, so that may have been a crowd."
	}
	return "The lane of " + r.lane.name + " was full, and most of those who were asked did not pass."
}

func (r *request) keptURL() string { return text.Clip(r.ShownURL(), maxKeptText) }
