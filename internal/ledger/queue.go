package ledger

import (
	"math"
	"slices"
	"time"
)

// queue holds changes that a store has yet to be sent, merged by key.
type queue struct {
	bans, dropped map[BanKey]*Ban
	marks         [factKinds]map[Key]Mark
	counts        map[Count]Count // the key's N is zero
	charges       map[Key]Charge
	refusals      map[refusalID]*Refusal
	notes         []Note
}

type refusalID struct {
	id   string
	time time.Time
}

func (r *Refusal) identity() refusalID { return refusalID{r.ID, r.Time.UTC().Round(0)} }

// put makes the map if need be.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// everything is what a store must hold for this ledger's sake.
func (l *Ledger) everything() (q queue) {
	for _, ban := range l.allBans() {
		put(&q.bans, ban.BanKey, ban)
	}
	for fact, table := range l.tables.Load().marks {
		for key, until := range table.All() {
			put(&q.marks[fact], key, Mark{Fact(fact), key, until})
		}
	}
	for _, r := range l.Refusals(func(*Refusal) bool { return true }) {
		put(&q.refusals, r.identity(), r)
	}
	return q
}

// strike removes the records that c repeats or overtakes.
func (q *queue) strike(c *Changes) {
	for _, ban := range slices.Concat(c.Bans, c.Dropped) {
		if ban != nil && q.bans[ban.BanKey] != nil && !q.bans[ban.BanKey].Supersedes(ban) {
			delete(q.bans, ban.BanKey)
		}
	}
	for _, mark := range c.Marks {
		if mark.Fact < factKinds && (mark.Until == 0 || mark.Until >= q.marks[mark.Fact][mark.Key].Until) {
			delete(q.marks[mark.Fact], mark.Key)
		}
	}
	for _, r := range c.Refusals {
		if r != nil {
			delete(q.refusals, r.identity())
		}
	}
}

// take removes and returns one batch. A shared store's are small, since other servers
// wait behind them. A file is fastest with everything in one commit.
func (q *queue) take(store Store) *Changes {
	records, marks, noteBytes := math.MaxInt, math.MaxInt, math.MaxInt
	if store.Shared() {
		records, marks, noteBytes = 500, 4000, 1<<20
	}
	out := &Changes{
		Bans: takeSome(q.bans, records), Dropped: takeSome(q.dropped, records), Refusals: takeSome(q.refusals, records),
		Counts: takeSome(q.counts, math.MaxInt), Charges: takeSome(q.charges, math.MaxInt),
	}
	slices.SortFunc(out.Refusals, byTime)
	for _, ofFact := range q.marks {
		out.Marks = append(out.Marks, takeSome(ofFact, marks-len(out.Marks))...)
	}
	for len(q.notes) > 0 && (out.Notes == nil || q.notes[0].size() <= noteBytes) {
		out.Notes, noteBytes, q.notes = append(out.Notes, q.notes[0]), noteBytes-q.notes[0].size(), q.notes[1:]
	}
	if out.Empty() {
		*q = queue{} // emptied maps keep their memory
	}
	return out
}

// takeSome goes by the map's random order, so servers that refill a store at once mostly send different records.
func takeSome[K comparable, V any](m map[K]V, most int) (taken []V) {
	for key, value := range m {
		if len(taken) == most {
			break
		}
		taken = append(taken, value)
		delete(m, key)
	}
	return taken
}
