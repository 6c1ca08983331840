package ledger

import (
	"slices"
	"time"
)

// RecentPages is how many of a client's last URLs are remembered, so that reloading and polling are free.
const RecentPages = 6

// Client is what is remembered of one address, or one pass, at a site: the counts and marks that a
// reader's request needs, in one entry. Its marks are this server's own, and end with the process.
type Client struct {
	counts [tablesInClient]window
	recent [RecentPages]uint32

	// LastPage is when it was last served a page.
	LastPage Second
	// ReaderSince and LastRead are when it first and last showed itself to be a reader.
	ReaderSince, LastRead Second
	// Caught is when it last gave itself away as a bot.
	Caught Second
	// InLane is how many of its pages stand in the swarm lane numbered Lane, to be taken back if it proves a reader.
	Lane, InLane uint8
}

// Second is a time in Unix seconds, which keeps a Client small. Zero is never.
type Second uint32

// SecondOf rounds t down.
func SecondOf(t time.Time) Second { return Second(t.Unix()) }

// Time returns the start of the second.
func (s Second) Time() time.Time { return time.Unix(int64(s), 0) }

// Within reports whether s lies less than age before now.
func (s Second) Within(age time.Duration, now time.Time) bool {
	return s != 0 && now.Unix()-int64(s) < int64(age/time.Second)
}

// Recent reports whether the item is one of the last few that were noted.
func (c *Client) Recent(item uint64) bool { return slices.Contains(c.recent[:], uint32(item)|1) }

// Note makes the item a recent one.
func (c *Client) Note(item uint64) {
	if !c.Recent(item) {
		copy(c.recent[1:], c.recent[:])
		c.recent[0] = uint32(item) | 1
	}
}

// Client returns a copy of what is remembered of who.
func (l *Ledger) Client(who *Who) Client {
	client, _ := l.tables.Load().clients.Get(who.key(who.Scope))
	return client
}

// UpdateClient changes who's marks. change runs under a lock, so it must not call the ledger.
func (l *Ledger) UpdateClient(who *Who, change func(*Client)) {
	l.tables.Load().clients.Update(who.key(who.Scope), change)
}
