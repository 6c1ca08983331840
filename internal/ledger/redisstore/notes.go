package redisstore

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

const (
	maxFolderBytes = 32 << 20
	notePage       = 64
	expirySize     = 15
	noteOverhead   = 200 // as put_notes.lua weighs a note
	// maxNote is well above the largest note that a ledger lets in.
	maxNote = 9 << 20
)

func (s *Store) putNotes(ctx context.Context, notes []ledger.Note) error {
	folders := map[string][]any{}
	for _, note := range notes {
		key, expires := "notes:"+note.Folder(), min(max(note.Expires.UnixMilli(), 0), maxSeconds*1000)
		folders[key] = append(folders[key], fmt.Appendf(nil, "%s\x00%0*d%s", note.Name, expirySize, expires, note.Value))
	}
	for key, records := range folders {
		args := append([]any{s.now().Unix(), maxFolderBytes}, records...)
		if _, err := s.run(ctx, putNotesScript, []string{key, key + "/expiry", key + "/size"}, args...); err != nil {
			return err
		}
	}
	return nil
}

// Notes implements ledger.Store. It reads one range of one folder's sorted set.
func (s *Store) Notes(ctx context.Context, prefix string) (notes []ledger.Note, _ error) {
	if s.down.Load() {
		// A flood of new hosts must not become a flood of dials.
		return nil, s.explain("it is unavailable")
	}
	keys, now := []string{"notes:" + ledger.Note{Name: prefix}.Folder()}, s.now()
	for from, size := prefix, 0; size <= maxFolderBytes; {
		page, err := s.run(ctx, pageScript, keys, maxNote, "["+from, "("+prefix+"\xff\xff", "BYLEX", "LIMIT", 0, notePage)
		if err != nil {
			return nil, err
		}
		var name string
		for _, record := range page {
			size += len(record) + noteOverhead
			name, _, _ = strings.Cut(record, "\x00")
			if note, ok := decodeNote(record); ok && note.Expires.After(now) && strings.HasPrefix(note.Name, prefix) {
				notes = append(notes, note)
			}
		}
		// The script cuts a page short only after an even number of members.
		if len(page) == 0 || len(page)%2 == 1 || name+"\x01" <= from {
			break
		}
		from = name + "\x01"
	}
	return notes, nil
}

func decodeNote(record string) (ledger.Note, bool) {
	name, rest, _ := strings.Cut(record, "\x00")
	if len(rest) < expirySize {
		return ledger.Note{}, false
	}
	expires, err := strconv.ParseInt(rest[:expirySize], 10, 64)
	return ledger.Note{Name: strings.Clone(name), Value: []byte(rest[expirySize:]), Expires: time.UnixMilli(expires)}, err == nil
}
