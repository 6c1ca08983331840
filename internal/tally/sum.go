package tally

import (
	"context"
	"errors"
	"maps"
	"math"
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

	minBars, maxBars = 12, 100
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
	Sites    []SiteTotals // busiest first
	Step     int64        // of the timeline, in seconds
	Timeline []Bar
	Episodes []episode.Episode // the latest first

	Rows        [SectionCount][]*Row // busiest first
	Approximate [SectionCount]bool

	Crowded          bool  // some requests were counted under OtherSites
	Foreign, Damaged int   // stored buckets that were skipped
	StoreErr         error // the store could not be read in full

	query     Query
	anonymize bool
	periods   []period
	bucket    *bucket // all that has been added
}

// SiteTotals is one site's part in a sum.
type SiteTotals struct {
	Name string
	Totals
}

// Bar is one step of a timeline.
type Bar struct {
	Start time.Time
	Point
}

// period is a day or an hour that a sum covers.
type period struct {
	ring
	start int64
}

// Sum adds up this tally and, unless l is nil, those that other servers and earlier processes have saved.
func (t *Tally) Sum(ctx context.Context, l *ledger.Ledger, q Query) *Sum {
	sum := &Sum{query: q, anonymize: t.anonymize.Load(), bucket: newBucket(math.MinInt64, t.step), Episodes: t.Episodes(q.Now)}
	if t.replay {
		sum.addReplay(&t.shards[0])
	} else {
		sum.addHistory(ctx, t, l)
	}
	sum.finish()
	return sum
}

func (s *Sum) addReplay(only *shard) {
	only.mu.Lock()
	defer only.mu.Unlock()
	for _, b := range only.buckets {
		s.From, s.To = unix(b.Start), unix(b.end)
		s.addBucket(b)
	}
}

// plan takes whole days where it can, and hours for a part of a day while they are still kept.
func (s *Sum) plan() {
	q, now := s.query, s.query.Now.Unix()
	from, to := floor(now, day)-keptDays*day, floor(now, day)+day
	if !q.Since.IsZero() {
		from = max(from, floor(q.Since.Unix(), hour))
	}
	if s.To = unix(now); !q.Until.IsZero() {
		s.To, to = q.Until.UTC(), floor(q.Until.Add(-time.Nanosecond).Unix(), hour)+hour
	}
	for start := floor(from, day); start < to; start += day {
		first, end := max(from, start), min(to, start+day)
		if end-first == day || !hours.expiry(first).After(q.Now) {
			s.periods = append(s.periods, period{days, start})
			continue
		}
		for ; first < end && first <= now; first += hour {
			s.periods = append(s.periods, period{hours, first})
		}
	}
	if !q.Since.IsZero() && len(s.periods) > 0 {
		s.From = unix(s.periods[0].start)
	}
}

func (p period) holds(b *bucket) bool { return floor(b.Start, p.span) == p.start }

func (s *Sum) addHistory(ctx context.Context, t *Tally, l *ledger.Ledger) {
	s.plan()
	h, q := &t.history, s.query
	h.mu.Lock()
	t.collect()
	if slices.ContainsFunc(s.periods, func(p period) bool { return p.holds(h.open) }) || q.Until.IsZero() && h.open.Start > q.Now.Unix() {
		s.addBucket(h.open)
	}
	own := maps.Clone(h.closed)
	h.mu.Unlock()

	// What this process has in memory stands in for what it has saved.
	notesIn := func(folder string) (notes []ledger.Note) {
		if l != nil && s.StoreErr == nil {
			notes, s.StoreErr = l.Notes(ctx, folder, q.Now)
		}
		notes = slices.DeleteFunc(notes, func(note ledger.Note) bool { return note.Name == folder+h.process })
		if note, ok := own[folder]; ok {
			notes = slices.Insert(notes, 0, note)
		}
		return notes
	}
	// The open hours are read first. One that is closed meanwhile is then met
	// twice, which its serial shows; in the other order it would be missed.
	open := notesIn(openFolder)
	closed := map[string][]*bucket{} // by process
	for _, p := range s.periods {
		s.read(notesIn(p.folder(p.start)), func(process string, b *bucket) {
			if b.Start == p.start {
				s.addBucket(b)
				closed[process] = append(closed[process], &bucket{Start: b.Start, Serial: b.Serial})
			}
		})
	}
	s.read(open, func(process string, b *bucket) {
		for _, e := range b.Episodes {
			s.Episodes = append(s.Episodes, e.asOf(q.Now))
		}
		for _, p := range s.periods {
			if p.holds(b) && !slices.ContainsFunc(closed[process], func(c *bucket) bool { return c.Start == p.start && c.Serial >= b.Serial }) {
				s.addBucket(b)
			}
		}
	})
}

