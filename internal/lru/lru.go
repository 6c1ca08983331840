// Package lru is a fixed-size table for state that clients can add keys to.
package lru

import (
	"hash/maphash"
	"iter"
	"math/bits"
	"sync"
	"sync/atomic"
)

const (
	ways = 8
	// This many of the ledger's sets just fill one of the allocator's size classes.
	setsPerChunk = 94
)

// Table holds up to a fixed number of entries and is safe for concurrent use.
//
// A key hashes to one set of eight entries, and a full set drops the one that
// was used least recently. That is less exact than a single list, as a set may
// overflow while others have room. In return, each set has its own lock and a
// new key allocates nothing. The hash is seeded per table, so a client cannot
// aim at another's set. Memory is claimed in chunks as keys first land in them.
type Table[K comparable, V any] struct {
	seed   maphash.Seed
	sets   uint64
	chunks []atomic.Pointer[[setsPerChunk]set[K, V]]
}

// set keeps all that a search needs in its first bytes, so that a look-up which
// misses the CPU's cache waits for memory twice, not for each key in turn.
type set[K comparable, V any] struct {
	mu      sync.Mutex
	order   [ways]uint8 // indexes into entries, most recently used first
	tags    [ways]uint8 // a few bits of each key's hash; zero for a free entry
	entries [ways]entry[K, V]
}

type entry[K comparable, V any] struct {
	key   K
	value V
}

// New returns a table for capacity entries, rounded up to a multiple of eight.
func New[K comparable, V any](capacity int) *Table[K, V] {
	sets := max(1, (capacity+ways-1)/ways)
	return &Table[K, V]{
		seed:   maphash.MakeSeed(),
		sets:   uint64(sets),
		chunks: make([]atomic.Pointer[[setsPerChunk]set[K, V]], (sets+setsPerChunk-1)/setsPerChunk),
	}
}

// Get returns key's value, and counts as a use.
func (t *Table[K, V]) Get(key K) (value V, ok bool) {
	s, tag := t.setOf(key, false)
	if s == nil {
		return value, false
	}
	s.mu.Lock()
	if ok = s.promote(key, tag); ok {
		value = s.entries[s.order[0]].value
	}
	s.mu.Unlock()
	return value, ok
}

// Put sets key's value.
func (t *Table[K, V]) Put(key K, value V) {
	t.Update(key, func(v *V) { *v = value })
}

// Update calls change with key's value, which is zero for a new key. It runs
// under the set's lock, so it must be quick and must not call the table.
func (t *Table[K, V]) Update(key K, change func(*V)) {
	s, tag := t.setOf(key, true)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.promote(key, tag) {
		// Free entries are last in the order, so they go before any key does.
		s.toFront(ways - 1)
		s.tags[s.order[0]], s.entries[s.order[0]] = tag, entry[K, V]{key: key}
	}
	change(&s.entries[s.order[0]].value)
}

// Delete removes key.
func (t *Table[K, V]) Delete(key K) {
	s, tag := t.setOf(key, false)
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.promote(key, tag) {
		return
	}
	freed := s.order[0]
	copy(s.order[:], s.order[1:])
	s.order[ways-1] = freed
	s.tags[freed], s.entries[freed] = 0, entry[K, V]{}
}

// All yields every entry without counting as a use. The loop's body may call the table.
func (t *Table[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for c := range t.chunks {
			chunk := t.chunks[c].Load()
			for i := 0; chunk != nil && i < setsPerChunk; i++ {
				s := &chunk[i]
				s.mu.Lock()
				order, tags, entries := s.order, s.tags, s.entries
				s.mu.Unlock()
				for _, way := range order {
					if tags[way] != 0 && !yield(entries[way].key, entries[way].value) {
						return
					}
				}
			}
		}
	}
}

func (t *Table[K, V]) setOf(key K, create bool) (s *set[K, V], tag uint8) {
	hash := maphash.Comparable(t.seed, key)
	index, _ := bits.Mul64(hash, t.sets)
	slot := &t.chunks[index/setsPerChunk]
	chunk := slot.Load()
	if chunk == nil {
		if !create {
			return nil, 0
		}
		fresh := new([setsPerChunk]set[K, V])
		for i := range fresh {
			fresh[i].order = [ways]uint8{0, 1, 2, 3, 4, 5, 6, 7}
		}
		slot.CompareAndSwap(nil, fresh)
		chunk = slot.Load()
	}
	return &chunk[index%setsPerChunk], uint8(hash) | 1
}

// promote makes key the most recently used, if the set holds it.
func (s *set[K, V]) promote(key K, tag uint8) bool {
	for rank, way := range s.order {
		if s.tags[way] == tag && s.entries[way].key == key {
			s.toFront(rank)
			return true
		}
	}
	return false
}

func (s *set[K, V]) toFront(rank int) {
	way := s.order[rank]
	for ; rank > 0; rank-- {
		s.order[rank] = s.order[rank-1]
	}
	s.order[0] = way
}
