package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
)

const (
	shownBots   = 50
	shownBans   = 50
	shownSites  = 100
	shownRows   = 20
	shownShares = 5
)

func build(t *tally.Tally, sum *tally.Sum, q Query, bans, allowances []*ledger.Ban) *Report {
	r := &Report{Site: q.Site, From: sum.From, To: sum.To, Reasons: map[string]int64{}, ByReason: []ReasonCounts{}}
	r.noteGaps(sum, q)
	r.setTotals(&sum.Totals)
	r.Timeline, r.StepSeconds = convert(sum.Timeline, pointOf), sum.Step
	rows := cmp.Or(q.Rows, shownRows)
	r.Sites, r.Bans, r.Allowances = sitesOf(sum, cmp.Or(q.Rows, shownSites)), bansOf(t, q, bans), bansOf(t, q, allowances)

	lists := sum.Lists
	for i := range lists {
		lists[i].Approximate = lists[i].Approximate || r.Incomplete
	}
	r.Episodes = append([]episode.Episode{}, sum.Episodes[:min(len(sum.Episodes), cmp.Or(q.Rows, shownSites))]...)
	r.suggest(sum, q)
	r.setCost(sum, rows)
	bots := cmp.Or(q.Rows, shownBots)
	r.Bots = firstOf(lists[tally.Bots].Fairest(bots), bots, botOf)
	r.Forgeries = forgeriesOf(lists[tally.Forgeries], rows)
	r.HeavyHitters = firstOf(lists[tally.Addresses], rows, hitterOf)
	r.BrokenRules = brokenRulesOf(lists[tally.BrokenRules], rows)
	r.Traps = firstOf(lists[tally.Traps], rows, trapVisitOf)
	refused := lists[tally.MaybeWrong].Fairest(rows)
	r.MaybeWrong = firstOf(refused, rows, refusedClientOf)
	for _, row := range refused.Rows[len(r.MaybeWrong.Rows):] {
		if row.Wanted {
			r.Bothered.MoreRows++
		}
	}
	return r
}

func blockedOf(o tally.Outcomes) Counts {
	return Counts{Requests: o.Refused + o.WouldRefuse, Flagged: o.WouldRefuse, Refused: o.Refused, WouldRefuse: o.WouldRefuse}
}

func countsOf(requests int64, o tally.Outcomes) Counts {
	return Counts{Requests: requests, Flagged: o.Flagged + o.WouldRefuse, Refused: o.Refused, WouldRefuse: o.WouldRefuse}
}

func rowCounts(r *tally.Row) Counts { return countsOf(r.Requests, r.Outcomes) }

func (r *Report) setTotals(t *tally.Totals) {
	sum := countsOf(t.Requests(), t.Outcomes())
	r.Requests, r.Flagged, r.Refused, r.WouldRefuse = sum.Requests, sum.Flagged, sum.Refused, sum.WouldRefuse
	r.Served = r.Requests - r.Flagged - r.Refused
	r.People, r.Helpers, r.VerifiedCrawlers, r.UnverifiedCrawlers = t.People, t.Helpers, t.Verified, t.Unverified
	r.BotBytes, r.Continued = t.Bytes, t.Continued
	r.Disguised = Traffic{t.Disguised(), t.Impostors.Bytes}
	r.Unproven, r.Readers = t.Unproven, t.People-t.Unproven-t.Disguised()
	r.AllBots = Traffic{r.Requests - r.People + r.Disguised.Requests, r.BotBytes + r.Disguised.Bytes}
	r.Bothered = Bothered{People: blockedOf(t.ReaderOutcomes), Unproven: blockedOf(t.UnprovenOutcomes), Programs: blockedOf(t.Wanted)}
	r.Blind.Disguises, r.Blind.People, r.Blind.PlainHTTP = t.Unsorted > 0, t.Unsorted > 0, t.PlainHTTP > t.People/2
	if t.NoAddress > r.Requests/2 {
		r.Blind.Addresses, r.Blind.Forgeries = true, true
	}
	for name, one := range t.Reasons {
		given := one.Flagged + one.WouldRefuse + one.Refused
		if given > 0 {
			r.Reasons[string(name)] = given
		}
		r.ByReason = append(r.ByReason, ReasonCounts{Reason: name, Counts: countsOf(given, one.Outcomes), Also: one.Also})
	}
	slices.SortFunc(r.ByReason, func(a, b ReasonCounts) int {
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Reason.Reason(), b.Reason.Reason()), cmp.Compare(a.Reason, b.Reason))
	})
}

