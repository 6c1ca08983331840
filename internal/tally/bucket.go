package tally

import (
	"cmp"
	"hash/maphash"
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

// OtherSites stands for the hosts that there was no room to tell apart.
const OtherSites = ""

// bucket is the counts of a stretch of time. Buckets add up. It is not safe for concurrent use.
type bucket struct {
	Start int64 `json:"start"`
	Step  int64 `json:"step"` // of the widest of its points
	// Serial counts a process's hours. A closed bucket bears that of the last hour in
	// it, which shows whether a stored copy of the open hour is in it already.
	Serial   uint64                 `json:"serial"`
	Sites    map[string]*siteCounts `json:"sites"`
	Episodes []loggedEpisode        `json:"episodes,omitempty"` // only in the open hour's note

	rows   map[rowID]*Row
	points int // that its sites hold

	// These serve a shard's bucket.
	requests   uint64
	end        int64              // the time of a replay's latest request
	latest     [SectionCount]*Row // spares the hashing of a key, which is half the cost of a crawler's request
	overflowed [peersCount]bool
	dice       rand.PCG // unseeded, so that the same log always gives the same report
}

type siteCounts struct {
	Totals
	Points map[int64]*Point `json:"points"` // by their start
}

// rowID stands for a key in a map, at a thirteenth of its size. It is seeded, so no client can aim at another's row.
type rowID uint64

var seed = maphash.MakeSeed()

func (k *Key) id() rowID { return rowID(maphash.Comparable(seed, *k)) }

func newBucket(start, step int64) *bucket {
	return &bucket{Start: start, end: start, Step: step, Sites: map[string]*siteCounts{}, rows: map[rowID]*Row{}}
}

func (b *bucket) site(name string) *siteCounts {
	s := b.Sites[name]
	if s == nil {
		s = &siteCounts{Points: map[int64]*Point{}}
		b.Sites[strings.Clone(name)] = s
	}
	return s
}

// point plots a request that outlasted its hour at the start of the bucket.
func (b *bucket) point(s *siteCounts, at int64) *Point {
	at = floor(max(at, b.Start), b.Step)
	p := s.Points[at]
	if p == nil {
		p = new(Point)
		s.Points[at] = p
		b.points++
	}
	return p
}

func (b *bucket) row(key Key) *Row {
	id := key.id()
	if b.rows[id] == nil {
		b.rows[id] = newRow(key)
	}
	return b.rows[id]
}

// admit returns key's row, or nil if it is new and is turned away.
func (b *bucket) admit(key *Key, oneIn uint64) *Row {
	if r := b.latest[key.Section]; r != nil && r.Key == *key {
		return r
	}
	id := key.id()
	r := b.rows[id]
	if r != nil {
		b.latest[key.Section] = r
	} else if !b.overflowed[key.peers()] || b.dice.Uint64()%oneIn == 0 {
		r = newRow(*key)
		// These may point into a request, or into a log's buffer. A site's name is a copy already.
		r.Name, r.Detail = strings.Clone(r.Name), strings.Clone(r.Detail)
		b.rows[id] = r
	}
	return r
}

// add shares no counts with more.
func (b *bucket) add(more *bucket) {
	b.Step, b.Serial = max(b.Step, more.Step), max(b.Serial, more.Serial)
	for name, s := range more.Sites {
		b.addSite(name, s)
	}
	for _, r := range more.rows {
		b.row(r.Key).add(r)
	}
}

// take adds a bucket that is of no further use, and so need not be copied.
func (b *bucket) take(more *bucket) {
	for id, r := range more.rows {
		if b.rows[id] == nil {
			b.rows[id] = r
			delete(more.rows, id)
		}
	}
	b.add(more)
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
	for id, r := range b.rows {
		if key := r.Key; key.Site != OtherSites && b.Sites[key.Site] == nil {
			delete(b.rows, id)
			key.Site = OtherSites
			b.row(key).add(r)
		}
	}
	for _, r := range b.rankedRows()[min(limit, len(b.rows)):] {
		b.overflowed[r.peers()] = true
		delete(b.rows, r.id())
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
