package ledger

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

// MaxRefusals is how many recent refusals are kept of each class.
const MaxRefusals = 2048

// Refusal is the record of one refused request. It is not changed once it is in a ledger.
type Refusal struct {
	ID       string        `json:"id"`
	Time     time.Time     `json:"time"`
	Site     string        `json:"site"`
	From     netip.Prefix  `json:"from,omitzero"` // a single address, unless it was anonymized
	Method   string        `json:"method"`
	URL      string        `json:"url"`
	Agent    string        `json:"user_agent,omitempty"`
	Kind     string        `json:"kind"`
	Name     string        `json:"name,omitempty"`
	Proof    string        `json:"proof"`
	Reason   reason.Reason `json:"reason"`
	Rule     string        `json:"rule,omitempty"`
	Line     int           `json:"line,omitempty"`
	Strike   bool          `json:"strike,omitempty"`   // it counted towards a ban
	Observed bool          `json:"observed,omitempty"` // it was served, since the site only observes

	// Doubtful marks the refusals that somebody may ask about: of browsers, helpers
	// and verified crawlers. They are kept apart, so that scrapers cannot push them out.
	Doubtful bool `json:"doubtful,omitempty"`
}

type refusalLog struct {
	mu              sync.Mutex
	doubtful, plain ring
}

type ring struct {
	records []*Refusal
	next    int
}

func (log *refusalLog) add(r *Refusal) {
	log.mu.Lock()
	defer log.mu.Unlock()
	ring := &log.plain
	if r.Doubtful {
		ring = &log.doubtful
	}
	if len(ring.records) < MaxRefusals {
		ring.records = append(ring.records, r)
		return
	}
	ring.records[ring.next] = r
	ring.next = (ring.next + 1) % MaxRefusals
}

func (log *refusalLog) find(match func(*Refusal) bool) (found []*Refusal) {
	log.mu.Lock()
	for _, records := range [][]*Refusal{log.doubtful.records, log.plain.records} {
		for _, r := range records {
			if match(r) {
				found = append(found, r)
			}
		}
	}
	log.mu.Unlock()
	slices.SortStableFunc(found, func(a, b *Refusal) int { return a.Time.Compare(b.Time) })
	return found
}

func (log *refusalLog) drain() []*Refusal {
	log.mu.Lock()
	defer log.mu.Unlock()
	var all []*Refusal
	for _, ring := range []*ring{&log.doubtful, &log.plain} {
		all = append(append(all, ring.records[ring.next:]...), ring.records[:ring.next]...)
		ring.records, ring.next = nil, 0
	}
	return all
}

// Record keeps a refusal.
func (l *Ledger) Record(r *Refusal) {
	l.refusals.add(r)
	if l.out.keeping.Load() {
		l.out.refusals.add(r)
	}
}

// Refusals returns the recent refusals that match, oldest first.
func (l *Ledger) Refusals(match func(*Refusal) bool) []*Refusal {
	// A store may hand back what it was sent, so the same record can be held twice.
	seen := map[string]bool{}
	return slices.DeleteFunc(l.refusals.find(match), func(r *Refusal) bool {
		repeat := seen[r.ID]
		seen[r.ID] = true
		return repeat
	})
}
