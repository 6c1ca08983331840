package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Store keeps a ledger's state beyond the process. It connects or opens on first
// use, and again after a failure. Exchange and Close are called by one goroutine;
// the other methods may be called at the same time.
type Store interface {
	// Exchange saves out, and returns what the ledger has not been told yet: all
	// that is stored on the first call, and other servers' changes after that.
	// The first call that succeeds sets Resend, unless an earlier one did. A store
	// that keeps losing data must space those out, or fail, lest it be refilled without end.
	// After an error the same out is offered again, so a store can tell a retry by
	// the pointer, and must not add its counts twice. Changes that are returned
	// together with an error still count. The result may be nil.
	Exchange(ctx context.Context, out *Changes) (in *Changes, err error)

	// Notes returns the unexpired notes whose names begin with prefix, which
	// holds at least the folder and its slash.
	Notes(ctx context.Context, prefix string) ([]Note, error)

	// Claim reports whether this is the first claim of name, by any server, within ttl.
	Claim(ctx context.Context, name string, ttl time.Duration) (bool, error)

	// Shared reports whether other servers use the store. Only then is it sent
	// counts and charges, and asked for news when there is nothing to save.
	Shared() bool

	Close() error
}

// Changes is a batch of changes to a ledger.
type Changes struct {
	Bans     []*Ban     // each replaces the stored one only if it Supersedes it
	Dropped  []*Ban     // ended bans to forget, unless the stored one is later
	Marks    []Mark     // the later Until wins
	Counts   []Count    // these add up
	Charges  []Charge   // these add up
	Refusals []*Refusal // a store keeps the latest MaxRefusals of each class
	Notes    []Note     // sent to a store, and read back with Notes

	// Resend, from a store, says that it is new to this ledger or may have lost data,
	// and that its contents begin here. The ledger then sends the bans, marks and
	// refusals that were not among them.
	Resend bool
	// Lacking, from a store, says why it does not hold all that it was sent, though it takes and tells news.
	Lacking error
	// More, from a store, says that it has more to tell at once.
	More bool
}

// Empty reports whether there is nothing to save.
func (c *Changes) Empty() bool {
	return len(c.Bans)+len(c.Dropped)+len(c.Marks)+len(c.Counts)+len(c.Charges)+len(c.Refusals)+len(c.Notes) == 0
}

// Batches are small: other servers wait behind each, and a file holds all the pages of one in memory.
const batchRecords, batchMarks, batchNoteBytes = 500, 4000, 1 << 20

// take removes and returns one batch.
func (c *Changes) take() *Changes {
	notes := 0
	for room := batchNoteBytes; notes < len(c.Notes) && room > 0; notes++ {
		room -= c.Notes[notes].size()
	}
	return &Changes{
		Bans: cut(&c.Bans, batchRecords), Dropped: cut(&c.Dropped, batchRecords), Refusals: cut(&c.Refusals, batchRecords),
		Marks: cut(&c.Marks, batchMarks), Notes: cut(&c.Notes, notes),
		Counts: cut(&c.Counts, maxPending), Charges: cut(&c.Charges, maxPending),
	}
}

func cut[V any](from *[]V, most int) (first []V) {
	n := min(most, len(*from))
	first, *from = (*from)[:n:n], (*from)[n:]
	return first
}

// Mark says that a fact holds until a time.
type Mark struct {
	Fact  Fact
	Key   Key
	Until int64 // Unix seconds; zero removes the mark
}

// Count adds N events to one tenth of a limit's window.
type Count struct {
	Table Table
	Key   Key
	Slot  int64
	N     int
}

// Charge adds to a pace debt.
type Charge struct {
	Key  Key
	At   int64 // Unix nanoseconds
	Cost time.Duration
}

// Note is a document that another package keeps in the store, in a format that
// it versions itself. Its name is a folder, a slash and anything else.
type Note struct {
	Name    string
	Value   []byte
	Expires time.Time
}

// apply takes in a store's changes. Facts and tables of other versions mean
// nothing here, and are left to the store, which keeps them.
func (l *Ledger) apply(in *Changes) {
	if len(in.Bans) > 0 {
		l.bans.mu.Lock()
		l.bans.edit(in.Bans, nil)
		l.bans.mu.Unlock()
	}
	for _, mark := range in.Marks {
		if mark.Fact < factKinds {
			l.mark(mark)
		}
	}
	// A batch has no order. Resets go first, so that what followed one is not lost.
	slices.SortFunc(in.Counts, func(a, b Count) int { return cmp.Compare(a.Slot, b.Slot) })
	for _, count := range in.Counts {
		if firstTable <= count.Table && count.Table < endOfTables && count.N > 0 {
			l.addOthers(count)
		}
	}
	for _, charge := range in.Charges {
		l.charge(charge)
	}
	for _, refusal := range in.Refusals {
		if refusal != nil {
			l.refusals.merge(refusal.clipped())
		}
	}
}
