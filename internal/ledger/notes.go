package ledger

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxNoteBytes caps, for each folder, the notes that wait in memory for a store.
const maxNoteBytes = 8 << 20

// noteBox holds notes until a store has them. With no store, that is for good.
type noteBox struct {
	mu    sync.Mutex
	notes map[string]Note
	bytes map[string]int // by folder
}

func folderOf(name string) string {
	folder, _, _ := strings.Cut(name, "/")
	return folder
}

// PutNote keeps a note, replacing one of the same name. It reports false if too many are waiting.
func (l *Ledger) PutNote(note Note) bool {
	b := &l.out.notes
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.notes == nil {
		b.notes, b.bytes = map[string]Note{}, map[string]int{}
	}
	size := b.bytes[folderOf(note.Name)] + len(note.Value) - len(b.notes[note.Name].Value)
	if size > maxNoteBytes {
		return false
	}
	b.notes[note.Name], b.bytes[folderOf(note.Name)] = note, size
	return true
}

func (b *noteBox) all() []Note {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.notes))
}

// saved releases the notes that a store has taken, unless they were rewritten since.
func (b *noteBox) saved(notes []Note) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, note := range notes {
		if held, ok := b.notes[note.Name]; ok && held.Expires.Equal(note.Expires) && bytes.Equal(held.Value, note.Value) {
			delete(b.notes, note.Name)
			b.bytes[folderOf(note.Name)] -= len(note.Value)
		}
	}
}

// Notes returns the notes whose names begin with prefix. It asks the store, so
// it is not for a request's goroutine. With an error come the notes in memory.
func (l *Ledger) Notes(ctx context.Context, prefix string, now time.Time) (notes []Note, err error) {
	waiting := map[string]bool{}
	l.out.notes.mu.Lock()
	for name, note := range l.out.notes.notes {
		if strings.HasPrefix(name, prefix) && note.Expires.After(now) {
			notes, waiting[name] = append(notes, note), true
		}
	}
	l.out.notes.mu.Unlock()
	if s := l.syncer.Load(); s != nil {
		var stored []Note
		stored, err = s.store.Notes(ctx, prefix)
		notes = append(notes, slices.DeleteFunc(stored, func(note Note) bool { return waiting[note.Name] })...)
	}
	return notes, err
}

// Claim reports whether this server is the first to claim name within ttl. With no store, it is.
func (l *Ledger) Claim(ctx context.Context, name string, ttl time.Duration) (bool, error) {
	if s := l.syncer.Load(); s != nil {
		return s.store.Claim(ctx, name, ttl)
	}
	return true, nil
}
