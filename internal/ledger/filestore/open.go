package filestore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// lockTimeout is how long to wait for another process to let go of the file, on each try.
const lockTimeout = 500 * time.Millisecond

// isOpen lets go of a file that was deleted, replaced or cut short while open.
// Writes to it would seem to succeed, and be gone at the next start.
func (s *Store) isOpen() bool {
	if s.db == nil {
		return false
	}
	info, err := os.Stat(s.path)
	switch {
	case err == nil && os.SameFile(info, s.seen) && info.Size() >= s.seen.Size():
		s.seen = info
	case err == nil || errors.Is(err, fs.ErrNotExist):
		// Nothing more is wanted of the old file, so a failure to close it does not matter.
		_ = s.closeDB()
		s.logger.Warn("the store's file was removed or changed while in use, and is opened afresh", "path", s.path)
	}
	return s.db != nil
}

// open reads the whole file before it opens it for writing, so that a damaged
// or newer file is never written to.
func (s *Store) open() (in *ledger.Changes, err error) {
	if err = s.damage; err == nil {
		in, err = s.inspect()
	}
	if err == nil {
		err = s.openForWriting(&ledger.Changes{Dropped: in.Dropped})
	} else if errors.Is(err, errDamaged) {
		// The salvaged bans are saved, since the ledger takes what it is told to be stored.
		if in, err = s.setAside(err); err == nil {
			err = s.openForWriting(in)
		}
	}
	switch {
	case err == nil:
		in.Resend, s.told = true, false
	case s.told:
		in = nil
	case in != nil:
		s.told = !in.Empty()
	}
	return in, err
}

func (s *Store) openForWriting(first *ledger.Changes) error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	if err := s.openDB(false); err != nil {
		return err
	}
	err := s.transact((*bolt.DB).Update, func(tx *bolt.Tx) error {
		if err := prepare(tx); err != nil {
			return err
		}
		return writeBans(tx, first)
	})
	if err != nil {
		return errors.Join(err, s.closeDB())
	}
	return nil
}

func (s *Store) inspect() (in *ledger.Changes, _ error) {
	info, err := os.Stat(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0:
		return new(ledger.Changes), nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a file; give `store file` a file's name")
	}
	if err := s.openDB(true); err != nil {
		return nil, err
	}
	err = guarded(func() error {
		return s.db.View(func(tx *bolt.Tx) (err error) {
			if err = checkPages(tx, s.file, s.seen.Size()); err == nil {
				in, err = read(tx, s.now())
			}
			return err
		})
	})
	return in, errors.Join(err, s.closeDB())
}

// openDB sorts bbolt's errors. What the system did not cause, the file's contents did.
func (s *Store) openDB(readOnly bool) error {
	before, err := os.Stat(s.path)
	fresh := errors.Is(err, fs.ErrNotExist) || err == nil && before.Size() == 0
	options := &bolt.Options{ReadOnly: readOnly, PreLoadFreelist: true, Timeout: lockTimeout}
	options.OpenFile = func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
		s.file, err = os.OpenFile(name, flag, mode)
		return s.file, err
	}
	err = guarded(func() (err error) {
		s.db, err = bolt.Open(s.path, 0o600, options)
		return err
	})
	switch _, bySystem := errors.AsType[syscall.Errno](err); {
	case err == nil:
		// Another process may have written to it until the lock was ours.
		if s.seen, err = s.file.Stat(); err != nil {
			return errors.Join(err, s.closeDB())
		}
		return nil
	case errors.Is(err, errPanic):
		return errors.Join(err, s.file.Close())
	case errors.Is(err, bolterrors.ErrTimeout):
		return errors.New("another process has it open; give each Caddy its own `store file PATH`")
	case errors.Is(err, bolterrors.ErrVersionMismatch):
		return fmt.Errorf("it is in a newer database format, and is left untouched: %w", err)
	case fresh && s.file != nil:
		// A start that a full disk cut short would look like damage on the next try.
		return errors.Join(err, os.Truncate(s.path, 0))
	case bySystem:
		return err
	}
	return damaged(err.Error())
}
