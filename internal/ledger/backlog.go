package ledger

import (
	"maps"
	"slices"
	"time"
)

// backlog is what the ledger holds and its store may lack. Whatever the store turns
// out to have is struck off, so a fleet does not send it everything once per server.
type backlog struct {
	bans     map[BanKey]*Ban
	marks    map[markID]int64
	refusals map[refusalID]*Refusal
}

type markID struct {
	fact Fact
	key  Key
}

type refusalID struct {
	id   string
	time time.Time
}

func (r *Refusal) identity() refusalID { return refusalID{r.ID, r.Time.UTC().Round(0)} }

func (l *Ledger) everything() backlog {
	b := backlog{bans: map[BanKey]*Ban{}, marks: map[markID]int64{}, refusals: map[refusalID]*Refusal{}}
	for _, ban := range l.allBans() {
		b.bans[ban.BanKey] = ban
	}
	for fact, table := range l.tables.Load().marks {
		for key, until := range table.All() {
			b.marks[markID{Fact(fact), key}] = until
		}
	}
	for _, r := range l.Refusals(func(*Refusal) bool { return true }) {
		b.refusals[r.identity()] = r
	}
	return b
}

func (b *backlog) empty() bool { return len(b.bans)+len(b.marks)+len(b.refusals) == 0 }

// strike removes what c repeats or overtakes.
func (b *backlog) strike(c *Changes) {
	if b.empty() {
		// Emptied maps keep their memory.
		*b = backlog{}
		return
	}
	for _, ban := range slices.Concat(c.Bans, c.Dropped) {
		if ban == nil {
			continue
		}
		if ours, ok := b.bans[ban.BanKey]; ok && !ours.Supersedes(ban) {
			delete(b.bans, ban.BanKey)
		}
	}
	for _, mark := range c.Marks {
		if id := (markID{mark.Fact, mark.Key}); mark.Until == 0 || mark.Until >= b.marks[id] {
			delete(b.marks, id)
		}
	}
	for _, r := range c.Refusals {
		if r != nil {
			delete(b.refusals, r.identity())
		}
	}
}

// take removes and returns one batch's worth. The order of maps is random, so
// servers that do this at once mostly send different records.
func (b *backlog) take(size batchSize) *Changes {
	out := new(Changes)
	for key, ban := range b.bans {
		if len(out.Bans) == size.records {
			return out
		}
		out.Bans = append(out.Bans, ban)
		delete(b.bans, key)
	}
	for id, until := range b.marks {
		if len(out.Marks) == size.marks {
			return out
		}
		out.Marks = append(out.Marks, Mark{Fact: id.fact, Key: id.key, Until: until})
		delete(b.marks, id)
	}
	refusals := slices.SortedFunc(maps.Values(b.refusals), byTime)
	out.Refusals = refusals[:min(len(refusals), size.records)]
	for _, r := range out.Refusals {
		delete(b.refusals, r.identity())
	}
	return out
}
