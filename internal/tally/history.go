package tally

import (
	"fmt"
	"sync"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// Each process keeps its buckets in notes of its own, under a random name. So no
// server or release ever overwrites another's, and a report adds them all up.
//
//	tally/open/PROCESS    the open hour
//	tally/hour/N/PROCESS  a past hour; N goes round from 0 to 25
//	tally/day/N/PROCESS   the past hours of one day; N goes round from 0 to 8
const (
	openFolder = "tally/open/"
	openBytes  = 96 << 10
)

// history holds a process's buckets.
type history struct {
	process string

	mu          sync.Mutex
	open        *bucket
	unsaved     bool    // the open hour has changed
	serial      uint64  // of the open hour
	closed      *bucket // the last hour, until it is in the rings
	hours, days *ring
}

// ring holds closed buckets of one length. Its slots are used round and round, and
// so are the names of their notes, which keeps a ledger without a store bounded.
type ring struct {
	name  string
	span  int64
	bytes int // that a bucket is cut down to
	slots []slot
}

type slot struct {
	start   int64
	data    []byte // encoded, which takes a fraction of the memory
	unsaved bool
}

func newHistory(process string) history {
	return history{
		process: process,
		hours:   &ring{name: "hour", span: hour, bytes: 20 << 10, slots: make([]slot, 26)},
		days:    &ring{name: "day", span: day, bytes: 128 << 10, slots: make([]slot, 9)},
	}
}

func (r *ring) length() int64 { return r.span * int64(len(r.slots)) }

func (r *ring) index(start int64) int64 { return (start - floor(start, r.length())) / r.span }

func (r *ring) folder(start int64) string { return fmt.Sprintf("tally/%s/%d/", r.name, r.index(start)) }

func (r *ring) expiry(start int64) time.Time { return unix(start + r.length()) }

func (r *ring) add(closed *bucket) {
	start := floor(closed.Start, r.span)
	held, sum := &r.slots[r.index(start)], newBucket(start, closed.Step)
	if earlier, err := decode(held.data, maxRows, ""); err == nil && held.start == start {
		sum = earlier
	}
	sum.add(closed)
	*held = slot{start: start, data: sum.encode(r.bytes), unsaved: true}
}

// save reports whether the ledger took all that had changed.
func (r *ring) save(l *ledger.Ledger, process string, now time.Time) bool {
	for i := range r.slots {
		s := &r.slots[i]
		expires := r.expiry(s.start)
		if !expires.After(now) {
			*s = slot{}
		}
		if s.unsaved && !l.PutNote(ledger.Note{Name: r.folder(s.start) + process, Value: s.data, Expires: expires}) {
			return false
		}
		s.unsaved = false
	}
	return true
}

// advance closes the open hour if now is past it. While another goroutine does that,
// or saves, a request is counted in the old hour rather than made to wait.
func (t *Tally) advance(now int64) {
	if t.replay || now < t.openHour.Load()+hour || t.openHour.CompareAndSwap(0, floor(now, hour)) || !t.history.mu.TryLock() {
		return
	}
	defer t.history.mu.Unlock()
	if now >= t.openHour.Load()+hour {
		t.turn(now)
	}
}

// turn closes the open hour and opens that of now. The caller holds the history's lock.
func (t *Tally) turn(now int64) {
	h, start := &t.history, t.openHour.Swap(floor(now, hour))
	t.collect()
	closed := h.open
	closed.Start, closed.Serial, h.open = start, h.serial, t.emptyBucket(0)
	h.serial++
	if len(closed.Sites) == 0 {
		return
	}
	h.file()
	h.closed = closed
}

// file puts the closed hour in the rings. That may take a tenth of a second, so
// the request that closes an hour leaves it to the next save or sum.
func (h *history) file() {
	if h.closed == nil {
		return
	}
	h.hours.add(h.closed)
	h.days.add(h.closed)
	h.closed = nil
	// The days go out again each hour, to refill a store that was replaced or lost its data.
	for i := range h.days.slots {
		h.days.slots[i].unsaved = h.days.slots[i].data != nil
	}
}

// Save puts what has changed in the ledger, for other servers and later processes to read.
func (t *Tally) Save(l *ledger.Ledger, now time.Time) {
	if t.replay {
		return
	}
	h := &t.history
	h.mu.Lock()
	defer h.mu.Unlock()
	// Only this clock can turn the hour back: a visit's time may just be that of a long download.
	if open := t.openHour.Load(); open != 0 && (now.Unix() >= open+hour || now.Unix() < open-hour) {
		t.turn(now.Unix())
	}
	h.file()
	t.collect()
	t.saveEpisodes(l, now)
	// The stored open hour is the only copy of itself until the closed buckets are in.
	if !h.days.save(l, h.process, now) || !h.hours.save(l, h.process, now) {
		return
	}
	if h.unsaved {
		open := t.copyOpen()
		open.Serial = h.serial
		h.unsaved = !l.PutNote(ledger.Note{Name: openFolder + h.process, Value: open.encode(openBytes), Expires: h.days.expiry(floor(open.Start, day))})
	}
}
