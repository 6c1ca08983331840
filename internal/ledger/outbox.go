package ledger

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

const (
	outboxShards = 16
	// maxPending caps each kind of change in one shard. Past it a change holds on
	// this server only. Bans need no cap here, as each key waits once.
	maxPending = 1024
	// Each mark may rewrite a page of the file, and a batch holds all its pages in memory.
	maxPendingMarks = 128
)

// outbox holds the changes that the store has not been sent, merged by key.
type outbox struct {
	keeping atomic.Bool // a store is in use
	sharing atomic.Bool // and other servers use it

	shards   [outboxShards]outboxShard
	bans     outboxShard // apart, so that no request waits behind an import
	refusals refusalLog
	notes    pendingNotes
}

type outboxShard struct {
	sync.Mutex
	queue
}

func (o *outbox) shard(key Key) *outboxShard {
	return &o.shards[uint64(key.Scope.With(key.Who))%outboxShards]
}

// putCapped leaves out a new key once the map has limit of them.
func putCapped[K comparable, V any](m *map[K]V, key K, value V, limit int) {
	if _, held := (*m)[key]; held || len(*m) < limit {
		put(m, key, value)
	}
}

func (o *outbox) count(c Count) {
	s, key := o.shard(c.Key), Count{Table: c.Table, Key: c.Key, Slot: c.Slot}
	s.Lock()
	defer s.Unlock()
	c.N += s.counts[key].N
	putCapped(&s.counts, key, c, maxPending)
}

func (o *outbox) charge(c Charge) {
	s := o.shard(c.Key)
	s.Lock()
	defer s.Unlock()
	if earlier, ok := s.charges[c.Key]; ok {
		c = earlier.plus(c)
	}
	putCapped(&s.charges, c.Key, c, maxPending)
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
	if !o.keeping.Load() {
		return
	}
	s := o.shard(m.Key)
	s.Lock()
	defer s.Unlock()
	putCapped(&s.marks[m.Fact], m.Key, m, maxPendingMarks)
}

func (o *outbox) ban(added, dropped []*Ban) {
	if !o.keeping.Load() {
		return
	}
	s := &o.bans
	s.Lock()
	defer s.Unlock()
	for _, ban := range added {
		put(&s.bans, ban.BanKey, ban)
	}
	for _, ban := range dropped {
		delete(s.bans, ban.BanKey)
		putCapped(&s.dropped, ban.BanKey, ban, MaxAutomaticBans)
	}
}

func (o *outbox) hasBans() bool {
	o.bans.Lock()
	defer o.bans.Unlock()
	return len(o.bans.bans) > 0
}

func (s *outboxShard) drain() (q queue) {
	s.Lock()
	defer s.Unlock()
	q, s.queue = s.queue, q
	return q
}

func (o *outbox) drain() queue {
	all := o.bans.drain()
	all.notes, all.counts, all.charges = o.notes.all(), map[Count]Count{}, map[Key]Charge{}
	for _, r := range o.refusals.drain() {
		put(&all.refusals, r.identity(), r)
	}
	for i := range o.shards {
		q := o.shards[i].drain()
		maps.Copy(all.counts, q.counts)
		maps.Copy(all.charges, q.charges)
		for fact, marks := range q.marks {
			for key, mark := range marks {
				put(&all.marks[fact], key, mark)
			}
		}
	}
	return all
}
