package filestore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"syscall"

	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

var (
	errDamaged = errors.New("the file is damaged")
	errLocked  = errors.New("another process has it open; give each Caddy its own `store file PATH`")
)

// maxSalvage is how much of a damaged file is searched for bans.
const maxSalvage = 256 << 20

// explainOpen sorts bbolt's errors. What the system did not cause, the file's contents did.
func explainOpen(err error) error {
	var errno syscall.Errno
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return errLocked
	case errors.Is(err, bolterrors.ErrVersionMismatch):
		return fmt.Errorf("it is in a newer database format, and is left untouched: %w", err)
	case errors.As(err, &errno):
		return err
	}
	return fmt.Errorf("%w: %w", errDamaged, err)
}

// setAside renames a damaged file, and returns the bans that can still be read from it.
func (s *Store) setAside(damage error) (*ledger.Changes, error) {
	file, err := os.Open(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		s.damage = nil
		return new(ledger.Changes), nil
	}
	if err != nil {
		return nil, err
	}
	raw, err := io.ReadAll(io.LimitReader(file, maxSalvage))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	in := &ledger.Changes{Bans: slices.DeleteFunc(salvage(raw), func(ban *ledger.Ban) bool { return ban.Expired(s.now()) })}

	stem := s.path + ".damaged-" + s.now().UTC().Format("20060102-150405")
	aside := stem
	for n := 2; exists(aside); n++ {
		aside = fmt.Sprintf("%s-%d", stem, n)
	}
	if err := os.Rename(s.path, aside); err != nil {
		return in, errors.Join(damage, err)
	}
	s.damage, s.told = nil, false
	s.logger.Error("the store's file is damaged; it was set aside, and a new one begun with the bans that could be read",
		"error", damage, "moved_to", aside, "ban_records_recovered", len(in.Bans))
	return in, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// salvage finds ban records by their frames, without bbolt's index. Freed pages
// hold old versions too; the latest of each wins, so an unban stays in force.
func salvage(raw []byte) []*ledger.Ban {
	latest := map[ledger.BanKey]*ledger.Ban{}
	for start := bytes.Index(raw, []byte(banTag)); start >= 0; start = bytes.Index(raw, []byte(banTag)) {
		if ban, err := decode[ledger.Ban](banTag, raw[start:]); err == nil && ban.Prefix.IsValid() && ban.Supersedes(latest[ban.BanKey]) {
			latest[ban.BanKey] = ban
		}
		raw = raw[start+len(banTag):]
	}
	return slices.Collect(maps.Values(latest))
}
