// Package redisstore shares a ledger among servers through Redis or Valkey.
//
// Bans, marks and refusals are kept in sorted sets, which a server reads when it
// joins. After that it follows a short log of changes. Whenever it cannot find its
// place in the log, it reads the sets again and has its ledger send what they
// lack. layout.go describes the keys.
package redisstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/lru"
)

const (
	tokenSize = 8
	// maxWriters is how many other servers' batch numbers are remembered.
	maxWriters = 16_384
)

// Store is a ledger.Store. It connects only from its first use on.
type Store struct {
	conn   connection
	layout layout
	now    func() time.Time
	logger *slog.Logger
	down   atomic.Bool // the last Exchange failed

	// The rest belongs to Exchange.
	writer        string
	batch         uint64
	lastOut       *ledger.Changes
	batches       *lru.Table[uint64, uint64] // the last that was read, by writer
	read, written position
	load          *load // nil once the sets have been read
	refills       refills
	warnedOfJunk  bool
}

// position is a place in the log. The zero position is in no log.
type position struct {
	number int64
	token  string
}

// New returns a store for the servers that rawURL names. It reads the
// certificates that the URL names, and makes no connection.
func New(rawURL string, now func() time.Time, logger *slog.Logger) (*Store, error) {
	target, err := parseURL(rawURL)
	if err != nil {
		return nil, fmt.Errorf("the Redis URL cannot be used: %w. Accepted: %s", err, acceptedForms)
	}
	return &Store{
		conn: connection{target: target, logger: logger}, layout: layout(target.prefix), now: now, logger: logger,
		writer: newToken(), batches: lru.New[uint64, uint64](maxWriters),
	}, nil
}

func newToken() string {
	var token [tokenSize]byte
	// It never fails: the program would have ended.
	_, _ = rand.Read(token[:])
	return string(token[:])
}

// Exchange implements ledger.Store.
func (s *Store) Exchange(ctx context.Context, out *ledger.Changes) (*ledger.Changes, error) {
	d := &decoder{in: new(ledger.Changes), now: s.now()}
	err := s.exchange(ctx, out, d)
	if err == nil && s.load != nil {
		err = s.loadMore(ctx, d)
	}
	if err == nil {
		err = s.putNotes(ctx, out.Notes)
	}
	if s.down.Store(err != nil); err == nil {
		s.lastOut = nil
	} else if nodes, ok := s.conn.open().(*redis.ClusterClient); ok {
		nodes.ReloadState(ctx) // a replica may have taken over
	}
	if d.junk > 0 && !s.warnedOfJunk {
		s.warnedOfJunk = true
		s.logger.Warn("Redis holds records that cannot be read, which are passed over; does something else use this prefix?",
			"prefix", string(s.layout))
	}
	d.in.More = d.in.More || s.load != nil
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
	reply, err := s.conn.run(ctx, exchangeScript, s.layout.exchangeKeys(), args...)
	if err != nil {
		return err
	}
	const header = 5
	if len(reply) < header {
		return s.conn.explain(errors.New("its reply is cut short"))
	}
	read, readErr := strconv.ParseInt(reply[1], 10, 64)
	written, writtenErr := strconv.ParseInt(reply[3], 10, 64)
	if err := errors.Join(readErr, writtenErr); err != nil {
		return s.conn.explain(err)
	}
	switch reply[0] {
	case "behind":
		d.in.More = true
	case "lost":
		s.refills.wanted = true
	}
	if s.refills.begin(d.now) {
		if s.read != (position{}) {
			s.logger.Info("Redis has lost data, or this server fell too far behind; comparing all records with it")
		}
		d.in.Resend, s.load = true, new(load)
	} else if s.refills.wanted {
		d.in.Lacking = s.conn.explain(errKeepsLosing)
	}
	s.read, s.written = position{read, reply[2]}, position{written, reply[4]}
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
	token := rand.Text()
	holder, err := s.conn.run(ctx, claimScript, s.layout.keys("claim:"+name), token, max(ttl.Milliseconds(), 1))
	return len(holder) == 1 && holder[0] == token, err
}

// Shared implements ledger.Store.
func (s *Store) Shared() bool { return true }

// Close implements ledger.Store.
func (s *Store) Close() error {
	_ = s.conn.open().Close() // a broken connection may fail to close, and nothing is lost by that
	return nil
}

var _ ledger.Store = (*Store)(nil)
