// Package redisstore shares a ledger among servers through Redis or Valkey.
//
// Bans, marks and refusals are kept in sorted sets, which a server reads when it
// joins. After that it follows a short log of changes. Whenever it cannot find its
// place in the log, it reads the sets again and has its ledger send what they
// lack. layout.go describes the keys.
package redisstore

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/lru"
)

const (
	tokenSize = 8
	// maxWriters is how many other servers' batch numbers are remembered.
	maxWriters = 16_384

	// A Redis that evicts at its memory limit loses each refill at once, and would be sent them without end.
	freeRefills, refillEvery = 4, 2 * time.Minute
)

// Store is a ledger.Store. It connects only from its first use on.
type Store struct {
	config *config
	client func() redis.UniversalClient
	now    func() time.Time
	logger *slog.Logger
	down   atomic.Bool // the last Exchange failed

	// The rest belongs to Exchange.
	writer        string
	batch         uint64
	lastOut       *ledger.Changes
	batches       *lru.Table[uint64, uint64] // the last that was read, by writer
	read, written position
	load          load
	lost          bool // and not yet refilled
	refills       *rate.Limiter
	warnedOfJunk  bool
}

// position is a place in the log. Only exchange.lua looks into it.
type position struct{ number, token string }

var nowhere = position{number: "0"}

// New returns a store for the servers that rawURL names. It reads the
// certificates that the URL names, and makes no connection.
func New(rawURL string, now func() time.Time, logger *slog.Logger) (*Store, error) {
	config, err := parseURL(rawURL)
	if err != nil {
		return nil, fmt.Errorf("the Redis URL cannot be used: %w. Accepted: %s", err, acceptedForms)
	}
	s := &Store{
		config: config, now: now, logger: logger, writer: newToken(), read: nowhere, written: nowhere,
		batches: lru.New[uint64, uint64](maxWriters), refills: rate.NewLimiter(rate.Every(refillEvery), freeRefills),
	}
	s.client = sync.OnceValue(s.newClient)
	return s, nil
}

// newToken need only be unique, not secret.
func newToken() string { return string(bigEndian.AppendUint64(nil, rand.Uint64())) }

// Exchange implements ledger.Store.
func (s *Store) Exchange(ctx context.Context, out *ledger.Changes) (*ledger.Changes, error) {
	d := &decoder{in: new(ledger.Changes), now: s.now()}
	err := s.exchange(ctx, out, d)
	if err == nil {
		err = s.loadMore(ctx, d)
	}
	if err == nil {
		err = s.putNotes(ctx, out.Notes)
	}
	if s.down.Store(err != nil); err == nil {
		s.lastOut = nil
	} else if nodes, ok := s.client().(*redis.ClusterClient); ok {
		nodes.ReloadState(ctx) // a replica may have taken over
	}
	if d.junk > 0 && !s.warnedOfJunk {
		s.warnedOfJunk = true
		s.logger.Warn("Redis holds records that cannot be read, which are passed over; does something else use this prefix?",
			"prefix", s.config.prefix)
	}
	d.in.More = d.in.More || len(s.load.sets) > 0
	return d.in, err
}

func (s *Store) exchange(ctx context.Context, out *ledger.Changes, d *decoder) error {
	if out != s.lastOut {
		s.lastOut = out
		s.batch++
	}
	args := append([]any{
		d.now.Unix(), s.writer, bigEndian.AppendUint64(nil, s.batch), newToken(),
		s.read.number, s.read.token, s.written.number, s.written.token,
	}, encode(out, d.now)...)
	reply, err := s.run(ctx, exchangeScript, exchangeKeys, args...)
	if err != nil {
		return err
	}
	const header = 5
	if len(reply) < header {
		return s.explain("its reply is cut short")
	}
	d.in.More, s.lost = reply[0] == "behind", s.lost || reply[0] == "lost"
	if s.lost && s.refills.AllowN(d.now, 1) {
		if s.read != nowhere {
			s.logger.Info("Redis has lost data, or this server fell too far behind; comparing all records with it")
		}
		d.in.Resend, s.lost, s.load = true, false, load{sets: sortedSets}
	} else if s.lost {
		d.in.Lacking = s.explain("it keeps losing what it is sent; give it more `maxmemory`, and set `maxmemory-policy noeviction`")
	}
	s.read, s.written = position{reply[1], reply[2]}, position{reply[3], reply[4]}
	for _, entry := range reply[header:] {
		s.readEntry(entry, d)
	}
	return nil
}

// readEntry tells a repeated batch by its number. Readers do that, not Redis,
// which may have lost its memory between the two tries.
func (s *Store) readEntry(entry string, d *decoder) {
	const header = tokenSize + 8
	if len(entry) < header {
		d.junk++
		return
	}
	batch, repeat := readUint64(entry[tokenSize:]), false
	s.batches.Update(readUint64(entry), func(last *uint64) {
		repeat, *last = batch <= *last, max(batch, *last)
	})
	d.entry(entry[header:], repeat)
}

// Claim implements ledger.Store.
func (s *Store) Claim(ctx context.Context, name string, ttl time.Duration) (bool, error) {
	token := newToken()
	holder, err := s.run(ctx, claimScript, []string{"claim:" + name}, token, max(ttl.Milliseconds(), 1))
	return len(holder) == 1 && holder[0] == token, err
}

// Shared implements ledger.Store.
func (s *Store) Shared() bool { return true }

// Close implements ledger.Store.
func (s *Store) Close() error {
	_ = s.client().Close() // a broken connection may fail to close, and nothing is lost by that
	return nil
}
