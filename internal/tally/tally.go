// Package tally counts the traffic for the report.
//
// A request is counted in one of several shards, so that requests seldom wait for one another.
// Each save or sum empties the shards into the bucket of the open hour. When the hour ends, that
// bucket is added to two rings, of hours and of days. Buckets are what is stored and shared
// between servers, and a report is a sum of buckets.
package tally

import (
	"crypto/rand"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network"
)

const shardCount = 8

// Tally counts visits in bounded memory, and is safe for concurrent use.
// Totals are exact. A list keeps its busiest rows, whose counts may be low and are never high.
type Tally struct {
	replay    bool
	step      int64 // of its points, at the finest
	shardRows int
	// admitOneIn thins out the new rows of a list that has overflowed. A flood then
	// costs little, and a busy client still gets in soon.
	admitOneIn uint64

	anonymize atomic.Bool
	networks  atomic.Pointer[network.DB]

	shards   [shardCount]shard
	history  history
	episodes episodeLog
}

type shard struct {
	mu        sync.Mutex
	buckets   []*bucket // one for each hour since it was emptied
	newcomers [newcomerSlots]newcomer
}

// New returns a tally for a running server. It keeps today and the seven days before.
func New() *Tally {
	t := &Tally{step: 5 * minute, shardRows: maxRows / 4, admitOneIn: 64}
	t.history = history{process: strings.ToLower(rand.Text()[:16]), open: newBucket(0, t.step), closed: map[string]ledger.Note{}}
	return t
}

// NewReplay returns a tally for logs of any span, in any order. It keeps all of them in one
// bucket of its first shard, so it cannot be saved, and Query.Since does not apply.
// It admits more rows, since any long log overflows, and not only a flood.
func NewReplay() *Tally {
	return &Tally{replay: true, step: minute, shardRows: maxRows, admitOneIn: 8}
}

// bucketAt returns the bucket for a request made at now. The caller holds the shard's lock.
func (t *Tally) bucketAt(s *shard, now int64) *bucket {
	switch n := len(s.buckets); {
	case t.replay && n == 0:
		s.buckets = append(s.buckets, newBucket(now, t.step))
	case !t.replay && (n == 0 || now >= s.buckets[n-1].Start+hour):
		s.buckets = append(s.buckets, newBucket(floor(now, hour), t.step))
	}
	b := s.buckets[len(s.buckets)-1]
	if t.replay {
		b.Start, b.end = min(b.Start, now), max(b.end, now)
	}
	return b
}

// SetAnonymize has people's addresses truncated before they are kept or shown.
func (t *Tally) SetAnonymize(on bool) { t.anonymize.Store(on) }

// SetNetworks has requests counted by their network too. Nil ends that.
func (t *Tally) SetNetworks(db *network.DB) { t.networks.Store(db) }

// Shown returns a ban as it may be shown: truncated if it is a person's and the tally anonymizes.
func (t *Tally) Shown(ban *ledger.Ban) *ledger.Ban {
	shown := *ban
	if ban.Person && t.anonymize.Load() {
		shown.Prefix = clientip.Truncate(ban.Prefix)
	}
	return &shown
}
