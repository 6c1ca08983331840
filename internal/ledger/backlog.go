package ledger

import (
	"math"
	"slices"
)

// backlog is what the ledger holds and the store may lack. Whatever the store turns
// out to have is struck off, so a fleet does not send it everything once per server.
type backlog struct {
	bans  map[BanKey]*Ban
	marks map[Mark]Mark // the key's Until is zero
}

func (l *Ledger) newBacklog() backlog {
	b := backlog{map[BanKey]*Ban{}, map[Mark]Mark{}}
	for _, ban := range l.bans.all(func(*Ban) bool { return true }) {
		b.bans[ban.BanKey] = ban
	}
	for fact, table := range l.tables.Load().marks {
		for key, until := range table.All() {
			b.marks[Mark{Fact: Fact(fact), Key: key}] = Mark{Fact(fact), key, until}
		}
	}
	return b
}

// strike removes the records that c repeats or overtakes.
func (b backlog) strike(c *Changes) {
	for _, ban := range slices.Concat(c.Bans, c.Dropped) {
		if ban != nil && b.bans[ban.BanKey] != nil && !b.bans[ban.BanKey].Supersedes(ban) {
			delete(b.bans, ban.BanKey)
		}
	}
	for _, mark := range c.Marks {
		if key := (Mark{Fact: mark.Fact, Key: mark.Key}); mark.Until == 0 || mark.Until >= b.marks[key].Until {
			delete(b.marks, key)
		}
	}
}

// move takes the next share. That of a shared store is one batch, in the maps' random order, so servers
// that refill it at once mostly send different records. A file takes all, which can then be sorted.
func (b backlog) move(to *Changes, shared bool) {
	bans, marks := math.MaxInt, math.MaxInt
	if shared {
		bans, marks = batchRecords, batchMarks
	}
	moveSome(&to.Bans, b.bans, bans)
	moveSome(&to.Marks, b.marks, marks)
}

func moveSome[K comparable, V any](to *[]V, from map[K]V, most int) {
	for key, value := range from {
		if most--; most < 0 {
			return
		}
		*to = append(*to, value)
		delete(from, key)
	}
}
