// Package ledger is what the gate remembers: limits, pace, marks and bans, and recent refusals for the owner to look up.
//
// Every answer comes from memory, and every table has a cap. A Store, if one is
// in use, is told of changes in the background, so no caller waits for it.
package ledger

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/lru"
)

// DefaultMaxClients is what the tables' sizes are shares of, unless the owner says otherwise.
const DefaultMaxClients = 250_000

// Ledger is safe for concurrent use. Time is always an argument, so that logs
// can be replayed on their own clock.
type Ledger struct {
	tables    atomic.Pointer[tables]
	lastUntil [factKinds]atomic.Int64 // the latest of each fact's marks
	bans      banTable
	refusals  refusalLog
	notes     pendingNotes
	out       outbox
	logger    *slog.Logger

	mu     sync.Mutex // serialises Use and Resize
	syncer atomic.Pointer[syncer]
}

// tables holds one table for each kind of state, so that a flood of one kind
// cannot push out another.
type tables struct {
	maxClients int
	clients    *lru.Table[Key, Client]
	counts     [tableCount]*lru.Table[Key, window]
	items      [tableCount]*lru.Table[Key, int64]
	marks      [factKinds]*lru.Table[Key, int64]
	pace       *lru.Table[Key, int64]
}

// New returns an empty ledger that keeps nothing beyond memory.
func New(maxClients int, logger *slog.Logger) *Ledger {
	l := &Ledger{logger: logger}
	l.tables.Store(newTables(maxClients))
	l.notes.notes, l.notes.bytes = map[string]Note{}, map[string]int{}
	l.bans.index.Store(new(banIndex))
	return l
}

func newTables(maxClients int) *tables {
	share := func(divisor int) int { return max(maxClients/divisor, min(maxClients, 1024)) }
	t := &tables{maxClients: maxClients, clients: lru.New[Key, Client](share(4)), pace: lru.New[Key, int64](share(8))}
	for table, size := range tableSizes {
		if size.counts > 0 {
			t.counts[table-firstTable] = lru.New[Key, window](share(size.counts))
		}
		if size.items > 0 {
			t.items[table-firstTable] = lru.New[Key, int64](share(size.items))
		}
	}
	for fact, kind := range facts {
		t.marks[fact] = lru.New[Key, int64](share(kind.divisor))
	}
	return t
}

// Resize changes how many addresses are tracked, and keeps what fits.
func (l *Ledger) Resize(maxClients int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.tables.Load()
	if old.maxClients == maxClients {
		return
	}
	fresh := newTables(maxClients)
	for i := range tableCount {
		refill(fresh.counts[i], old.counts[i])
		refill(fresh.items[i], old.items[i])
	}
	for i := range old.marks {
		refill(fresh.marks[i], old.marks[i])
	}
	refill(fresh.pace, old.pace)
	refill(fresh.clients, old.clients)
	l.tables.Store(fresh)
}

func refill[V any](to, from *lru.Table[Key, V]) {
	if from == nil {
		return
	}
	for key, value := range from.All() {
		to.Put(key, value)
	}
}
