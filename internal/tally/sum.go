package tally

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

const (
	// keptDays is how many whole days a sum covers before today.
	keptDays = 7
	// rowsPerFolder is shared by all the notes of one day or hour, so that the
	// work of a sum hardly grows with the number of servers and restarts.
	rowsPerFolder = 8192
)

// Query selects what a sum covers.
type Query struct {
	Site string // with or without www.; empty: all sites
	Now  time.Time
	// Since is rounded down to the hour or, if that is over a day ago, to the day.
	// Zero means all that is kept.
	Since time.Time
	Until time.Time // zero: up to the present
}

// Sum is the counts of a period.
type Sum struct {
	From, To time.Time // zero in a replay of nothing
	Totals
	Sites  []SiteTotals // busiest first
	Step   int64        // in seconds
	Points map[int64]*Point
	Lists  [SectionCount]List

	Episodes []episode.Episode // the latest first

	Crowded          bool  // some requests were counted under OtherSites
	Foreign, Damaged int   // stored buckets that were skipped
	StoreErr         error // the store could not be read in full
}

// SiteTotals is one site's part in a sum.
type SiteTotals struct {
	Name string
	Totals
}

// List is all of a section's rows, busiest first.
type List struct {
	Rows        []*Row
	Approximate bool
}

// Sum adds up this tally alone.
func (t *Tally) Sum(q Query) *Sum { return t.gather(q).finish() }

// SumStored adds up this tally and those that other servers and earlier processes have saved.
func (t *Tally) SumStored(ctx context.Context, l *ledger.Ledger, q Query) *Sum {
	g := t.gather(q)
	if g.sum.StoreErr = g.addStored(ctx, l); g.sum.StoreErr == nil {
		g.sum.StoreErr = g.addStoredEpisodes(ctx, l)
	}
	return g.finish()
}

// gathering is a sum in the making.
type gathering struct {
	Query
	tally   *Tally
	periods []period
	bucket  *bucket
	sum     Sum
}

// period is a day or an hour that the sum covers.
type period struct {
	ring  *ring
	start int64
}

func covers(site, kept string) bool {
	// A long name is kept in a short form, which has to be compared as it is.
	return site == "" || ledger.SameSite(site, kept) || len(site) > maxName && kept == keptSite(site)
}

func (t *Tally) gather(q Query) *gathering {
	g := &gathering{Query: q, tally: t, bucket: t.emptyBucket(0), sum: Sum{Points: map[int64]*Point{}, Episodes: t.Episodes(q.Now)}}
	h := &t.history
	if !t.replay {
		g.periods = h.plan(q)
	}
	h.mu.Lock()
	h.file()
	open, closed := t.copyOpen(), make([]slot, len(g.periods))
	for i, p := range g.periods {
		closed[i] = p.ring.slots[p.ring.index(p.start)]
	}
	h.mu.Unlock()
	if _, ok := g.periodOf(open.Start); ok || t.replay || q.Until.IsZero() && open.Start > q.Now.Unix() {
		g.add(open)
	}
	for i, p := range g.periods {
		if b, err := decode(closed[i].data, maxRows, g.Site); err == nil && b.Start == p.start {
			g.add(b)
		}
	}
	return g
}

// plan takes whole days where it can, and hours for a part of a day while they are still kept.
func (h *history) plan(q Query) (periods []period) {
	now := q.Now.Unix()
	from, to := floor(now, day)-keptDays*day, floor(now, day)+day
	if !q.Since.IsZero() {
		from = max(from, floor(q.Since.Unix(), hour))
	}
	if !q.Until.IsZero() {
		to = floor(q.Until.Add(-time.Nanosecond).Unix(), hour) + hour
	}
	for start := floor(from, day); start < to; start += day {
		first, end := max(from, start), min(to, start+day)
		if end-first == day || !h.hours.expiry(first).After(q.Now) {
			periods = append(periods, period{h.days, start})
			continue
		}
		for ; first < end && first <= now; first += hour {
			periods = append(periods, period{h.hours, first})
		}
	}
	return periods
}

func (g *gathering) periodOf(at int64) (period, bool) {
	for _, p := range g.periods {
		if p.start <= at && at < p.start+p.ring.span {
			return p, true
		}
	}
	return period{}, false
}

