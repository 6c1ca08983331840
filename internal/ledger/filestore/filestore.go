// Package filestore keeps a ledger in one bbolt file. format.go describes the format.
package filestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// Store is a ledger.Store. It touches the disk only from its first Exchange on.
type Store struct {
	path   string
	now    func() time.Time
	logger *slog.Logger

	// turn is a lock on the rest that a caller can give up waiting for.
	turn chan struct{}

	db     *bolt.DB
	file   *os.File    // db's
	seen   fs.FileInfo // the file as it was last left
	damage error       // found in a file that has yet to be set aside
	told   bool        // the contents were returned, although the file would not open for writing

	written   int // records since the last sweep
	lastSweep time.Time
}

// New returns a store for the file at path.
func New(path string, now func() time.Time, logger *slog.Logger) *Store {
	return &Store{path: path, now: now, logger: logger, turn: make(chan struct{}, 1)}
}

// Exchange implements ledger.Store. It is not cut short by ctx: a commit cannot be.
func (s *Store) Exchange(_ context.Context, out *ledger.Changes) (in *ledger.Changes, err error) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if !s.isOpen() {
		if in, err = s.open(); err != nil {
			return in, fmt.Errorf("opening %s: %w", s.path, err)
		}
	}
	if err := s.save(out); err != nil {
		return in, fmt.Errorf("writing %s: %w", s.path, err)
	}
	return in, nil
}

// Notes implements ledger.Store.
func (s *Store) Notes(ctx context.Context, prefix string) (notes []ledger.Note, err error) {
	err = s.inTurn(ctx, (*bolt.DB).View, func(tx *bolt.Tx) (err error) {
		notes, err = readNotes(tx, prefix, s.now())
		return err
	})
	return notes, err
}

// Claim implements ledger.Store. A claim is an empty note, in a folder of its own.
func (s *Store) Claim(ctx context.Context, name string, ttl time.Duration) (first bool, err error) {
	claim, now := "claim/"+name, s.now()
	err = s.inTurn(ctx, (*bolt.DB).Update, func(tx *bolt.Tx) error {
		if first = expiry(tx.Bucket(notesBucket), []byte(claim)) <= now.UnixMilli(); !first {
			return nil
		}
		return writeNote(tx, ledger.Note{Name: claim, Expires: now.Add(ttl)})
	})
	return first && err == nil, err
}

// Shared implements ledger.Store.
func (s *Store) Shared() bool { return false }

// Close implements ledger.Store.
func (s *Store) Close() error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	return s.closeDB()
}

// txMode is bbolt's View or Update.
type txMode func(*bolt.DB, func(*bolt.Tx) error) error

func (s *Store) inTurn(ctx context.Context, mode txMode, use func(*bolt.Tx) error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if !s.isOpen() {
		return fmt.Errorf("%s is not open", s.path)
	}
	return s.transact(mode, use)
}

// transact has the next Exchange set the file aside if it turns out to be damaged.
func (s *Store) transact(mode txMode, use func(*bolt.Tx) error) error {
	err := guarded(func() error { return mode(s.db, use) })
	switch {
	case errors.Is(err, errPanic):
		// bbolt may still hold its locks, and its Close would never return. Its memory map is given up instead.
		s.db, s.damage = nil, err
		return errors.Join(err, s.file.Close())
	case errors.Is(err, errDamaged):
		s.damage = err
		return errors.Join(err, s.closeDB())
	case !s.isOpen():
		return errors.New("it was removed or changed while in use")
	}
	return err
}

func (s *Store) closeDB() error {
	db := s.db
	if s.db = nil; db == nil {
		return nil
	}
	return guarded(db.Close)
}
