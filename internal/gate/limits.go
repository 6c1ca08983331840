package gate

import (
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

// limit is one row of the limits on a client.
type limit struct {
	ledger.Limit
	// Once it is reached, the client meets the reason, and loses the claims.
	reason reason.Reason
	ends   decide.Claims
	// perPass gives each pass a count of its own.
	perPass bool
	// binds says whose request is held to it, and counts which of those add to it.
	binds  func(*decide.Facts) bool
	counts func(*decide.Facts, outcome) bool
}

// limits are all that a gate counts.
type limits struct {
	// caps keep a client off pages. budgets bound the exemptions that lift those, and so are read after them.
	caps, budgets []limit

	run, disallowedRun, exemptPages, strikes, probes ledger.Limit
	lanes                                            laneLimits
	// spans is zero for the defaults.
	spans uint64
}

const (
	// budget is how many pages, or files, an address may have in an hour on nothing but its word.
	budget = 30
	day    = 24 * time.Hour
)

func limitsOf(p *policy.Policy) limits {
	scraping := p.Scraping
	pages, span := scraping.Pages.Count, scraping.Pages.Span
	// Other servers hear of a client only once it is well on the way to a limit, which few readers ever are.
	run := ledger.Limit{
		Table: ledger.Run, Max: int(scraping.Run), Span: span, ShareFrom: int(scraping.Run) / 4,
		What: "pages with no sign of a reader between them", Option: "run",
	}
	disallowedRun := ledger.Limit{
		Table: ledger.DisallowedRun, Max: int(scraping.DisallowedRun), Span: span, ShareFrom: int(scraping.DisallowedRun) / 4,
		What: "disallowed " + run.What, Option: "disallowed_run",
	}
	// It allows one more than the budget, so that polling exactly that many URLs never ends it.
	exemptPages := ledger.Limit{
		Name: "budget", Table: ledger.Programs, Max: budget + 1, Span: time.Hour, Distinct: true, Hold: time.Hour,
		What: "pages under an exemption",
	}
	all := []limit{
		{
			Limit: ledger.Limit{
				Table: ledger.Calls, Max: min(10*pages, ledger.MaxCount), Span: span, Distinct: true, ShareFrom: pages,
				What: "different parts of pages", Option: "pages",
			},
			reason: reason.Scraping, ends: decide.Reader | decide.Pass,
			binds:  func(f *decide.Facts) bool { return f.Claims.Has(decide.Reader) && f.Client.HasAddress },
			counts: func(_ *decide.Facts, got outcome) bool { return got.page },
		},
		{
			Limit: ledger.Limit{
				Table: ledger.Pages, Per: ledger.PerAddressOrBots, Max: pages, Span: span, ShareFrom: pages / 4, What: "pages", Option: "pages",
			},
			reason: reason.Scraping, perPass: true, binds: unnamed, counts: newPage,
		},
		{Limit: run, reason: reason.Scraping, perPass: true, binds: inRun, counts: newPage},
		{
			Limit: disallowedRun, reason: reason.Scraping, perPass: true, binds: inRun,
			counts: func(f *decide.Facts, got outcome) bool {
				return newPage(f, got) && f.Robots.Star.Closed && !got.onBudget.Has(reason.Disallowed)
			},
		},
		{
			Limit: ledger.Limit{
				Table: ledger.Heavy, Per: ledger.PerAddressOrBots, Max: p.Heavy.Count, Span: p.Heavy.Span, ShareFrom: p.Heavy.Count / 10,
				What: "pages", Option: "heavy",
			},
			reason: reason.Heavy, perPass: true,
			binds: func(f *decide.Facts) bool {
				return counted(f) && (p.Decision.HeavyForAll || !f.Claims.Has(decide.Pass))
			},
			counts: func(f *decide.Facts, got outcome) bool {
				return got.page || got.html && f.Request.Reads || got.content && p.Decision.HeavyForAll
			},
		},
		{
			Limit:  ledger.Limit{Name: "repeats", Table: ledger.Brief, Per: ledger.PerItem, Max: 3, Span: 10 * time.Minute, ShareFrom: 2, What: "fetches of this page"},
			reason: reason.TooFast,
			binds: func(f *decide.Facts) bool {
				return counted(f) && f.Client.Accountable && !f.Client.Unchecked() && !f.Request.Recent
			},
			counts: func(_ *decide.Facts, got outcome) bool { return got.page },
		},
		{
			Limit:  ledger.Limit{Name: "unread", Table: ledger.Programs, Per: ledger.PerNetwork, Max: 10, Span: day, What: "requests without reading robots.txt"},
			reason: reason.Unread,
			binds: func(f *decide.Facts) bool {
				return f.Client.UnverifiedCrawler() && !f.Memory.ReadRobots && !f.Claims.Has(decide.SparedBy(reason.Unread))
			},
			counts: func(_ *decide.Facts, got outcome) bool { return got.served },
		},
		{
			Limit:  exemptPages,
			ends:   decide.Exemptions,
			binds:  func(f *decide.Facts) bool { return onItsWord(f, decide.Exemptions) },
			counts: func(_ *decide.Facts, got outcome) bool { return got.page && got.html && got.onBudget != 0 },
		},
		{
			Limit:  ledger.Limit{Name: "downloads", Table: ledger.Programs, Max: budget + 1, Span: time.Hour, Distinct: true, What: "disallowed downloads"},
			ends:   decide.Download | decide.Helper | decide.Wanted,
			binds:  func(f *decide.Facts) bool { return onItsWord(f, decide.Download|decide.Wanted) && f.Request.File },
			counts: func(f *decide.Facts, got outcome) bool { return got.file && got.onBudget != 0 && f.Robots.Own.Closed },
		},
		{
			Limit:  ledger.Limit{Name: "posts", Table: ledger.Programs, Max: budget + 1, Span: time.Hour, What: "pages by POST"},
			ends:   decide.Write,
			binds:  func(f *decide.Facts) bool { return onItsWord(f, decide.Write) },
			counts: func(f *decide.Facts, got outcome) bool { return got.page || got.file && f.Request.Costly },
		},
		{
			// To the other limits all its queries are one page, but a wiki may keep every page under one path.
			Limit:  ledger.Limit{Name: "polls", Table: ledger.Programs, Per: ledger.PerItem, Max: 100, Span: 10 * time.Minute, What: "pages under this path"},
			ends:   decide.Exemptions,
			binds:  func(f *decide.Facts) bool { return onItsWord(f, decide.Helper) && variesItsQuery(f.Client.Purpose) },
			counts: func(f *decide.Facts, got outcome) bool { return got.page && f.Request.Reads },
		},
	}
	l := limits{
		run: run, disallowedRun: disallowedRun, exemptPages: exemptPages,
		strikes: ledger.Limit{Name: "strikes", Table: ledger.Offences, Max: p.Ban.After.Count, Span: p.Ban.After.Span},
		probes:  ledger.Limit{Name: "probes", Table: ledger.Offences, Max: 3, Span: day, Distinct: true},
		lanes:   laneLimitsOf(p),
		spans:   uint64(span-policy.DefaultPagesSpan)<<1 ^ uint64(p.Heavy.Span-policy.DefaultHeavySpan),
	}
	for _, row := range all {
		switch {
		case row.reason == reason.None:
			l.budgets = append(l.budgets, row)
		case p.Action(row.reason) != reason.Off:
			l.caps = append(l.caps, row)
		}
	}
	return l
}

// apart gives gates whose spans differ entries of their own, since a window has no room to say what its span is.
func (l *limits) apart(scope ledger.Scope) ledger.Scope {
	if l.spans == 0 {
		return scope
	}
	return scope.With(l.spans)
}

// counted reports whether the request can be counted, and is not free of the limits on pages.
func counted(f *decide.Facts) bool {
	return (f.Client.HasAddress || f.Claims.Has(decide.Pass)) && !f.Claims.Has(decide.Verified|decide.Reader|decide.OfferedFeed)
}

// unnamed reports whether the client takes pages without a name and a contact that can be believed.
func unnamed(f *decide.Facts) bool {
	return counted(f) && (!f.Client.Accountable || f.Claims.Has(decide.Pass))
}

func inRun(f *decide.Facts) bool { return unnamed(f) && f.Request.InRun }

// newPage counts refusals too, so that a scraper that keeps on stays out. A reload is free.
func newPage(f *decide.Facts, got outcome) bool {
	return (got.page || got.refusedFor == reason.Scraping && f.Request.Page) && !f.Request.Recent
}

// onItsWord reports whether the request has one of these claims, and nothing better.
func onItsWord(f *decide.Facts, claims decide.Claims) bool {
	return f.Claims.Has(claims) && counted(f)
}

// readLimits finds the limits that the client has reached.
func (g *Gate) readLimits(r *request, rows []limit) {
	f := &r.Facts
	for i := range rows {
		row := &rows[i]
		if r.met[row.reason] != nil && row.ends == 0 || !row.binds(f) {
			continue
		}
		if who, known := r.remembered(row.perPass); !g.Ledger.Usage(&row.Limit, &who, known, r.Time).Reached {
			continue
		}
		if r.met[row.reason] = row; row.reason != reason.None {
			f.Memory.Reached = f.Memory.Reached.With(row.reason)
		}
		f.Lapsed |= f.Claims & row.ends
		f.Claims &^= row.ends
	}
}

// chargeLimits adds the request to the limits that count it.
func (g *Gate) chargeLimits(r *request, rows []limit, got outcome) {
	f := &r.Facts
	for i := range rows {
		row := &rows[i]
		if !row.binds(f) || !row.counts(f, got) {
			continue
		}
		who, _ := r.remembered(row.perPass)
		limit := row.Limit
		// Past a limit, a client could otherwise go round the same few pages for ever.
		limit.Distinct = limit.Distinct && (f.Request.Recent || !got.onBudget.Has(reason.Scraping))
		count := g.Ledger.Add(&limit, &who, 1, got.at).Count
		switch row.Table {
		case ledger.Heavy:
			r.Pages = count
		case ledger.Calls:
			g.storeReader(r, count)
		default:
		}
	}
}

// runOf returns the length of the client's run, before this request.
func (g *Gate) runOf(r *request) int {
	who, known := r.remembered(true)
	return g.Ledger.Usage(&g.limits.run, &who, known, r.Time).Count
}

// endRun takes the counts of a run back to zero, at a sign of a reader.
func (g *Gate) endRun(r *request) {
	// The /48's count is not in the entry that was read.
	if who, _ := r.remembered(true); r.Address.Is6() || g.runOf(r) > 0 {
		g.Ledger.Reset(&g.limits.run, &who)
		g.Ledger.Reset(&g.limits.disallowedRun, &who)
	}
}

// explainLimit says which limit keeps the client out, and for how long. That may be the budget of the exemption that it has lost.
func (g *Gate) explainLimit(r *request, why reason.Reason) (sentence string, u ledger.Usage) {
	row := r.met[why]
	if lost := r.met[reason.None]; lost != nil && r.Facts.Lapsed.Has(decide.SparedBy(why)) {
		row = lost
	}
	switch {
	case why == reason.Swarm && r.Facts.Memory.LaneFull:
		return r.lane.explain(g.Ledger, r.Time)
	case row == nil:
		return "", u
	}
	who, known := r.remembered(row.perPass)
	u = g.Ledger.Usage(&row.Limit, &who, known, r.Time)
	return row.Explain(&who, u), u
}
