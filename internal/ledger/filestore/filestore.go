// Package filestore keeps a ledger in one bbolt file. docs/store.md describes the format.
package filestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// lockTimeout is how long to wait for another process to let go of the file, on each try.
const lockTimeout = 500 * time.Millisecond

// Store is a ledger.Store. It touches the disk only from its first Exchange on.
type Store struct {
	path   string
	now    func() time.Time
	logger *slog.Logger

	mu sync.RWMutex // guards db against Close; Exchange is its only writer
	db *bolt.DB

	written   int // records since the last sweep
	lastSweep time.Time
}

// New returns a store for the file at path.
func New(path string, now func() time.Time, logger *slog.Logger) *Store {
	return &Store{path: path, now: now, logger: logger}
}

// Exchange implements ledger.Store.
func (s *Store) Exchange(_ context.Context, out *ledger.Changes) (in *ledger.Changes, err error) {
	if s.db == nil {
		if in, err = s.open(); err != nil {
			return in, fmt.Errorf("opening %s: %w", s.path, err)
		}
	}
	if out.Empty() {
		return in, nil
	}
	err = guarded(func() error { return s.db.Update(func(tx *bolt.Tx) error { return s.write(tx, out) }) })
	if errors.Is(err, errDamaged) {
		// Opening it again finds the damage, and sets the file aside.
		err = errors.Join(err, s.Close())
	}
	if err != nil {
		return in, fmt.Errorf("writing %s: %w", s.path, err)
	}
	return in, nil
}

// open reads the whole file before it opens it for writing, so that a damaged
// or newer file is never written to.
func (s *Store) open() (*ledger.Changes, error) {
	in, err := s.inspect()
	if errors.Is(err, errDamaged) {
		in, err = s.setAside(err)
	}
	if err != nil {
		return in, err
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return in, err
	}
	return in, guarded(func() error {
		db, err := bolt.Open(s.path, 0o600, &bolt.Options{Timeout: lockTimeout})
		if err != nil {
			return explainOpen(err)
		}
		if err := db.Update(prepare); err != nil {
			return errors.Join(err, db.Close())
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.db = db
		return nil
	})
}

func (s *Store) inspect() (*ledger.Changes, error) {
	info, err := os.Stat(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0:
		return &ledger.Changes{Resend: true}, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a file; give `store file` a file's name")
	}
	var in *ledger.Changes
	err = guarded(func() error {
		db, err := bolt.Open(s.path, 0o600, &bolt.Options{ReadOnly: true, PreLoadFreelist: true, Timeout: lockTimeout})
		if err != nil {
			return explainOpen(err)
		}
		defer db.Close()
		return db.View(func(tx *bolt.Tx) (err error) {
			if tx.Size() > info.Size() {
				return fmt.Errorf("%w: it is cut short", errDamaged)
			}
			in, err = read(tx, s.now())
			return err
		})
	})
	return in, err
}

// Notes implements ledger.Store.
func (s *Store) Notes(_ context.Context, prefix string) (notes []ledger.Note, err error) {
	err = s.with(func(db *bolt.DB) error {
		return db.View(func(tx *bolt.Tx) (err error) {
			notes, err = readNotes(tx, prefix, s.now())
			return err
		})
	})
	return notes, err
}

// Claim implements ledger.Store.
func (s *Store) Claim(_ context.Context, name string, ttl time.Duration) (first bool, err error) {
	name = "claim/" + name + "/"
	err = s.with(func(db *bolt.DB) error {
		return db.Update(func(tx *bolt.Tx) error {
			earlier, err := readNotes(tx, name, s.now())
			if first = len(earlier) == 0; err != nil || !first {
				return err
			}
			return writeNote(tx, ledger.Note{Name: name, Expires: s.now().Add(ttl)})
		})
	})
	return first && err == nil, err
}

func (s *Store) with(use func(*bolt.DB) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.db == nil {
		return fmt.Errorf("%s is not open", s.path)
	}
	return guarded(func() error { return use(s.db) })
}

// Shared implements ledger.Store.
func (s *Store) Shared() bool { return false }

// Close implements ledger.Store.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	db := s.db
	if s.db = nil; db == nil {
		return nil
	}
	return guarded(db.Close)
}

// guarded turns into an error what bbolt does on a damaged file: it panics, or
// reads past the end of its memory map.
func guarded(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	return use()
}

var _ ledger.Store = (*Store)(nil)
