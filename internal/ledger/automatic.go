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
	if !ban.valid() {
		return nil, errInvalidBan
	}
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
	l.commitBans([]*Ban{&ban})
	return l.Find(ban.BanKey), nil
}

// LastBan returns the record that a new automatic ban under key would follow, in force or
// not, or nil. That may be the key's own, that of the site's other name, or a widened one.
func (l *Ledger) LastBan(key BanKey) (last *Ban) {
	index := l.bans.load()
	for _, prefix := range [...]netip.Prefix{key.Prefix, clientip.Network(key.Prefix.Addr())} {
		if prefix.Bits() > key.Prefix.Bits() {
			continue
		}
		bans, _ := index.Get(prefix)
		for _, group := range bans.binding(key.Site) {
			for _, ban := range group {
				if ban.Origin == key.Origin && (last == nil || ban.endsAfter(last)) {
					last = ban
				}
			}
		}
	}
	return last
}

// endsAfter takes an unban for the end of its ban.
func (b *Ban) endsAfter(other *Ban) bool {
	end := func(ban *Ban) *Ban {
		if ban.Lifted {
			return &Ban{Until: ban.Changed}
		}
		return ban
	}
	return end(b).outlasts(end(other))
}

func (l *Ledger) widen(ban *Ban, now time.Time) {
	network := clientip.Network(ban.Prefix.Addr())
	if network.Bits() > ban.Prefix.Bits() {
		return
	}
	var others []*Ban
	clients := map[netip.Prefix]bool{ban.Prefix: true}
	for _, other := range l.within(network) {
		if other.Origin == ban.Origin && other.Active(now) {
			others, clients[other.Prefix] = append(others, other), true
		}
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
		l.forget(func(ban *Ban) bool { return !ban.Origin.ByHand() && !ban.Lifted && !ban.Active(now) })
	}
	return !full()
}
