package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

const (
	shownBots   = 50
	shownBans   = 50
	shownSites  = 100
	shownRows   = 20
	shownShares = 5
)

// Of reports on one tally alone, and on the given bans.
func Of(t *tally.Tally, q Query, bans []*ledger.Ban) *Report {
	q.Site = admin.SiteName(q.Site)
	return build(t, t.Sum(context.Background(), nil, tally.Query{Site: q.Site, Now: q.Now, Since: q.Since}), q, bans, nil)
}

func build(t *tally.Tally, sum *tally.Sum, q Query, bans, allowances []*ledger.Ban) *Report {
	r := &Report{Site: q.Site, From: sum.From, To: sum.To, Reasons: map[string]int64{}, ByReason: []ReasonCounts{}}
	r.noteGaps(sum, q)
	r.setTotals(&sum.Totals)
	r.setCost(sum)
	r.suggest(sum, q)
	r.Timeline, r.StepSeconds = convert(sum.Timeline, pointOf), sum.Step

	rows, bots, sites := cmp.Or(q.Rows, shownRows), cmp.Or(q.Rows, shownBots), cmp.Or(q.Rows, shownSites)
	r.Episodes = append([]episode.Episode{}, sum.Episodes[:min(len(sum.Episodes), sites)]...)
	r.Sites = convertList(listOf(sum.Sites, sites, sum.Crowded), siteOf)
	r.Bans, r.Allowances = bansOf(t, q, bans), bansOf(t, q, allowances)

	approximate := func(s tally.Section) bool { return sum.Approximate[s] || r.Incomplete }
	first := func(s tally.Section, n int) List[*tally.Row] { return listOf(sum.Rows[s], n, approximate(s)) }
	tally.Fairest(sum.Rows[tally.Bots], bots)
	tally.Fairest(sum.Rows[tally.MaybeWrong], rows)
	r.Bots = convertList(first(tally.Bots, bots), botOf)
	r.HeavyHitters = convertList(first(tally.Addresses, rows), hitterOf)
	r.Traps = convertList(first(tally.Traps, rows), trapVisitOf)
	r.MaybeWrong = convertList(first(tally.MaybeWrong, rows), refusedClientOf)
	r.Shapes = convertList(listOf(costliest(sum.Rows[tally.Shapes]), rows, approximate(tally.Shapes)), shapeOf)
	r.Networks = convertList(listOf(mostCrawled(sum.Rows[tally.Networks]), rows, approximate(tally.Networks)), networkOf)
	r.Forgeries = convertList(groupsOf(sum.Rows[tally.Forgeries], rows, approximate(tally.Forgeries)), forgeryOf)
	r.BrokenRules = convertList(groupsOf(sum.Rows[tally.BrokenRules], rows, approximate(tally.BrokenRules)), brokenRuleOf)
	for _, row := range sum.Rows[tally.MaybeWrong][len(r.MaybeWrong.Rows):] {
		if row.Wanted {
			r.Bothered.MoreRows++
		}
	}
	return r
}

// noteGaps says where the sum is not what was asked for.
func (r *Report) noteGaps(sum *tally.Sum, q Query) {
	if sum.Crowded && q.Site != "" {
		r.Notes = append(r.Notes, "This server was asked for more hosts than it tells apart, so the figures for this site may be low.")
	}
	if sum.StoreErr != nil {
		// The error is not quoted: it may name the store's address, and the ledger has logged it.
		r.Notes = append(r.Notes, "The store could not be read, so traffic from before this server started, and that of other servers, may be missing.")
	}
	if sum.Foreign > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("Skipped: %s in an unknown format, probably from another version.", plural(sum.Foreign, "stored tally")))
	}
	if sum.Damaged > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("Skipped: %s that could not be read.", plural(sum.Damaged, "stored tally")))
	}
	if r.Incomplete = r.Notes != nil; !q.Since.IsZero() && !sum.From.Equal(q.Since) {
		r.Notes = append(r.Notes, fmt.Sprintf("Tallies are kept by the hour for a day, and by the day for a week, so this report begins at %s, not at %s.",
			text.Moment(sum.From), text.Moment(q.Since)))
	}
}

func blockedOf(o tally.Outcomes) Counts {
	return Counts{Requests: o.Refused + o.WouldRefuse, Flagged: o.WouldRefuse, Refused: o.Refused, WouldRefuse: o.WouldRefuse}
}

func countsOf(requests int64, o tally.Outcomes) Counts {
	return Counts{Requests: requests, Flagged: o.Flagged + o.WouldRefuse, Refused: o.Refused, WouldRefuse: o.WouldRefuse}
}

func rowCounts(r *tally.Row) Counts { return countsOf(r.Requests, r.Outcomes) }

func (r *Report) setTotals(t *tally.Totals) {
	r.Counts = countsOf(t.Requests(), t.Outcomes())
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

func siteOf(s tally.SiteTotals) SiteTraffic {
	return SiteTraffic{
		Site: s.Name, Counts: countsOf(s.Requests(), s.Outcomes()), Bots: s.Requests() - s.People,
		Disguised: s.Disguised(), Bothered: blockedOf(s.ReaderOutcomes).Requests + blockedOf(s.Wanted).Requests,
	}
}

func bansOf(t *tally.Tally, q Query, bans []*ledger.Ban) List[ledger.Ban] {
	bans = slices.DeleteFunc(slices.Clone(bans), func(ban *ledger.Ban) bool {
		return q.Site != "" && ban.Site != "" && !ledger.SameSite(ban.Site, q.Site)
	})
	shown := func(ban *ledger.Ban) ledger.Ban { return *t.Shown(admin.SeenFrom(q.Site, ban)) }
	return convertList(listOf(bans, cmp.Or(q.Rows, shownBans), false), shown)
}
