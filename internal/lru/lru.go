// Package lru is a fixed-size table for state that clients can add keys to.
package lru

import (
	"hash/maphash"
	"iter"
	"math/bits"
	"sync"
)

const ways = 8

// Table holds up to a fixed number of entries and is safe for concurrent use.
//
// A key hashes to one set of eight entries, and a full set drops the one that
// was used least recently. That is less exact than a single list, as a set may
// overflow while others have room. In return, each set has its own lock, and
// allocates only for its first key. The hash is seeded per table, so a client cannot aim at another's set.
type Table[K comparable, V any] struct {
	seed maphash.Seed
	sets []set[K, V]
}

// set keeps its entries apart, so that the sets of a large table fit the CPU's cache. A search
// then waits for memory once if the key is there, and not at all if it is not.
type set[K comparable, V any] struct {
	mu      sync.Mutex
	order   [ways]uint8 // indexes into entries, most recently used first
	tags    [ways]uint8 // a few bits of each key's hash; zero for a free entry
	entries *[ways]entry[K, V]
}

type entry[K comparable, V any] struct {
	key   K
	value V
}

// New returns a table for capacity entries, rounded up to a multiple of eight.
func New[K comparable, V any](capacity int) *Table[K, V] {
	return &Table[K, V]{seed: maphash.MakeSeed(), sets: make([]set[K, V], max(1, (capacity+ways-1)/ways))}
}

// Get returns key's value, and counts as a use.
func (t *Table[K, V]) Get(key K) (value V, ok bool) {
	s, tag := t.setOf(key)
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
	s, tag := t.setOf(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries, s.order = new([ways]entry[K, V]), [ways]uint8{0, 1, 2, 3, 4, 5, 6, 7}
	}
	if !s.promote(key, tag) {
		// Free entries are last in the order, so they go before any key does.
		s.toFront(ways - 1)
		s.tags[s.order[0]], s.entries[s.order[0]] = tag, entry[K, V]{key: key}
	}
	change(&s.entries[s.order[0]].value)
}

// Delete removes key.
func (t *Table[K, V]) Delete(key K) {
	s, tag := t.setOf(key)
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
		held := make([]entry[K, V], 0, ways)
		for i := range t.sets {
			for _, e := range t.sets[i].appendTo(held) {
				if !yield(e.key, e.value) {
					return
				}
			}
		}
	}
}

func (s *set[K, V]) appendTo(held []entry[K, V]) []entry[K, V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, way := range s.order {
		if s.tags[way] != 0 {
			held = append(held, s.entries[way])
		}
	}
	return held
}

func (t *Table[K, V]) setOf(key K) (s *set[K, V], tag uint8) {
	hash := maphash.Comparable(t.seed, key)
	index, _ := bits.Mul64(hash, uint64(len(t.sets)))
	return &t.sets[index], uint8(hash) | 1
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
