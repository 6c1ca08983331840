package ledger

import (
	"fmt"
	"math"
	"net/netip"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

const (
	// MaxCount is the highest Max that a limit can be held to.
	MaxCount = math.MaxUint16
	// Never is the ShareFrom of a limit that each server counts alone.
	Never = math.MaxInt
	// NetworkShare is how many addresses' worth an IPv6 /48 has as a whole. One
	// client may own all of it, or it may hold the customers of a carrier.
	NetworkShare = 10
)

// Limit is one count over a sliding window, and the most that it may come to. Every count of the gate is one.
type Limit struct {
	// Name keeps the count apart from others in its table. Other servers know it by this.
	Name  string
	Table Table
	Per   Per
	Max   int
	Span  time.Duration
	// Distinct counts an item, such as a URL, once within the span.
	Distinct bool
	// Hold keeps the limit reached for this long, on every server and through a restart.
	// Held limits are told apart only by their Who.
	Hold time.Duration
	// ShareFrom is the count from which other servers hear of a client, so that ordinary readers cost them nothing.
	ShareFrom int

	// What is counted, and the Option that sets Max if there is one. Both are for Explain.
	What, Option string
}

// Per says whom a limit counts for.
type Per uint8

// Where Who has a pass, that takes the place of its address.
const (
	// PerAddress counts for each address, and NetworkShare times as many for its /48.
	PerAddress Per = iota
	// PerAddressOrBots is the same, but only bots share a /48: a carrier's readers together may well take that many.
	PerAddressOrBots
	// PerNetwork takes a whole /48 for one client.
	PerNetwork
	// PerItem counts each of an address's items, such as URLs, by itself.
	PerItem
	// PerScope counts for all clients together.
	PerScope
)

// Who is a client at a site, and the item that it asks for.
type Who struct {
	Scope   Scope
	Address netip.Addr
	Pass    uint64
	Bot     bool
	Item    uint64
}

func (w *Who) key(scope Scope) Key {
	if w.Pass != 0 {
		return scope.Number(w.Pass)
	}
	return scope.Address(w.Address)
}

// keys returns where the count is kept, and where that of the client's /48 is, if it has one.
func (lim *Limit) keys(who *Who) (own, network Key, hasNetwork bool) {
	scope := who.Scope
	if !lim.Table.inClient() {
		// The span keeps two gates on one site, or one gate before and after a reload, apart.
		scope = scope.With(xxhash.Sum64String(lim.Name) + uint64(lim.Span))
	}
	switch lim.Per {
	case PerScope:
		return Key{Scope: scope}, network, false
	case PerNetwork:
		return scope.Network(who.Address), network, false
	case PerItem:
		return who.key(scope.With(who.Item)), network, false
	default:
	}
	if who.Address.Is6() && who.Pass == 0 && (who.Bot || lim.Per == PerAddress) {
		network, hasNetwork = scope.Network(who.Address), true
	}
	return who.key(scope), network, hasNetwork
}

// Usage is how much of a limit is used.
type Usage struct {
	Count     int
	Reached   bool
	ByNetwork bool          // it is the /48 that has reached it
	Wait      time.Duration // until it is no longer reached, if nothing more is counted
}

// Usage reads a limit. For one that is kept in a Client, known saves the look-up; it may be nil.
func (l *Ledger) Usage(lim *Limit, who *Who, known *Client, now time.Time) Usage {
	own, network, hasNetwork := lim.keys(who)
	t := l.tables.Load()
	var w window
	if known != nil && lim.Table.inClient() {
		w = known.counts[lim.Table-firstTable]
	} else {
		w = t.window(lim.Table, own)
	}
	u := w.usage(lim.Max, lim.Span, now)
	if !u.Reached && hasNetwork {
		w = t.window(lim.Table, network)
		if shared := w.usage(NetworkShare*lim.Max, lim.Span, now); shared.Reached {
			u.Reached, u.ByNetwork, u.Wait = true, true, shared.Wait
		}
	}
	if lim.Hold > 0 {
		until := l.Until(Held, who.key(who.Scope))
		if hasNetwork && !until.After(now) {
			until = l.Until(Held, who.Scope.Network(who.Address))
			u.ByNetwork = u.ByNetwork || until.After(now)
		}
		if wait := until.Sub(now); wait > 0 {
			u.Reached, u.Wait = true, max(u.Wait, wait)
		}
	}
	return u
}

// Add counts n events, or takes back -n of a limit that is not shared. Its result has no Wait, and is zero for an item that a Distinct limit has had.
func (l *Ledger) Add(lim *Limit, who *Who, n int, now time.Time) Usage {
	own, network, hasNetwork := lim.keys(who)
	if lim.Distinct && !l.tables.Load().see(lim.Table, itemKey(own, who), now, now.Add(lim.Span)) {
		return Usage{}
	}
	slot := slotOf(now, lim.Span)
	u := Usage{Count: l.add(lim.Table, own, slot, n, lim.ShareFrom)}
	u.Reached = u.Count >= lim.Max
	if hasNetwork && l.add(lim.Table, network, slot, n, lim.ShareFrom) >= NetworkShare*lim.Max && !u.Reached {
		u.Reached, u.ByNetwork = true, true
	}
	switch {
	case lim.Hold == 0 || !u.Reached:
	case u.ByNetwork:
		l.Mark(Held, who.Scope.Network(who.Address), now.Add(lim.Hold))
	default:
		l.Mark(Held, who.key(who.Scope), now.Add(lim.Hold))
	}
	return u
}

// Reset takes a count back to zero, and its /48's too.
func (l *Ledger) Reset(lim *Limit, who *Who) {
	own, network, hasNetwork := lim.keys(who)
	if l.reset(lim.Table, own); hasNetwork {
		l.reset(lim.Table, network)
	}
}

// Has reports whether a Distinct limit has had the item.
func (l *Ledger) Has(lim *Limit, who *Who, now time.Time) bool {
	own, _, _ := lim.keys(who)
	until, _ := l.tables.Load().items[lim.Table-firstTable].Get(itemKey(own, who))
	return now.Unix() < until
}

// Waive has a Distinct limit take the item for one that it has had, without counting it.
func (l *Ledger) Waive(lim *Limit, who *Who, until time.Time) {
	own, _, _ := lim.keys(who)
	l.tables.Load().items[lim.Table-firstTable].Put(itemKey(own, who), until.Unix())
}

func itemKey(own Key, who *Who) Key { return Key{own.Scope.With(who.Item), own.Who} }

// Explain says in a sentence who has reached the limit, for the client and the owner alike.
func (lim *Limit) Explain(who *Who, u Usage) string {
	subject, count, option := "This address has", lim.Max, ""
	switch {
	case lim.Per == PerScope:
		subject = "Clients like this one, from many addresses, have"
	case u.ByNetwork:
		subject, count = "This address's /48 has", NetworkShare*count
	case who.Pass != 0:
		subject = "This browser's pass has"
	}
	if lim.Option != "" {
		option = " (`" + lim.Option + "`)"
	}
	return fmt.Sprintf("%s reached the limit of %d %s within %s%s.", subject, count, lim.What, text.Duration(lim.Span), option)
}
