package report

import (
	"math"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// admitEvery is how many new keys a full table turns away for each that it takes
// in. A flood then costs little, and a busy client still gets in soon.
const admitEvery = 8

// top holds the busiest of an unbounded set of keys. A newcomer to a full table
// takes the place of the quietest entry and starts from nothing, so a count is
// never too high. It is not safe for concurrent use.
type top[V any] struct {
	room, roomPerSite int

	index   map[uint64]int32
	perSite map[ledger.Scope]int32
	seats   []seat
	values  []*V
	hand    int
	misses  uint
}

type seat struct {
	key  uint64
	site ledger.Scope
	hits int64
}

// find returns key's value and counts a hit, or returns nil.
func (t *top[V]) find(key uint64) *V {
	i, ok := t.index[key]
	if !ok {
		return nil
	}
	t.seats[i].hits++
	return t.values[i]
}

// admit returns a place for a new key, or nil. The place still holds the value
// that it displaced, if any, for the caller to account for and overwrite.
func (t *top[V]) admit(key uint64, site ledger.Scope) *V {
	if t.index == nil {
		t.index, t.perSite = map[uint64]int32{}, map[ledger.Scope]int32{}
	}
	i := len(t.seats)
	if i >= t.room || int(t.perSite[site]) >= t.roomPerSite {
		if t.misses++; t.misses%admitEvery != 0 {
			return nil
		}
		i = t.quietest(site)
		t.vacate(t.seats[i])
	} else {
		t.seats, t.values = append(t.seats, seat{}), append(t.values, new(V))
	}
	t.seats[i], t.index[key] = seat{key: key, site: site, hits: 1}, int32(i)
	t.perSite[site]++
	return t.values[i]
}

// quietest makes a site that has had its share give up an entry of its own. The
// search goes on from where the last one ended, so that ties go against the oldest.
func (t *top[V]) quietest(site ledger.Scope) int {
	ownOnly := int(t.perSite[site]) >= t.roomPerSite
	found, fewest := 0, int64(math.MaxInt64)
	for n, i := 0, t.hand; n < len(t.seats) && fewest > 1; n++ {
		if i++; i >= len(t.seats) {
			i = 0
		}
		if s := &t.seats[i]; s.hits < fewest && (!ownOnly || s.site == site) {
			found, fewest = i, s.hits
		}
	}
	t.hand = found
	return found
}

func (t *top[V]) vacate(s seat) {
	delete(t.index, s.key)
	if t.perSite[s.site]--; t.perSite[s.site] == 0 {
		delete(t.perSite, s.site)
	}
}

func (t *top[V]) reset() { *t = top[V]{room: t.room, roomPerSite: t.roomPerSite} }
