package episode

import (
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/axiomhq/hyperloglog"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
)

const (
	// maxOpen bounds what invented hosts can cause. Past it the defence works, unannounced.
	maxOpen     = 1024
	reportEvery = 5 * time.Second
)

// ID stands for a site's overload, or for the swarm in one of its lanes.
type ID uint64

// Board keeps the counts of the episodes in progress. The zero value is ready, and safe for concurrent use.
type Board struct {
	mu   sync.Mutex
	open map[ID]*tracked
}

type tracked struct {
	Episode
	before    int // the addresses that it was opened with
	addresses *hyperloglog.Sketch
	lasts     func(time.Time) bool
	reported  time.Time
}

// Open starts an episode, unless it is open. It ends at the first Tick for which lasts is false. tell may be nil.
func (b *Board) Open(id ID, e Episode, lasts func(now time.Time) bool, tell Listener) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open[id] != nil || len(b.open) >= maxOpen {
		return
	}
	if b.open == nil {
		b.open = map[ID]*tracked{}
	}
	e.Site, e.Lane = strings.Clone(e.Site), strings.Clone(e.Lane)
	b.open[id] = &tracked{Episode: e, before: e.Addresses, addresses: hyperloglog.New14(), lasts: lasts, reported: e.Start}
	if tell != nil {
		tell(Began, e)
	}
}

// Count adds a request that was stopped, and reports whether the episode is open.
func (b *Board) Count(id ID, from netip.Addr, asked bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	t := b.open[id]
	if t == nil {
		return false
	}
	client := clientip.Prefix(from).Addr().As16()
	t.addresses.Insert(client[:])
	if t.Stopped++; asked {
		t.Asked++
	}
	return true
}

// Pass adds a browser that was asked, and got through.
func (b *Board) Pass(id ID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t := b.open[id]; t != nil {
		t.Passed++
	}
}

// Tick reports the episodes that go on, and ends those that are over.
func (b *Board) Tick(now time.Time, tell Listener) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, t := range b.open {
		stage := Continues
		if !t.lasts(now) {
			stage, t.End = Ended, now
			delete(b.open, id)
		} else if now.Sub(t.reported) < reportEvery {
			continue
		}
		if t.reported, t.Addresses = now, t.before+int(t.addresses.Estimate()); tell != nil {
			tell(stage, t.Episode)
		}
	}
}
