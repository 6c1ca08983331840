package tally

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// A bucket may outgrow these sizes by half. It is then pruned to them in one go,
// which is simpler and cheaper than finding a victim for each newcomer.
const (
	maxSites = 400
	maxRows  = 4096
)

// admitOneIn thins out the newcomers to a list that has overflowed. A flood then
// costs little, and a busy client still gets in soon. A shard overflows only in a
// flood, and starts afresh at each save. A replay does with any long log.
const admitOneIn, replayAdmitOneIn = 64, 8

// OtherSites stands for the hosts that there was no room to tell apart.
const OtherSites = ""

// bucket is the counts of a stretch of time. Buckets add up. It is not safe for concurrent use.
type bucket struct {
	Start int64 `json:"start"`
	Step  int64 `json:"step"` // of the widest of its points
	// Serial counts a process's hours. A closed bucket bears that of the last hour in
	// it, which shows whether a stored copy of the open hour is in it already.
	Serial uint64                 `json:"serial"`
	Sites  map[string]*siteCounts `json:"sites"`

	rows       map[Key]*Row
	latest     [SectionCount]*Row // spares the hashing of a key, which is half the cost of a crawler's request
	overflowed map[list]bool
	dice       rand.PCG // unseeded, so that the same log always gives the same report
	points     int      // that its sites hold
}

type siteCounts struct {
	Totals
	Points map[int64]*Point `json:"points"` // by their start

	// The point that was last used, which spares most requests a look-up.
	latest               *Point
	latestAt, latestStep int64
}

func newBucket(start, step int64) *bucket {
	return &bucket{Start: start, Step: step, Sites: map[string]*siteCounts{}, rows: map[Key]*Row{}, overflowed: map[list]bool{}}
}

func (b *bucket) site(name string) *siteCounts {
	s := b.Sites[name]
	if s == nil {
		s = &siteCounts{Points: map[int64]*Point{}}
		b.Sites[strings.Clone(name)] = s
	}
	return s
}

func (b *bucket) point(s *siteCounts, at int64) *Point {
	if s.latest != nil && s.latestAt <= at && at < s.latestAt+b.Step && s.latestStep == b.Step {
		return s.latest
	}
	at = floor(at, b.Step)
	p := s.Points[at]
	if p == nil {
		p = new(Point)
		s.Points[at] = p
		b.points++
	}
	s.latest, s.latestAt, s.latestStep = p, at, b.Step
	return p
}

func (b *bucket) row(key Key) *Row {
	r := b.rows[key]
	if r == nil {
		// The strings may point into a request, or into a log's buffer.
		key.Site, key.Name, key.Detail = strings.Clone(key.Site), strings.Clone(key.Name), strings.Clone(key.Detail)
		if r = (&Row{Key: key}); key.Section >= Shapes {
			r.Cost = new(Cost)
		}
		b.rows[key] = r
	}
	return r
}

// admit returns key's row, or nil if it is new and is turned away.
func (b *bucket) admit(key *Key, oneIn uint64) *Row {
	if r := b.latest[key.Section]; r != nil && r.Key == *key {
		return r
	}
	if r := b.rows[*key]; r != nil {
		b.latest[key.Section] = r
		return r
	}
	if b.overflowed[key.list()] && b.dice.Uint64()%oneIn != 0 {
		return nil
	}
	return b.row(*key)
}

// add shares no memory with more.
func (b *bucket) add(more *bucket) {
	b.Step, b.Serial = max(b.Step, more.Step), max(b.Serial, more.Serial)
	for name, s := range more.Sites {
		b.addSite(name, s)
	}
	for key, r := range more.rows {
		b.row(key).add(r)
	}
}

func (b *bucket) addSite(name string, more *siteCounts) {
	s := b.site(name)
	s.add(&more.Totals)
	for at, p := range more.Points {
		b.point(s, at).add(p)
	}
}

func (b *bucket) busiestSites() []string {
	return slices.SortedFunc(maps.Keys(b.Sites), func(x, y string) int {
		return cmp.Or(cmp.Compare(b.Sites[y].Requests(), b.Sites[x].Requests()), cmp.Compare(x, y))
	})
}

func (b *bucket) rankedRows() []*Row { return ranked(slices.Collect(maps.Values(b.rows))) }

// bound prunes whatever has outgrown its room.
func (b *bucket) bound(rows int) {
	const maxPoints = 16_384
	if len(b.Sites) > maxSites*3/2 {
		b.pruneSites()
	}
	if len(b.rows) > rows*3/2 {
		b.pruneRows(rows)
	}
	if b.points > maxPoints {
		b.widen(maxPoints * 3 / 4)
	}
}

// pruneSites adds the quietest sites to OtherSites.
func (b *bucket) pruneSites() {
	named := slices.DeleteFunc(b.busiestSites(), func(name string) bool { return name == OtherSites })
	for _, name := range named[min(len(named), maxSites):] {
		b.addSite(OtherSites, b.Sites[name])
		b.points -= len(b.Sites[name].Points)
		delete(b.Sites, name)
	}
}

// pruneRows first gathers the rows of pruned sites under OtherSites, so that inventing hosts wins no room.
func (b *bucket) pruneRows(limit int) {
	clear(b.latest[:])
	for key, r := range b.rows {
		if key.Site != OtherSites && b.Sites[key.Site] == nil {
			delete(b.rows, key)
			key.Site = OtherSites
			b.row(key).add(r)
		}
	}
	if len(b.rows) <= limit {
		return
	}
	for _, r := range b.rankedRows()[limit:] {
		b.overflowed[r.list()] = true
		delete(b.rows, r.Key)
	}
}

// widen lengthens the step until there are at most limit points, which must be well above the number of sites.
func (b *bucket) widen(limit int) {
	for b.points > limit {
		b.Step, b.points = WiderStep(b.Step, b.Step+1), 0
		for _, s := range b.Sites {
			fine := s.Points
			s.Points = map[int64]*Point{}
			for at, p := range fine {
				b.point(s, at).add(p)
			}
		}
	}
}