func unix(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }

func pointOf(bar tally.Bar) Point {
	n := bar.Point
	p := Point{
		Time: bar.Start, BotsServed: n[tally.BotsServed], BotsBlocked: n[tally.BotsBlocked],
		DisguisedServed: n[tally.ImpostorsServed], DisguisedBlocked: n[tally.ImpostorsBlocked],
		UnprovenServed: n[tally.UnprovenServed], UnprovenBlocked: n[tally.UnprovenBlocked],
	}
	p.People = n[tally.Readers] + p.DisguisedServed + p.DisguisedBlocked + p.UnprovenServed + p.UnprovenBlocked
	return p
}

func sitesOf(sum *tally.Sum, limit int) List[SiteTraffic] {
	var rows []SiteTraffic
	for _, s := range sum.Sites {
		if s.Requests() > 0 {
			rows = append(rows, SiteTraffic{
				Site: s.Name, Counts: countsOf(s.Requests(), s.Outcomes()), Bots: s.Requests() - s.People,
				Disguised: s.Disguised(), Bothered: blockedOf(s.ReaderOutcomes).Requests + blockedOf(s.Wanted).Requests,
			})
		}
	}
	return listOf(rows, limit, sum.Crowded)
}

func bansOf(t *tally.Tally, q Query, bans []*ledger.Ban) List[*ledger.Ban] {
	bans = slices.DeleteFunc(slices.Clone(bans), func(ban *ledger.Ban) bool {
		return q.Site != "" && ban.Site != "" && !ledger.SameSite(ban.Site, q.Site)
	})
	limit := cmp.Or(q.Rows, shownBans)
	// Past its end, a list stays at its last page.
	page := min(q.Page, max(len(bans)-1, 0)/limit)
	list := listOf(bans[page*limit:], limit, false)
	for i, ban := range list.Rows {
		list.Rows[i] = t.Shown(admin.SeenFrom(q.Site, ban))
	}
	return list
}

func listOf[T any](rows []T, limit int, approximate bool) List[T] {
	shown := min(len(rows), limit)
	return List[T]{Rows: append([]T{}, rows[:shown]...), More: len(rows) - shown, Approximate: approximate}
}

func firstOf[T any](list tally.List, limit int, to func(*tally.Row) T) List[T] {
	first := listOf(list.Rows, limit, list.Approximate)
	return List[T]{convert(first.Rows, to), first.More, first.Approximate}
}

// convert never returns nil, which JSON would write as null.
func convert[From, To any](all []From, to func(From) To) []To {
	converted := make([]To, len(all))
	for i, one := range all {
		converted[i] = to(one)
	}
	return converted
}

// group is the rows that share a key.
type group struct {
	first *tally.Row
	Counts
	shares []Share
}

func groupsOf[K comparable](rows []*tally.Row, key func(*tally.Row) K, who func(*tally.Row) string) []*group {
	var groups []*group
	byKey := map[K]*group{}
	for _, r := range rows {
		g := byKey[key(r)]
		if g == nil {
			g = &group{first: r}
			byKey[key(r)], groups = g, append(groups, g)
		}
		g.add(rowCounts(r))
		g.shares = append(g.shares, Share{Who: who(r), Requests: r.Requests})
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.Requests, a.Requests) })
	return groups
}

func forgeriesOf(list tally.List, limit int) List[Forgery] {
	var rows []Forgery
	for _, g := range groupsOf(list.Rows, func(r *tally.Row) string { return r.Name }, func(r *tally.Row) string { return clientip.String(r.From) }) {
		rows = append(rows, Forgery{Name: g.first.Name, Counts: g.Counts, By: listOf(g.shares, shownShares, list.Approximate)})
	}
	return listOf(rows, limit, list.Approximate)
}

func brokenRulesOf(list tally.List, limit int) List[BrokenRule] {
	line := func(r *tally.Row) tally.Key { return tally.Key{Site: r.Site, Line: r.Line, Detail: r.Detail} }
	who := func(r *tally.Row) string { return Client{Kind: r.Kind, Name: r.Name, Proof: r.Proof}.claim() }
	var rows []BrokenRule
	for _, g := range groupsOf(list.Rows, line, who) {
		rows = append(rows, BrokenRule{
			Site: g.first.Site, Line: int(g.first.Line), Rule: g.first.Detail, URL: exampleURL(g.first),
			Counts: g.Counts, By: listOf(g.shares, shownShares, list.Approximate),
		})
	}
	return listOf(rows, limit, list.Approximate)
}
