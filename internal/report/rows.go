package report

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/advice"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func clientOf(r *tally.Row, userAgent string) Client {
	c := Client{Kind: r.Kind, Name: r.Name, Purpose: r.Purpose, Proof: r.Proof}
	if r.Kind == agent.Person {
		c.Browser, c.UserAgent = agent.Describe(userAgent), userAgent
	}
	return c
}

func botOf(r *tally.Row) Bot {
	return Bot{Client: clientOf(r, ""), Counts: rowCounts(r), Bytes: r.Bytes, RobotsReads: r.RobotsReads, Last: time.Unix(r.Last, 0).UTC()}
}

func hitterOf(r *tally.Row) Hitter {
	h := Hitter{
		Address: clientip.String(r.From), Truncated: truncated(r.From), Person: r.Kind == agent.Person,
		Counts: rowCounts(r), Bytes: r.Bytes, PeakPages: r.PeakPages, Disguised: r.AsImpostor, URLs: r.URLs,
	}
	for _, share := range r.Names {
		c := clientOf(r, share.Name)
		if c.Name = share.Name; share.Forged {
			c.Proof = verify.Refuted
		}
		h.Names = append(h.Names, Share{c.claim(), share.Requests})
	}
	slices.SortStableFunc(h.Names, func(a, b Share) int { return cmp.Compare(b.Requests, a.Requests) })
	if len(h.Names) > 0 {
		h.Client = h.Names[0].Who
	}
	if whole := cmp.Or(r.Address, r.From); whole.IsSingleIP() {
		h.whole = whole.Addr()
	}
	return h
}

func truncated(p netip.Prefix) bool { return p.IsValid() && p != clientip.Prefix(p.Addr()) }

func trapVisitOf(r *tally.Row) TrapVisit {
	return TrapVisit{
		Site: r.Site, Address: clientip.String(r.From), Client: clientOf(r, r.Detail), URL: exampleURL(r), Counts: rowCounts(r), Last: time.Unix(r.Last, 0).UTC(),
	}
}

func refusedClientOf(r *tally.Row) RefusedClient {
	d := RefusedClient{
		Site: r.Site, Client: clientOf(r, r.Detail), Reason: r.Reason, Address: clientip.String(r.Address), URL: exampleURL(r),
		Counts: rowCounts(r), Continued: r.Continued, Wanted: r.Wanted, Truncated: truncated(r.Address), Several: r.Several, URLs: r.URLs,
	}
	// To let a name through a limit of the whole site would let in the swarm that bears it.
	siteWide := tally.SiteWide(r.Reason.Reason())
	client := advice.Client{Name: r.Name, Proof: r.Proof, Reason: r.Reason.Reason(), ByName: !r.From.IsValid() && !siteWide}
	if !r.Several {
		client.Address = r.Address
	}
	if d.Fix, d.Caveat = advice.LetIn(client); r.Kind == agent.Person && r.Continued >= r.Requests {
		d.Fix, d.Caveat = "", "They pressed Continue and got in, so nothing needs to change."
	}
	return d
}

func exampleURL(r *tally.Row) string {
	if len(r.URLs) == 0 {
		return ""
	}
	return r.URLs[0]
}

// group is the forgers of one name, or the breakers of one line.
type group struct {
	busiest *tally.Row
	tally.Figures
	shares      []Share
	approximate bool
}

func groupsOf(rows []*tally.Row, limit int, approximate bool) List[*group] {
	var groups []*group
	byKey := map[tally.Key]*group{}
	for _, r := range rows {
		key, who := tally.Key{Name: r.Name}, clientip.String(r.From)
		if r.Section == tally.BrokenRules {
			key, who = tally.Key{Site: r.Site, Line: r.Line, Detail: r.Detail}, Client{Kind: r.Kind, Name: r.Name, Proof: r.Proof}.claim()
		}
		g := byKey[key]
		if g == nil {
			g = &group{busiest: r, approximate: approximate}
			byKey[key], groups = g, append(groups, g)
		}
		g.Add(&r.Figures)
		g.shares = append(g.shares, Share{who, r.Requests})
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.Requests, a.Requests) })
	return listOf(groups, limit, approximate)
}

func forgeryOf(g *group) Forgery {
	return Forgery{Name: g.busiest.Name, Counts: countsOf(g.Requests, g.Outcomes), By: listOf(g.shares, shownShares, g.approximate)}
}

func brokenRuleOf(g *group) BrokenRule {
	r := g.busiest
	return BrokenRule{r.Site, int(r.Line), r.Detail, exampleURL(r), countsOf(g.Requests, g.Outcomes), listOf(g.shares, shownShares, g.approximate)}
}
