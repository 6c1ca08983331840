package ledger

import "time"

// Fact is a kind of thing that is true of a key until some time.
// The numbers are part of the stored format: add to the end.
type Fact uint8

// The facts.
const (
	ReadRobots      Fact = iota // an address or a name fetched /robots.txt
	Verified                    // an address proved a crawler's name
	Held                        // an address reached a limit that has a Hold
	VoidPass                    // a pass no longer counts
	Pressed                     // a browser pressed the button, or was let in without its cookie
	Reader                      // a reader makes many calls, and must stay known to other servers and after a restart
	MetadataArrives             // browsers' fetch metadata gets through a site's proxy
	Lane                        // a site's lane is being sampled, holds a swarm, or has grown
	factKinds
)

// FactKinds is how many facts there are.
const FactKinds = int(factKinds)

// facts gives each table's size, as a fraction of max_clients.
var facts = [factKinds]struct{ divisor int }{
	ReadRobots: {4}, Verified: {8}, Held: {16}, VoidPass: {8}, Pressed: {64}, Reader: {16}, MetadataArrives: {16}, Lane: {16},
}

// Marked reports whether fact holds for key.
func (l *Ledger) Marked(fact Fact, key Key, now time.Time) bool {
	until, ok := l.tables.Load().marks[fact].Get(key)
	return ok && now.Unix() < until
}

// AnyMarked reports whether fact may hold for some key. It takes no lock.
func (l *Ledger) AnyMarked(fact Fact, now time.Time) bool {
	return now.Unix() < l.lastUntil[fact].Load()
}

// Until returns when fact ends for key. That is in the past if it does not hold.
func (l *Ledger) Until(fact Fact, key Key) time.Time {
	until, _ := l.tables.Load().marks[fact].Get(key)
	return time.Unix(until, 0)
}

// Mark makes fact hold for key until at least the given time. Each extension is
// written to the store, so a caller that marks often should round the time.
func (l *Ledger) Mark(fact Fact, key Key, until time.Time) {
	if mark := (Mark{Fact: fact, Key: key, Until: until.Unix()}); l.mark(mark) {
		l.out.mark(mark)
	}
}

// Unmark ends fact for key.
func (l *Ledger) Unmark(fact Fact, key Key) {
	if _, ok := l.tables.Load().marks[fact].Get(key); ok {
		mark := Mark{Fact: fact, Key: key}
		l.mark(mark)
		l.out.mark(mark)
	}
}

func (l *Ledger) mark(m Mark) (changed bool) {
	table := l.tables.Load().marks[m.Fact]
	if m.Until == 0 {
		table.Delete(m.Key)
		return true
	}
	for last := &l.lastUntil[m.Fact]; ; {
		if known := last.Load(); m.Until <= known || last.CompareAndSwap(known, m.Until) {
			break
		}
	}
	table.Update(m.Key, func(until *int64) {
		changed = m.Until > *until
		*until = max(*until, m.Until)
	})
	return changed
}
