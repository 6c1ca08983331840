package filestore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"runtime/debug"
	"slices"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

var (
	errDamaged = errors.New("the file is damaged")
	errPanic   = damaged("bbolt cannot use it")
)

// maxSalvage is how much of a damaged file is searched for bans.
const maxSalvage = 256 << 20

func damaged(how string) error { return fmt.Errorf("%w: %s", errDamaged, how) }

// guarded turns into an error what bbolt does on a damaged file: it panics, or
// reads past the end of its memory map.
func guarded(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errPanic, cause)
		}
	}()
	return use()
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
func salvage(raw []byte) (bans []*ledger.Ban) {
	latest := map[string]*ledger.Ban{}
	for start := bytes.Index(raw, []byte(banTag)); start >= 0; start = bytes.Index(raw, []byte(banTag)) {
		if ban, err := decode[ledger.Ban](banTag, raw[start:]); err == nil && ban.Prefix.IsValid() && ban.Supersedes(latest[ban.String()]) {
			latest[ban.String()] = ban
		}
		raw = raw[start+len(banTag):]
	}
	// bbolt splits pages only at commit, so a large batch is slow unless it comes in order.
	for _, key := range slices.Sorted(maps.Keys(latest)) {
		bans = append(bans, latest[key])
	}
	return bans
}