// addStored reads the open hours first. One that is closed meanwhile is then met
// twice, which its serial shows; in the other order it would be missed.
func (g *gathering) addStored(ctx context.Context, l *ledger.Ledger) error {
	open, err := l.Notes(ctx, openFolder, g.Now)
	type origin struct {
		process string
		start   int64
	}
	serials := map[origin]uint64{}
	for _, p := range g.periods {
		if err != nil {
			break
		}
		var notes []ledger.Note
		notes, err = l.Notes(ctx, p.ring.folder(p.start), g.Now)
		g.read(notes, func(process string, b *bucket) bool {
			serials[origin{process, b.Start}] = b.Serial
			return b.Start == p.start
		})
	}
	g.read(open, func(process string, b *bucket) bool {
		p, wanted := g.periodOf(b.Start)
		serial, closed := serials[origin{process, p.start}]
		return wanted && (!closed || b.Serial > serial)
	})
	return err
}

func (g *gathering) read(notes []ledger.Note, counts func(process string, b *bucket) bool) {
	for _, note := range notes {
		process := path.Base(note.Name)
		if process == g.tally.history.process {
			continue
		}
		switch b, err := decode(note.Value, rowsPerFolder/len(notes), g.Site); {
		case errors.Is(err, errVersion):
			g.sum.Foreign++
		case err != nil:
			g.sum.Damaged++
		case counts(process, b):
			g.add(b)
		}
	}
}

func (g *gathering) add(b *bucket) {
	g.bucket.Step = max(g.bucket.Step, b.Step)
	for name, s := range b.Sites {
		g.sum.Crowded = g.sum.Crowded || name == OtherSites
		if !covers(g.Site, name) {
			continue
		}
		if g.bucket.Sites[name] == nil && len(g.bucket.Sites) > 8*maxSites {
			name, g.sum.Crowded = OtherSites, true
		}
		g.bucket.addSite(name, s)
	}
	anonymize := g.tally.anonymize.Load()
	// Busy rows go first, so that theirs are the examples.
	for _, r := range slices.SortedFunc(maps.Values(b.rows), BusiestFirst) {
		if !covers(g.Site, r.Site) {
			continue
		}
		if r.Section == Bots || r.Section == Addresses || r.Section == Forgeries {
			r.Site = ""
		}
		// The row may be from before the owner asked for it, or from a server that does not.
		if anonymize && r.Kind == agent.Person {
			r.From, r.Address = clientip.Truncate(r.From), clientip.Truncate(r.Address)
		}
		g.bucket.row(r.Key).add(r)
	}
}

func (g *gathering) finish() *Sum {
	sum := &g.sum
	sum.Step = g.bucket.Step
	chart := &siteCounts{Points: sum.Points}
	for _, name := range g.bucket.busiestSites() {
		s := g.bucket.Sites[name]
		s.unmask()
		sum.add(&s.Totals)
		sum.Sites = append(sum.Sites, SiteTotals{name, s.Totals})
		for at, p := range s.Points {
			g.bucket.point(chart, at).add(p)
		}
	}
	sum.From, sum.To = g.span()
	g.finishEpisodes()
	missing := sum.Offered
	for _, r := range slices.SortedFunc(maps.Values(g.bucket.rows), BusiestFirst) {
		sum.Lists[r.Section].Rows = append(sum.Lists[r.Section].Rows, r)
		missing[r.Section] -= r.events()
	}
	for section, n := range missing {
		sum.Lists[section].Approximate = n > 0
	}
	return sum
}

// unmask moves requests to whom they turned out to belong: a reader's first page to the readers,
// and what scrapers took before they were caught to the impostors.
func (s *siteCounts) unmask() {
	latestFirst := slices.Sorted(maps.Keys(s.Points))
	slices.Reverse(latestFirst)
	// When they were made is not known, so it takes the latest, and none from outside the period.
	move := func(count, to Band, from ...Band) (total int64) {
		var owed int64
		for _, at := range latestFirst {
			p := s.Points[at]
			owed += p[count]
			for _, band := range from {
				moved := min(owed, p[band])
				owed, total, p[band], p[to] = owed-moved, total+moved, p[band]-moved, p[to]+moved
			}
		}
		return total
	}
	move(proved, Readers, UnprovenServed)
	s.PagesBefore = move(caught, ImpostorsServed, UnprovenServed, Readers)
	for _, p := range s.Points {
		s.Unproven += p[UnprovenServed] + p[UnprovenBlocked]
	}
}

func (g *gathering) span() (from, to time.Time) {
	if g.tally.replay {
		return g.tally.replayed()
	}
	if to = unix(g.Now.Unix()); !g.Until.IsZero() {
		to = g.Until.UTC()
	}
	if !g.Since.IsZero() && len(g.periods) > 0 {
		return unix(g.periods[0].start), to
	}
	from = to
	for at := range g.sum.Points {
		if at < from.Unix() {
			from = unix(at)
		}
	}
	return from, to
}

func (t *Tally) replayed() (from, to time.Time) {
	s := &t.shards[0]
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.first > s.last {
		return from, to
	}
	return unix(s.first), unix(s.last)
}
