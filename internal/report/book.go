package report

import (
	"fmt"
	"sync"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// shelf is a kind of closed sheet. Its places are used round and round, and so
// are the names of their notes, which keeps a ledger without a store bounded.
type shelf struct {
	name     string
	span     int64
	places   int64
	rowBytes int
}

const (
	hourPlaces = 26
	dayPlaces  = 9
	// keptDays is how many whole days a report covers before today.
	keptDays = 7

	openFolder   = "tally/open/"
	openRowBytes = 96 << 10
)

var (
	hourShelf = shelf{name: "hour", span: hour, places: hourPlaces, rowBytes: 20 << 10}
	dayShelf  = shelf{name: "day", span: day, places: dayPlaces, rowBytes: 128 << 10}
)

func (s shelf) place(start int64) int64 { return (start/s.span%s.places + s.places) % s.places }

func (s shelf) folder(start int64) string { return fmt.Sprintf("tally/%s/%d/", s.name, s.place(start)) }

func (s shelf) expiry(start int64) time.Time { return time.Unix(start+s.places*s.span, 0) }

// book holds a process's closed sheets, encoded, which takes a fraction of the memory.
type book struct {
	process string

	mu     sync.Mutex
	serial uint64 // of the open hour
	hours  [hourPlaces]closedSheet
	days   [dayPlaces]closedSheet
	saved  uint64 // the tally's changes, when the open hour was last saved
}

type closedSheet struct {
	start   int64
	data    []byte
	unsaved bool
}

// advance closes the open hour if now is past it.
func (t *Tally) advance(now int64) {
	if t.timeline == nil && now >= t.openHour.Load()+hour {
		t.turnUnlessBusy(now)
	}
}

// turnUnlessBusy lets a request count in the old hour, rather than wait for the
// turn or for a save. Before the first hour there is no old one.
func (t *Tally) turnUnlessBusy(now int64) {
	if t.openHour.CompareAndSwap(0, floor(now, hour)) || !t.book.mu.TryLock() {
		return
	}
	defer t.book.mu.Unlock()
	if now >= t.openHour.Load()+hour {
		t.turn(now)
	}
}

// turn closes the open hour and opens that of now. The caller holds the book's lock.
func (t *Tally) turn(now int64) {
	b, closed := &t.book, t.collect(t.openHour.Swap(floor(now, hour)), true)
	closed.serial = b.serial
	b.serial++
	if len(closed.sites) == 0 {
		return
	}
	hourShelf.fold(b.hours[:], closed)
	dayShelf.fold(b.days[:], closed)
	// The days go out again each hour, to mend a store that was replaced or lost its data.
	for i := range b.days {
		b.days[i].unsaved = b.days[i].data != nil
	}
}

func (s shelf) fold(sheets []closedSheet, closed *sheet) {
	start := floor(closed.start, s.span)
	place, sum := &sheets[s.place(start)], newSheet(start)
	if earlier, err := decode(place.data, everything); err == nil && place.start == start {
		sum = earlier
	}
	sum.absorb(closed)
	*place = closedSheet{start: start, data: sum.encode(s.rowBytes), unsaved: true}
}

// Save puts what has changed in the ledger, for other servers and later processes to read.
func (t *Tally) Save(l *ledger.Ledger, now time.Time) {
	if t.timeline != nil {
		return
	}
	b := &t.book
	b.mu.Lock()
	defer b.mu.Unlock()
	// Only this clock can turn the hour back: a visit's time may just be that of a long download.
	if open := t.openHour.Load(); open != 0 && (now.Unix() >= open+hour || now.Unix() < open-hour) {
		t.turn(now.Unix())
	}
	// The stored open hour is the only copy of itself until the closed sheets are in.
	if !b.saveShelf(l, dayShelf, b.days[:], now) || !b.saveShelf(l, hourShelf, b.hours[:], now) {
		return
	}
	changes := t.changes()
	if changes == b.saved {
		return
	}
	open := t.snapshot()
	open.serial = b.serial
	note := ledger.Note{Name: openFolder + b.process, Value: open.encode(openRowBytes), Expires: dayShelf.expiry(floor(open.start, day))}
	if l.PutNote(note) {
		b.saved = changes
	}
}

func (b *book) saveShelf(l *ledger.Ledger, s shelf, sheets []closedSheet, now time.Time) bool {
	for i := range sheets {
		c := &sheets[i]
		expires := s.expiry(c.start)
		if !expires.After(now) {
			*c = closedSheet{}
		}
		if c.unsaved && !l.PutNote(ledger.Note{Name: s.folder(c.start) + b.process, Value: c.data, Expires: expires}) {
			return false
		}
		c.unsaved = false
	}
	return true
}
