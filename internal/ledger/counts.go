package ledger

import "time"

// Table is where a limit's counts are kept. Each has a cap of its own, so that a flood of one kind
// cannot push out another. The numbers are sent between servers: add to the end.
type Table uint8

// Lower numbers meant other counts in earlier versions.
const firstTable Table = 16

// The tables. The first five are places in a Client, and hold one limit each.
const (
	Heavy Table = firstTable + iota
	Pages
	Run
	DisallowedRun
	Calls

	Programs // what programs take
	Offences // what leads to a ban
	Lanes    // a site's own counts
	Samples  // whom a site has asked to press the button
	Brief    // what any request may add to, and is no loss if a flood pushes it out

	endOfTables

	tablesInClient = int(Programs - firstTable)
	tableCount     = int(endOfTables - firstTable)
)

// tableSizes gives, as fractions of max_clients, how many counts a table holds, and how many items of Distinct limits.
var tableSizes = map[Table]struct{ counts, items int }{
	Calls: {items: 4}, Programs: {16, 8}, Offences: {8, 32}, Lanes: {16, 8}, Samples: {64, 16}, Brief: {counts: 8},
}

func (t Table) inClient() bool { return t < Programs }

func (t *tables) window(table Table, key Key) (w window) {
	if table.inClient() {
		client, _ := t.clients.Get(key)
		return client.counts[table-firstTable]
	}
	w, _ = t.counts[table-firstTable].Get(key)
	return w
}

func (t *tables) update(table Table, key Key, change func(*window)) {
	if table.inClient() {
		t.clients.Update(key, func(c *Client) { change(&c.counts[table-firstTable]) })
		return
	}
	t.counts[table-firstTable].Update(key, change)
}

// see reports whether an item is new, and if so remembers it until the given time.
func (t *tables) see(table Table, item Key, now, until time.Time) (fresh bool) {
	t.items[table-firstTable].Update(item, func(known *int64) {
		if fresh = *known <= now.Unix(); fresh {
			*known = until.Unix()
		}
	})
	return fresh
}

// add returns the new count. Other servers hear of a key only once its count reaches
// shareFrom, or once one of them has shared it; from then on they hear of each event, once.
func (l *Ledger) add(table Table, key Key, slot int64, n, shareFrom int) (total int) {
	var news window
	l.tables.Load().update(table, key, func(w *window) {
		if w.advance(slot) >= slots {
			// The clock was set back, or another log has begun: the window would be stuck.
			*w = window{}
		}
		w.add(slot, n)
		total = w.total()
		switch {
		case shareFrom == Never || !l.out.sharing.Load():
		case w.shared():
			news.add(slot, n)
		case total >= shareFrom:
			news = *w
			w.stamp |= sharedBit
		}
	})
	l.share(table, key, slot, news)
	return total
}

// resetSlot is the Slot of a Count that takes its window back to zero.
const resetSlot = -1

func (l *Ledger) reset(table Table, key Key) {
	t := l.tables.Load()
	w := t.window(table, key)
	if w.empty() {
		return
	}
	t.update(table, key, func(w *window) { *w = window{} })
	if w.shared() {
		l.out.count(Count{Table: table, Key: key, Slot: resetSlot, N: 1})
	}
}

// addOthers takes in another server's count. What this server had kept to
// itself goes out first, since it cannot be told apart afterwards.
func (l *Ledger) addOthers(count Count) {
	var news window
	l.tables.Load().update(count.Table, count.Key, func(w *window) {
		switch {
		case count.Slot == resetSlot:
			*w = window{}
		case w.advance(count.Slot) < slots:
			if !w.shared() {
				news = *w
			}
			w.add(count.Slot, min(count.N, MaxCount))
			w.stamp |= sharedBit
		}
	})
	l.share(count.Table, count.Key, count.Slot, news)
}

// share sends the events in news, which has been advanced to slot.
func (l *Ledger) share(table Table, key Key, slot int64, news window) {
	if news.empty() {
		return
	}
	newest := slot + int64(news.advance(slot))
	for age, n := range news.counts {
		if n > 0 {
			l.out.count(Count{Table: table, Key: key, Slot: newest - int64(age), N: int(n)})
		}
	}
}
