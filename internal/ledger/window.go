package ledger

import "time"

const slots = 10

// window counts events in tenths of a span. It covers between nine tenths and
// all of the span, so it never holds an event against a client for too long.
type window struct {
	// stamp is the number of the latest slot, which wraps around, above sharedBit.
	// A field for the bit would add a sixth to the largest tables' values.
	stamp  uint32
	counts [slots]uint16
}

// sharedBit says that other servers know of every event in the window.
const sharedBit = 1

func slotWidth(span time.Duration) int64 { return int64(max(span/slots, 1)) }

func slotOf(now time.Time, span time.Duration) int64 { return now.UnixNano() / slotWidth(span) }

// advance moves the window on to slot, and returns how far slot lies behind the
// newest, which it does for a log's late lines and for other servers' counts.
func (w *window) advance(slot int64) (age int) {
	stamp := uint32(slot) << 1
	ahead := int(int32(stamp-w.stamp&^sharedBit) >> 1)
	switch {
	case ahead >= slots || w.empty():
		w.counts = [slots]uint16{}
	case ahead <= 0:
		return -ahead
	default:
		copy(w.counts[ahead:], w.counts[:])
		clear(w.counts[:ahead])
	}
	if !w.empty() {
		stamp |= w.stamp & sharedBit
	}
	w.stamp = stamp
	return 0
}

func (w *window) add(slot int64, n int) {
	if age := w.advance(slot); age < slots {
		w.counts[age] = uint16(min(max(int(w.counts[age])+n, 0), MaxCount))
	}
}

func (w *window) empty() bool { return w.counts == [slots]uint16{} }

func (w *window) shared() bool { return w.stamp&sharedBit != 0 }

func (w *window) total() (n int) {
	for _, count := range w.counts {
		n += int(count)
	}
	return n
}

// usage reads the window at now, against a limit of most.
func (w *window) usage(most int, span time.Duration, now time.Time) (u Usage) {
	if w.empty() {
		return u
	}
	slot := slotOf(now, span)
	behind := w.advance(slot)
	if behind >= slots {
		return u
	}
	u.Count = w.total()
	if u.Reached = u.Count >= most; !u.Reached {
		return u
	}
	// The wait ends when the oldest slots have dropped out.
	age := slots
	for left := u.Count; age > 0 && left >= most; age-- {
		left -= int(w.counts[age-1])
	}
	u.Wait = time.Duration((slot+int64(behind+slots-age))*slotWidth(span) - now.UnixNano())
	return u
}
