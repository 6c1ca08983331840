package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
)

// Cost is the site's own time, in seconds.
type Cost struct {
	Total float64 `json:"total"` // zero if no request's time is known

	Readers            float64 `json:"readers"`
	Unproven           float64 `json:"unproven"`
	Disguised          float64 `json:"disguised"`
	Helpers            float64 `json:"helpers"`
	VerifiedCrawlers   float64 `json:"verified_crawlers"`
	UnverifiedCrawlers float64 `json:"unverified_crawlers"`

	// Saved is an estimate: each refusal counts as the mean time of its shape, or else of its site.
	Saved float64 `json:"saved_estimate"`
	// WouldSave is the time of the requests that observe served, or that a replay would have refused.
	WouldSave float64 `json:"would_save"`
}

// Usage is what the requests of one shape or network took of a site.
type Usage struct {
	Site     string `json:"site"`
	Requests int64  `json:"requests"`
	Refused  int64  `json:"refused"`
	Readers  int64  `json:"readers"`
	// Bots is the served requests of crawlers and of browsers that are no readers, but for assets and feeds.
	Bots       int64   `json:"bots"`
	Seconds    float64 `json:"seconds"`
	BotSeconds float64 `json:"bot_seconds"`
}

// Shape is the URLs that a robots.txt pattern matches, but for those of a narrower shape.
type Shape struct {
	Pattern string `json:"pattern"`
	Usage
	FromSearch int64 `json:"from_search"`
}

// Network is an autonomous system. Helpers and verified crawlers are not counted in it.
type Network struct {
	Number string `json:"number"`
	Name   string `json:"name"`
	Usage
}

func usageOf(r *tally.Row) Usage {
	c := r.Cost
	return Usage{r.Site, r.Requests, r.Refused, c.Readers, c.Bots().Requests, c.Served.Time.Seconds(), c.Bots().Time.Seconds()}
}

func bySite(rows []*tally.Row) map[string][]*tally.Row {
	sites := map[string][]*tally.Row{}
	for _, r := range rows {
		sites[r.Site] = append(sites[r.Site], r)
	}
	return sites
}

func (r *Report) setCost(sum *tally.Sum) {
	timeOf := func(of tally.Visitor) float64 {
		took := max(0, sum.Time[of]).Seconds()
		r.Cost.Total += took
		return took
	}
	c := &r.Cost
	c.Readers, c.Unproven, c.Disguised = timeOf(tally.Reader), timeOf(tally.Unproven), timeOf(tally.Impostor)
	c.Helpers, c.VerifiedCrawlers, c.UnverifiedCrawlers = timeOf(tally.Helper), timeOf(tally.VerifiedCrawler), timeOf(tally.OtherCrawler)

	var saved, observed time.Duration
	for _, ofSite := range bySite(sum.Rows[tally.Shapes]) {
		var site tally.Load
		for _, row := range ofSite {
			site.Add(row.Cost.Served)
		}
		for _, row := range ofSite {
			saved += cmp.Or(row.Cost.Served, site).Mean() * time.Duration(row.Refused)
			observed += row.Cost.Observed.Time
		}
	}
	c.Saved, c.WouldSave = saved.Seconds(), observed.Seconds()
}

func shapeOf(r *tally.Row) Shape     { return Shape{r.Detail, usageOf(r), r.Cost.FromSearch} }
func networkOf(r *tally.Row) Network { return Network{r.Name, r.Detail, usageOf(r)} }

func costliest(shapes []*tally.Row) []*tally.Row {
	return slices.SortedStableFunc(slices.Values(shapes), func(a, b *tally.Row) int { return cmp.Compare(b.Cost.Served.Time, a.Cost.Served.Time) })
}

func mostCrawled(networks []*tally.Row) []*tally.Row {
	crawled := func(r *tally.Row) int64 { return r.Cost.Bots().Requests + r.Refused }
	networks = slices.DeleteFunc(slices.Clone(networks), func(r *tally.Row) bool { return crawled(r) == 0 })
	return slices.SortedStableFunc(slices.Values(networks), func(a, b *tally.Row) int { return cmp.Compare(crawled(b), crawled(a)) })
}