func (s *Sum) read(notes []ledger.Note, use func(process string, b *bucket)) {
	for _, note := range notes {
		switch b, err := decode(note.Value, rowsPerFolder/len(notes), s.query.Site); {
		case errors.Is(err, errVersion):
			s.Foreign++
		case err != nil:
			s.Damaged++
		default:
			use(path.Base(note.Name), b)
		}
	}
}

func covers(site, kept string) bool {
	// A long name is kept in a short form, which has to be compared as it is.
	return site == "" || ledger.SameSite(site, kept) || len(site) > maxName && kept == keptSite(site)
}

func (s *Sum) addBucket(b *bucket) {
	s.bucket.Step = max(s.bucket.Step, b.Step)
	for name, counts := range b.Sites {
		s.Crowded = s.Crowded || name == OtherSites
		if !covers(s.query.Site, name) {
			continue
		}
		if s.bucket.Sites[name] == nil && len(s.bucket.Sites) > 8*maxSites {
			name, s.Crowded = OtherSites, true
		}
		s.bucket.addSite(name, counts)
	}
	// Busy rows go first, so that theirs are the examples.
	for _, held := range b.busiestRows() {
		r := *held
		if !covers(s.query.Site, r.Site) {
			continue
		}
		if r.Section == Bots || r.Section == Addresses || r.Section == Forgeries {
			r.Site = ""
		}
		// The row may be from before the owner asked for it, or from a server that does not.
		if s.anonymize && r.Kind == agent.Person {
			r.From, r.Address = clientip.Truncate(r.From), clientip.Truncate(r.Address)
		}
		s.bucket.row(r.Key).add(&r)
	}
}

func (s *Sum) finish() {
	all := &siteCounts{Points: map[int64]*Point{}}
	for _, name := range s.bucket.busiestSites() {
		site := s.bucket.Sites[name]
		site.unmask()
		s.add(&site.Totals)
		if site.Requests() > 0 {
			s.Sites = append(s.Sites, SiteTotals{name, site.Totals})
		}
		for at, p := range site.Points {
			s.bucket.point(all, at).add(p)
		}
	}
	s.setTimeline(all.Points)
	s.finishEpisodes()
	missing := s.Offered
	for _, r := range s.bucket.busiestRows() {
		s.Rows[r.Section] = append(s.Rows[r.Section], r)
		missing[r.Section] -= r.events()
	}
	for section, n := range missing {
		s.Approximate[section] = n > 0
	}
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

// setTimeline also starts a sum that was given no start at its first point.
func (s *Sum) setTimeline(points map[int64]*Point) {
	first, last := s.To.Unix(), s.To.Unix()-1
	for at := range points {
		first, last = min(first, at), max(last, at)
	}
	if s.From.IsZero() {
		s.From = unix(first)
	}
	if s.Step = s.bucket.Step; len(points) == 0 {
		return
	}
	first = min(first, s.From.Unix())
	s.Step = WiderStep(s.Step, (last-first)/maxBars+1)
	first = min(floor(first, s.Step), floor(last, s.Step)-(minBars-1)*s.Step)
	for at := first; at <= last; at += s.Step {
		s.Timeline = append(s.Timeline, Bar{Start: unix(at)})
	}
	for at, p := range points {
		s.Timeline[(at-first)/s.Step].add(p)
	}
}
