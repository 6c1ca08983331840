package ledger

import (
	"net/netip"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
)

// Many bans at once widen the next one, so that no client can fill the table. Only bans in
// force count, since a /48 can hold the customers of a carrier, a few of whom run bots.
const (
	// WidenAtSites is the site on which a client's ban becomes one of the whole server.
	WidenAtSites = 8
	// WidenAtClients is the /64 at which a ban becomes one of its /48.
	WidenAtClients = 32
)

// AddAutomatic records an automatic or observed ban, which lasts first, doubled for each
// earlier one, up to longest. It returns the ban that was made, which may be wider than
// the one that was asked for, or nil if the address is banned already.
func (l *Ledger) AddAutomatic(ban Ban, first, longest time.Duration, now time.Time) (*Ban, error) {
	l.bans.mu.Lock()
	defer l.bans.mu.Unlock()
	if l.LastBan(ban.BanKey).Active(now) {
		return nil, nil
	}
	l.widen(&ban, now)
	if own := l.Find(ban.BanKey); (own == nil || own.Lifted) && !l.roomFor(ban.Origin, now) {
		return nil, ErrTooManyBans
	}
	ban.Count = 1
	last := l.LastBan(ban.BanKey)
	// A neighbour's share in a ban of the /48 is not known, so that one doubles no other.
	if last != nil && last.Prefix == ban.Prefix && !last.Lifted && !last.Expired(now) {
		ban.Count = last.Count + 1
	}
	length := min(first, longest)
	for n := 1; n < ban.Count && 0 < length && length < longest; n++ {
		length += min(length, longest-length)
	}
	// Other servers and the next process have only the wall clock to go by.
	now = now.Round(0)
	ban.Since, ban.Until, ban.Changed = now, now.Add(length), after(l.Find(ban.BanKey), now)
	if !ban.valid() {
		return nil, errInvalidBan
	}
	// Only a copy goes to the heap, so a ban that finds no room costs no memory.
	l.commit([]*Ban{new(ban)}, nil)
	return l.Find(ban.BanKey), nil
}

// LastBan returns the record that a new automatic ban under key would follow, in force or
// not, or nil. That may be the key's own, that of the site's other name, or a widened one.
func (l *Ledger) LastBan(key BanKey) (last *Ban) {
	for _, prefix := range [...]netip.Prefix{key.Prefix, clientip.Network(key.Prefix.Addr())} {
		if prefix.Bits() > key.Prefix.Bits() {
			continue
		}
		bans, _ := l.bans.index.Load().Get(prefix)
		for ban := range bans.binding(key.Site) {
			if ban.Origin == key.Origin && (last == nil || ban.term().outlasts(last.term())) {
				last = ban
			}
		}
	}
	return last
}

// term takes an unban for the end of its ban.
func (b *Ban) term() *Ban {
	if b.Lifted {
		return &Ban{Until: b.Changed}
	}
	return b
}

func (l *Ledger) widen(ban *Ban, now time.Time) {
	network := clientip.Network(ban.Prefix.Addr())
	if network.Bits() > ban.Prefix.Bits() {
		return
	}
	others := l.bans.within(network, func(other *Ban) bool { return other.Origin == ban.Origin && other.Active(now) })
	clients := map[netip.Prefix]bool{ban.Prefix: true}
	for _, other := range others {
		clients[other.Prefix] = true
	}
	if len(clients) >= WidenAtClients {
		ban.Prefix, ban.Widened = network, true
	}
	sites := map[string]bool{SiteOf(ban.Site): true}
	for _, other := range others {
		if other.Site != "" && other.Prefix.Bits() >= ban.Prefix.Bits() && ban.Prefix.Overlaps(other.Prefix) {
			sites[SiteOf(other.Site)] = true
		}
	}
	if ban.Site != "" && len(sites) >= WidenAtSites {
		ban.Site, ban.Widened = "", true
	}
}

// roomFor makes room for one more automatic ban by forgetting those that have
// ended. A full table is searched once a minute, so that a flood stays cheap.
func (l *Ledger) roomFor(origin Origin, now time.Time) bool {
	b := &l.bans
	full := func() bool {
		return b.held.earned() >= MaxAutomaticBans || origin == Observed && b.held.observed >= maxObservedBans
	}
	if full() && !now.Before(b.nextSweep) {
		b.nextSweep = now.Add(time.Minute)
		l.commit(nil, b.all(func(ban *Ban) bool { return !ban.Origin.ByHand() && ban.ranOut(now) }))
	}
	return !full()
}
