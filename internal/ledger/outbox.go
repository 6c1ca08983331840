package ledger

import (
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxPending caps the counts that wait for a store, and the charges. Past a cap, a
	// change holds on this server only.
	maxPending = 16_384
	// maxPendingMarks is for each fact, and lower, since each mark may rewrite a page of the file.
	maxPendingMarks = 2048
)

// outbox holds the changes that the store has not been sent. Notes and refusals wait where they are read.
type outbox struct {
	keeping atomic.Bool // a store is in use
	sharing atomic.Bool // and other servers use it

	bans, dropped pending[BanKey, *Ban]
	marks         [factKinds]pending[Key, Mark]
	counts        pending[Count, Count] // the key's N is zero
	charges       pending[Key, Charge]
}

// pending holds one kind of change, merged by key. Each has its own lock, so that no request waits behind an import.
type pending[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

// put adds a change, unless its key is new and there are limit of them. merge is given the key's earlier change, if any.
func (p *pending[K, V]) put(key K, value V, limit int, merge func(earlier, later V) V) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.values == nil {
		p.values = map[K]V{}
	}
	if earlier, held := p.values[key]; held {
		p.values[key] = merge(earlier, value)
	} else if len(p.values) < limit {
		p.values[key] = value
	}
}

func latest[V any](_, later V) V { return later }

func (p *pending[K, V]) remove(key K) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.values, key)
}

func (p *pending[K, V]) empty() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.values) == 0
}

func (p *pending[K, V]) drain() []V {
	p.mu.Lock()
	values := p.values
	p.values = nil
	p.mu.Unlock()
	return slices.Collect(maps.Values(values))
}

func (o *outbox) count(c Count) {
	o.counts.put(Count{Table: c.Table, Key: c.Key, Slot: c.Slot}, c, maxPending, func(earlier, later Count) Count {
		later.N += earlier.N
		return later
	})
}

func (o *outbox) charge(c Charge) { o.charges.put(c.Key, c, maxPending, Charge.plus) }

// plus merges two charges. Of an older one, only the part that is still owed is
// kept: else an outage would end with other servers billing all of it at once.
func (c Charge) plus(later Charge) Charge {
	if elapsed := time.Duration(later.At - c.At); elapsed > time.Second {
		c.At, c.Cost = later.At, max(0, c.Cost-elapsed)
	}
	c.Cost = min(c.Cost+later.Cost, maxDebt)
	return c
}

func (o *outbox) mark(m Mark) {
	if o.keeping.Load() {
		o.marks[m.Fact].put(m.Key, m, maxPendingMarks, latest)
	}
}

func (o *outbox) ban(added, dropped []*Ban) {
	if !o.keeping.Load() {
		return
	}
	for _, ban := range added {
		// The table's own caps bound these.
		o.bans.put(ban.BanKey, ban, math.MaxInt, latest)
	}
	for _, ban := range dropped {
		o.bans.remove(ban.BanKey)
		o.dropped.put(ban.BanKey, ban, MaxAutomaticBans, latest)
	}
}

func (o *outbox) drain() Changes {
	out := Changes{Bans: o.bans.drain(), Dropped: o.dropped.drain(), Counts: o.counts.drain(), Charges: o.charges.drain()}
	// In order, each batch rewrites few of a file's pages.
	slices.SortFunc(out.Bans, func(a, b *Ban) int { return a.Prefix.Compare(b.Prefix) })
	for fact := range o.marks {
		out.Marks = append(out.Marks, o.marks[fact].drain()...)
	}
	return out
}
