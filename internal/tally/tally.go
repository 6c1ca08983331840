// Package tally counts the traffic for the report.
//
// A request is counted in one of several shards, so that requests seldom wait for one another.
// Each save or sum empties the shards into the bucket of the open hour. When the hour ends, that
// bucket is added to two rings, of hours and of days. Buckets are what is stored and shared
// between servers, and a report is a sum of buckets.
package tally

import (
	"crypto/rand"
	"math"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network"
)

const (
	shardCount = 8
	// shardRows is less than maxRows, as a shard holds only a minute of a part of the addresses.
	shardRows = 1024
)

// Tally counts visits in bounded memory, and is safe for concurrent use.
// Totals are exact. A list keeps its busiest rows, whose counts may be low and are never high.
type Tally struct {
	replay    bool
	anonymize atomic.Bool
	networks  atomic.Pointer[network.DB]
	openHour  atomic.Int64 // its start; zero before the first request

	shards   [shardCount]shard
	history  history
	episodes episodeLog
}

type shard struct {
	mu       sync.Mutex
	bucket   *bucket
	requests uint64 // in the bucket
	// The times of a replay's earliest and latest request.
	first, last int64

	newcomers [newcomerSlots]newcomer
}

// New returns a tally for a running server. It keeps today and the seven days before.
func New() *Tally { return newTally(false) }

// NewReplay returns a tally for logs of any span, in any order. It keeps all of
// them as one period, so it cannot be saved, and Query.Since does not apply.
func NewReplay() *Tally { return newTally(true) }

func newTally(replay bool) *Tally {
	t := &Tally{replay: replay, history: newHistory(strings.ToLower(rand.Text()[:16]))}
	t.history.open = t.emptyBucket(0)
	for i := range t.shards {
		s := &t.shards[i]
		s.bucket, s.first, s.last = t.emptyBucket(0), math.MaxInt64, math.MinInt64
	}
	return t
}

func (t *Tally) emptyBucket(start int64) *bucket {
	if t.replay {
		return newBucket(start, minute)
	}
	return newBucket(start, 5*minute)
}

// collect empties the shards into the open hour. The caller holds the history's lock.
func (t *Tally) collect() {
	h := &t.history
	for i := range t.shards {
		s, counted := &t.shards[i], (*bucket)(nil)
		s.mu.Lock()
		if s.requests > 0 {
			counted, s.bucket, s.requests = s.bucket, t.emptyBucket(0), 0
		}
		s.mu.Unlock()
		if counted != nil {
			h.open.add(counted)
			h.open.bound(maxRows)
			h.unsaved = true
		}
	}
}

// copyOpen returns the open hour as it is now. The caller holds the history's lock.
func (t *Tally) copyOpen() *bucket {
	t.collect()
	open := t.emptyBucket(t.openHour.Load())
	open.add(t.history.open)
	return open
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
