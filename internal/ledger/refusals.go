package ledger

import (
	"net/netip"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// MaxRefusals is how many recent refusals are kept of each class.
const MaxRefusals = 2048

// Refusal is the record of one refused or flagged request. It is not changed once it is in a ledger.
type Refusal struct {
	ID       string       `json:"id"`
	Time     time.Time    `json:"time"`
	Site     string       `json:"site"`
	From     netip.Prefix `json:"from,omitzero"` // a single address, unless it was anonymized
	Method   string       `json:"method"`
	URL      string       `json:"url"`
	Agent    string       `json:"user_agent,omitempty"`
	Kind     string       `json:"kind"`
	Name     string       `json:"name,omitempty"`
	Proof    string       `json:"proof"`
	Reason   reason.Name  `json:"reason"`
	Status   int          `json:"status,omitempty"` // if it is not the reason's own
	Rule     string       `json:"rule,omitempty"`
	Line     int          `json:"line,omitempty"`
	Strike   bool         `json:"strike,omitempty"`   // it counted towards a ban
	Observed bool         `json:"observed,omitempty"` // it was served, since the site only observes

	// Doubtful marks the refusals that somebody may ask about: of browsers, helpers
	// and verified crawlers. They are kept apart, so that scrapers cannot push them out.
	Doubtful bool `json:"doubtful,omitempty"`
	// Flagged marks a request that was served, since its reason only flags.
	Flagged bool `json:"flagged,omitempty"`

	Cause     string `json:"cause,omitempty"`    // a sentence: which limit, which evidence
	Disguise  string `json:"disguise,omitempty"` // the evidence that it is not the browser it names
	Exemption string `json:"excuse,omitempty"`   // why it passed for a wanted program
}

// Class is a group of records with a cap of its own, so that none pushes out another's.
// The numbers are part of the shared format: add to the end.
type Class uint8

// The classes.
const (
	PlainClass Class = iota
	DoubtfulClass
	FlaggedClass
	// Classes sizes an array that is indexed by Class.
	Classes
)

// Class returns the group that the record is kept in.
func (r *Refusal) Class() Class {
	switch {
	case r.Flagged:
		return FlaggedClass
	case r.Doubtful:
		return DoubtfulClass
	}
	return PlainClass
}

// maxText is more than the gate keeps of any text. It bounds what a store or an import brings in.
const maxText = 512

// keptURL cleans the URLs that were stored while queries were kept whole.
func keptURL(url string) string { return text.Clip(text.ShownURL(url), maxText) }

// clipped returns r with its texts held to maxText.
func (r *Refusal) clipped() *Refusal {
	c := *r
	c.URL = keptURL(c.URL)
	for _, field := range []*string{
		&c.ID, &c.Site, &c.Method, &c.Agent, &c.Kind, &c.Name, &c.Proof, &c.Rule,
		(*string)(&c.Reason), &c.Cause, &c.Disguise, &c.Exemption,
	} {
		*field = text.Clip(*field, maxText)
	}
	return &c
}

// refusalLog keeps each class in order of time, whichever server the records came from and whenever they arrived.
type refusalLog struct {
	mu      sync.Mutex
	classes [Classes]refusalQueue
}

// refusalQueue drops the oldest record of a group that has at least its share of the room.
// So a flood on one site, or for one reason, pushes out only its own records.
type refusalQueue struct {
	records []queuedRefusal
	sizes   map[refusalGroup]*int
}

type refusalGroup struct {
	site   string
	reason reason.Name
}

type queuedRefusal struct {
	*Refusal
	groupSize *int
	stored    bool // the store has it, or is being sent it
}

// Record keeps a refusal.
func (l *Ledger) Record(r *Refusal) {
	l.refusals.mu.Lock()
	defer l.refusals.mu.Unlock()
	l.refusals.classes[r.Class()].insert(r, false)
}

// merge adds a store's record, unless it is here already.
func (log *refusalLog) merge(r *Refusal) {
	log.mu.Lock()
	defer log.mu.Unlock()
	q := &log.classes[r.Class()]
	for at := q.after(r.Time) - 1; at >= 0 && q.records[at].Time.Equal(r.Time); at-- {
		if q.records[at].ID == r.ID {
			q.records[at].stored = true
			return
		}
	}
	q.insert(r, true)
}

// after returns the place of the first record that is later than t.
func (q *refusalQueue) after(t time.Time) int {
	// Nearly every record is the newest, and a search would touch a dozen cold ones.
	if n := len(q.records); n == 0 || !q.records[n-1].Time.After(t) {
		return n
	}
	return sort.Search(len(q.records), func(i int) bool { return q.records[i].Time.After(t) })
}

func (q *refusalQueue) insert(r *Refusal, stored bool) {
	if q.sizes == nil {
		q.sizes = map[refusalGroup]*int{}
	}
	size := q.sizes[refusalGroup{r.Site, r.Reason}]
	if size == nil {
		size = new(int)
		q.sizes[refusalGroup{r.Site, r.Reason}] = size
	}
	*size++
	if q.records = slices.Insert(q.records, q.after(r.Time), queuedRefusal{r, size, stored}); len(q.records) <= MaxRefusals {
		return
	}
	share := len(q.records) / len(q.sizes)
	at := slices.IndexFunc(q.records, func(old queuedRefusal) bool { return *old.groupSize >= share })
	dropped := q.records[at]
	if *dropped.groupSize--; *dropped.groupSize == 0 {
		delete(q.sizes, refusalGroup{dropped.Site, dropped.Reason})
	}
	copy(q.records[1:], q.records[:at])
	q.records[0], q.records = queuedRefusal{}, q.records[1:]
}

// all holds the lock while it yields.
func (log *refusalLog) all(yield func(*queuedRefusal) bool) {
	log.mu.Lock()
	defer log.mu.Unlock()
	for _, q := range log.classes {
		for i := range q.records {
			if !yield(&q.records[i]) {
				return
			}
		}
	}
}

func (log *refusalLog) takeUnsent() (unsent []*Refusal) {
	for r := range log.all {
		if !r.stored {
			unsent, r.stored = append(unsent, r.Refusal), true
		}
	}
	return unsent
}

func (log *refusalLog) resend() {
	for r := range log.all {
		r.stored = false
	}
}

// Refusals returns the recent refusals that match, oldest first.
func (l *Ledger) Refusals(match func(*Refusal) bool) (found []*Refusal) {
	for r := range l.refusals.all {
		found = append(found, r.Refusal)
	}
	// Requests wait for the lock, so match runs without it.
	found = slices.DeleteFunc(found, func(r *Refusal) bool { return !match(r) })
	slices.SortStableFunc(found, func(a, b *Refusal) int { return a.Time.Compare(b.Time) })
	return found
}
