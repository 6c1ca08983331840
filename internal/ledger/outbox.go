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
	outboxShards = 16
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
	shards        [outboxShards]outboxShard
}

// outboxShard holds a share of what ordinary requests change, so that they do not all take one lock.
type outboxShard struct {
	marks   [factKinds]pending[Key, Mark]
	counts  pending[Count, Count] // the key's N is zero
	charges pending[Key, Charge]
}

func (o *outbox) shard(key Key) *outboxShard {
	return &o.shards[key.Scope.With(key.Who)%outboxShards]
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

func (p *pending[K, V]) drain(to *[]V) {
	p.mu.Lock()
	values := p.values
	p.values = nil
	p.mu.Unlock()
	*to = slices.AppendSeq(*to, maps.Values(values))
}

func (o *outbox) count(c Count) {
	key := Count{Table: c.Table, Key: c.Key, Slot: c.Slot}
	o.shard(c.Key).counts.put(key, c, maxPending/outboxShards, func(earlier, later Count) Count {
		later.N += earlier.N
		return later
	})
}

func (o *outbox) charge(c Charge) {
	o.shard(c.Key).charges.put(c.Key, c, maxPending/outboxShards, Charge.plus)
}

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
		o.shard(m.Key).marks[m.Fact].put(m.Key, m, maxPendingMarks/outboxShards, latest)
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

func (o *outbox) drain() (out Changes) {
	o.bans.drain(&out.Bans)
	o.dropped.drain(&out.Dropped)
	for i := range o.shards {
		shard := &o.shards[i]
		shard.counts.drain(&out.Counts)
		shard.charges.drain(&out.Charges)
		for fact := range shard.marks {
			shard.marks[fact].drain(&out.Marks)
		}
	}
	return out
}
