package ledger

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxNoteBytes caps, for each folder, the notes that wait in memory for a store.
const maxNoteBytes = 8 << 20

// Folder returns the name up to its first slash.
func (n Note) Folder() string {
	folder, _, _ := strings.Cut(n.Name, "/")
	return folder
}

// size includes the bookkeeping, so that empty notes are not free.
func (n Note) size() int {
	const overhead = 128
	return overhead + len(n.Name) + len(n.Value)
}

// pendingNotes holds notes until a store has them. With no store, that is for good.
type pendingNotes struct {
	mu    sync.Mutex
	notes map[string]Note
	bytes map[string]int // by folder
}

// PutNote keeps a note, replacing one of the same name. It reports false if too many
// are waiting, or if the name has no folder, holds a NUL or is longer than 512 bytes.
func (l *Ledger) PutNote(note Note) bool {
	// A store that refused the name would refuse the rest of its batch too, on every try.
	if strings.Index(note.Name, "/") < 1 || len(note.Name) > maxText || strings.Contains(note.Name, "\x00") {
		return false
	}
	p, folder := &l.notes, note.Folder()
	p.mu.Lock()
	defer p.mu.Unlock()
	size := p.bytes[folder] + note.size()
	if old, ok := p.notes[note.Name]; ok {
		size -= old.size()
	}
	if size > maxNoteBytes {
		return false
	}
	p.notes[note.Name], p.bytes[folder] = note, size
	return true
}

func (p *pendingNotes) find(prefix string) (found []Note) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, note := range p.notes {
		if strings.HasPrefix(name, prefix) {
			found = append(found, note)
		}
	}
	return found
}

// release lets go of notes, unless they were rewritten since.
func (p *pendingNotes) release(notes []Note) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, note := range notes {
		if held, ok := p.notes[note.Name]; ok && held.Expires.Equal(note.Expires) && bytes.Equal(held.Value, note.Value) {
			delete(p.notes, note.Name)
			p.bytes[note.Folder()] -= note.size()
		}
	}
}

// Notes returns the notes whose names begin with prefix, in order of name. The
// prefix holds at least a folder and its slash. It asks the store, so
// it is not for a request's goroutine. With an error come the notes in memory.
func (l *Ledger) Notes(ctx context.Context, prefix string, now time.Time) (notes []Note, err error) {
	notes = l.notes.find(prefix)
	if s := l.syncer.Load(); s != nil {
		var stored []Note
		stored, err = s.store.Notes(ctx, prefix)
		notes = append(notes, stored...)
	}
	// Of two notes of one name, the one in memory is the newer, and stays.
	slices.SortStableFunc(notes, func(a, b Note) int { return strings.Compare(a.Name, b.Name) })
	notes = slices.CompactFunc(notes, func(a, b Note) bool { return a.Name == b.Name })
	return slices.DeleteFunc(notes, func(note Note) bool { return !note.Expires.After(now) }), err
}

// Claim reports whether this server is the first to claim name within ttl. With no store, it is.
func (l *Ledger) Claim(ctx context.Context, name string, ttl time.Duration) (bool, error) {
	if s := l.syncer.Load(); s != nil {
		return s.store.Claim(ctx, name, ttl)
	}
	return true, nil
}
