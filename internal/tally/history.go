package tally

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// Each process keeps its buckets in notes of its own, under a random name. So no
// server or release ever overwrites another's, and a report adds them all up.
//
//	tally/open/PROCESS    the open hour, and the process's episodes
//	tally/hour/N/PROCESS  a past hour; N goes round from 0 to 25
//	tally/day/N/PROCESS   the past hours of one day; N goes round from 0 to 8
const (
	openFolder = "tally/open/"
	openBytes  = 96 << 10
)

// ring is the folders for closed buckets of one length. They are used round
// and round, which keeps a ledger without a store bounded.
type ring struct {
	name        string
	span, slots int64
	bytes       int // that a bucket's rows are cut down to
}

var (
	hours = ring{name: "hour", span: hour, slots: 26, bytes: 20 << 10}
	days  = ring{name: "day", span: day, slots: 9, bytes: 128 << 10}
)

func (r ring) folder(start int64) string {
	return fmt.Sprintf("tally/%s/%d/", r.name, (start-floor(start, r.span*r.slots))/r.span)
}

func (r ring) expiry(start int64) time.Time { return unix(floor(start, r.span) + r.span*r.slots) }

// history holds a process's buckets.
type history struct {
	process string

	mu     sync.Mutex
	open   *bucket
	closed map[string]ledger.Note // by folder; encoded, a bucket takes a fraction of the memory

	openUnsaved, closedUnsaved bool
}

// collect empties the shards into the history, whose lock the caller holds.
func (t *Tally) collect() {
	var counted []*bucket
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		counted, s.buckets = append(counted, s.buckets...), nil
		s.mu.Unlock()
	}
	slices.SortStableFunc(counted, func(a, b *bucket) int { return cmp.Compare(a.Start, b.Start) })
	h := &t.history
	for _, b := range counted {
		if b.Start > h.open.Start {
			t.turn(b.Start)
		}
		h.open.take(b)
		h.open.bound(maxRows)
		h.openUnsaved = true
	}
}

// turn adds the open hour to the rings, and opens another.
func (t *Tally) turn(start int64) {
	h := &t.history
	ended := h.open
	h.open = newBucket(start, t.step)
	h.open.Serial = ended.Serial + 1
	if len(ended.Sites) == 0 {
		return
	}
	for _, r := range [...]ring{hours, days} {
		start := floor(ended.Start, r.span)
		folder := r.folder(start)
		sum, err := decode(h.closed[folder].Value, maxRows, "")
		if err != nil || sum.Start != start {
			sum = newBucket(start, t.step)
		}
		sum.add(ended)
		sum.pruneSites()
		sum.pruneRows(maxRows)
		h.closed[folder] = ledger.Note{Name: folder + h.process, Value: sum.encode(r.bytes), Expires: r.expiry(start)}
	}
	h.closedUnsaved = true
}

// Save puts what has changed in the ledger, for other servers and later processes to read.
func (t *Tally) Save(l *ledger.Ledger, now time.Time) {
	h := &t.history
	h.mu.Lock()
	defer h.mu.Unlock()
	t.collect()
	// Only this clock can turn the hour back: a visit's time may just be that of a long download.
	if start := floor(now.Unix(), hour); start > h.open.Start || start < h.open.Start-hour {
		t.turn(start)
	}
	// All of the closed buckets go out each hour, to refill a store that was replaced or lost its data.
	// Until they are in, the stored open hour is the only copy of itself.
	if h.closedUnsaved {
		for folder, note := range h.closed {
			if !note.Expires.After(now) {
				delete(h.closed, folder)
			} else if !l.PutNote(note) {
				return
			}
		}
		h.closedUnsaved = false
	}
	if t.episodes.unsaved.Swap(false) || h.openUnsaved {
		h.open.Episodes = t.episodes.list()
		h.openUnsaved = !l.PutNote(ledger.Note{Name: openFolder + h.process, Value: h.open.encode(openBytes), Expires: days.expiry(h.open.Start)})
	}
}
