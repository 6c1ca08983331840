package filestore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// lockTimeout is how long to wait for another process to let go of the file, on each try.
const lockTimeout = 500 * time.Millisecond

// checkFile lets go of a file that was deleted, replaced or cut short while open.
// Writes to it would seem to succeed, and be gone at the next start.
func (s *Store) checkFile() {
	if s.db == nil {
		return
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
		s.told = len(in.Bans)+len(in.Marks)+len(in.Refusals) > 0
	}
	return in, err
}

func (s *Store) openForWriting(first *ledger.Changes) error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	info, err := os.Stat(s.path)
	fresh := err != nil || info.Size() == 0
	db, file, err := openBolt(s.path, false)
	if err != nil {
		if fresh && file != nil && !errors.Is(err, errLocked) {
			// A start that a full disk cut short would look like damage on the next try.
			err = errors.Join(err, os.Truncate(s.path, 0))
		}
		return err
	}
	s.db, s.file = db, file
	if s.seen, err = file.Stat(); err == nil {
		err = s.update(func(tx *bolt.Tx) error {
			if err := prepare(tx); err != nil {
				return err
			}
			return writeBans(tx.Bucket(bansBucket), first)
		})
	}
	if err == nil && s.db == nil {
		return errors.New("it was removed as it was opened")
	}
	if err != nil {
		return errors.Join(err, s.closeDB())
	}
	return nil
}

// openBolt returns the file even with an error, if it got as far as opening it.
func openBolt(path string, readOnly bool) (db *bolt.DB, file *os.File, err error) {
	options := &bolt.Options{ReadOnly: readOnly, PreLoadFreelist: true, Timeout: lockTimeout}
	options.OpenFile = func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
		file, err = os.OpenFile(name, flag, mode)
		return file, err
	}
	err = guarded(func() (err error) {
		if db, err = bolt.Open(path, 0o600, options); err != nil {
			return explainOpen(err)
		}
		return nil
	})
	return db, file, err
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
	db, file, err := openBolt(s.path, true)
	if err != nil {
		if file != nil {
			// bbolt has closed it already, unless it panicked.
			_ = file.Close()
		}
		return nil, err
	}
	defer db.Close()
	// Another process may have written to it until the lock was ours.
	if info, err = file.Stat(); err != nil {
		return nil, err
	}
	err = guarded(func() error {
		return db.View(func(tx *bolt.Tx) (err error) {
			if tx.Size() > info.Size() {
				return damaged("it is cut short")
			}
			if err := checkHeaders(tx, file); err != nil {
				return err
			}
			in, err = read(tx, s.now())
			return err
		})
	})
	return in, err
}
