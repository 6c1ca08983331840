package ledger

import (
	"math"
	"time"
)

// Counter is a kind of event that is counted over a sliding window.
// The numbers are part of the shared format: add to the end.
type Counter uint8

// The counters.
const (
	Pages    Counter = iota // pages served to an address or a pass
	Unread                  // requests of a crawler that has not read robots.txt
	Strikes                 // offences since the last ban
	Swarming                // a site's requests for closed paths
	Passes                  // passes issued to an address
	Repeats                 // one client's refusals for one reason
	counterKinds
)

// counters gives each table's size, as a fraction of max_clients.
var counters = [counterKinds]struct{ divisor int }{
	Pages: {1}, Unread: {4}, Strikes: {4}, Swarming: {16}, Passes: {16}, Repeats: {16},
}

// MaxCount is the highest limit that a counter can be held against.
const MaxCount = math.MaxUint16

// Never, as Add's shareFrom, keeps a count on this server.
const Never = math.MaxInt

const slots = 10

// window counts events in tenths of a span. It covers between nine tenths and
// all of the span, so it never holds an event against a client for too long.
type window struct {
	newest uint32 // number of the latest slot; wraps around
	counts [slots]uint16
}

func slotOf(now time.Time, span time.Duration) int64 {
	return now.UnixNano() / int64(max(span/slots, 1))
}

// advance moves the window on to slot, and returns how far slot lies behind the
// newest, which it does for a log's late lines and for other servers' counts.
func (w *window) advance(slot int64) (age int) {
	ahead := int(int32(uint32(slot) - w.newest))
	switch {
	case ahead >= slots || w.counts == [slots]uint16{}:
		w.counts = [slots]uint16{}
	case ahead <= 0:
		return -ahead
	default:
		copy(w.counts[ahead:], w.counts[:])
		clear(w.counts[:ahead])
	}
	w.newest = uint32(slot)
	return 0
}

func (w *window) add(slot int64, n int) {
	if age := w.advance(slot); age < slots {
		w.counts[age] = uint16(min(int(w.counts[age])+n, MaxCount))
	}
}

func (w *window) total() (n int) {
	for _, count := range w.counts {
		n += int(count)
	}
	return n
}

// spanned keeps two limits on one site, or one limit before and after a reload, apart.
func spanned(key Key, span time.Duration) Key { return Key{key.Scope.With(uint64(span)), key.Who} }

func (l *Ledger) window(c Counter, key Key, span time.Duration, now time.Time) window {
	w, ok := l.tables.Load().counts[c].Get(spanned(key, span))
	if !ok || w.advance(slotOf(now, span)) >= slots {
		return window{}
	}
	return w
}

// Count returns the events in the last span.
func (l *Ledger) Count(c Counter, key Key, span time.Duration, now time.Time) int {
	w := l.window(c, key, span, now)
	return w.total()
}

// Add counts one event and returns the new count. Other servers hear of a key
// only once its count reaches shareFrom, so that ordinary readers cost them nothing.
func (l *Ledger) Add(c Counter, key Key, span time.Duration, now time.Time, shareFrom int) int {
	key, slot := spanned(key, span), slotOf(now, span)
	var after window
	l.tables.Load().counts[c].Update(key, func(w *window) {
		w.add(slot, 1)
		after = *w
	})
	total := after.total()
	switch {
	case total < shareFrom || !l.out.sharing.Load():
	case total > shareFrom || total == 1:
		l.out.count(Count{Counter: c, Key: key, Slot: slot, N: 1})
	default:
		newest := slot + int64(after.advance(slot))
		for age, n := range after.counts {
			if n > 0 {
				l.out.count(Count{Counter: c, Key: key, Slot: newest - int64(age), N: int(n)})
			}
		}
	}
	return total
}

// Wait returns how long it takes for the count to fall below limit.
func (l *Ledger) Wait(c Counter, key Key, span time.Duration, now time.Time, limit int) time.Duration {
	w := l.window(c, key, span, now)
	slot := slotOf(now, span)
	newest, total := slot+int64(w.advance(slot)), w.total()
	var wait time.Duration
	for age := slots - 1; age >= 0 && total >= limit; age-- {
		total -= int(w.counts[age])
		wait = time.Unix(0, (newest+int64(slots-age))*int64(span/slots)).Sub(now)
	}
	return wait
}
