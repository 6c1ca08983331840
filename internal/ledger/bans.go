package ledger

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gaissmai/bart"
)

const (
	// MaxAutomaticBans caps the automatic bans, past ones included.
	MaxAutomaticBans = 20_000
	// MaxManualBans caps the owner's bans.
	MaxManualBans = 100_000

	// Past maxEvidence, a new ban keeps only its last request.
	maxEvidence = 2 << 20
	// maxSitesPerClient keeps one address from filling the book on a wildcard site.
	maxSitesPerClient = 64
	// bulkEdit is where one copy of the whole index gets cheaper than a copy of each path.
	bulkEdit = 64
)

// ErrTooManyBans is returned for a ban past the cap. No ban in force makes way for a new one.
var ErrTooManyBans = errors.New("too many bans are in force")

// banBook is read without a lock: writers replace the index.
type banBook struct {
	index atomic.Pointer[bart.Table[[]*Ban]]

	mu                sync.Mutex
	manual, automatic int
	evidence          int
	nextSweep         time.Time
}

// Binding returns the bans in force on addr at site: the owner's, and one of the given origin.
func (l *Ledger) Binding(addr netip.Addr, site string, origin Origin, now time.Time) (manual, earned *Ban) {
	index := l.bans.index.Load()
	if index == nil || !index.Contains(addr) {
		return nil, nil
	}
	prefix, bans, ok := index.LookupPrefixLPM(netip.PrefixFrom(addr, addr.BitLen()))
	for ok {
		for _, ban := range bans {
			switch {
			case !ban.Active(now) || ban.Site != "" && ban.Site != site:
			case ban.Origin == Manual:
				manual = ban
			case ban.Origin == origin:
				earned = ban
			}
		}
		if prefix.Bits() == 0 {
			break
		}
		prefix, bans, ok = index.LookupPrefixLPM(netip.PrefixFrom(addr, prefix.Bits()-1).Masked())
	}
	return manual, earned
}

// LastBan returns the latest record under key, in force or not, or nil.
func (l *Ledger) LastBan(key BanKey) *Ban { return findBan(l.bans.index.Load(), key) }

func findBan(index *bart.Table[[]*Ban], key BanKey) *Ban {
	if index == nil {
		return nil
	}
	bans, _ := index.Get(key.Prefix)
	for _, ban := range bans {
		if ban.BanKey == key {
			return ban
		}
	}
	return nil
}

// Earn records an automatic or observed ban, which lasts first, doubled for each
// earlier one, up to longest. It returns nil if the address is banned already.
func (l *Ledger) Earn(ban Ban, first, longest time.Duration, now time.Time) (*Ban, error) {
	b := &l.bans
	b.mu.Lock()
	defer b.mu.Unlock()
	last := l.LastBan(ban.BanKey)
	if last.Active(now) {
		return nil, nil
	}
	if last == nil && !l.roomFor(ban.Prefix, now) {
		return nil, ErrTooManyBans
	}
	ban.Count = 1
	if last != nil && !last.Lifted && !last.Expired(now) {
		ban.Count = last.Count + 1
	}
	length := min(first, longest)
	for n := 1; n < ban.Count && length < longest; n++ {
		length += min(length, longest-length)
	}
	ban.Since, ban.Until, ban.Changed = now, now.Add(length), after(last, now)
	if b.evidence > maxEvidence && len(ban.Requests) > 1 {
		ban.Requests = slices.Clone(ban.Requests[len(ban.Requests)-1:])
	}
	l.commitBans([]*Ban{&ban})
	return &ban, nil
}

// Impose records the owner's bans, as they are given, all or none.
func (l *Ledger) Impose(bans []Ban, now time.Time) error {
	b := &l.bans
	b.mu.Lock()
	defer b.mu.Unlock()
	manual, automatic := b.manual, b.automatic
	records := make([]*Ban, len(bans))
	for i, ban := range bans {
		last := l.LastBan(ban.BanKey)
		switch {
		case ban.Origin == Manual && (last == nil || last.Lifted):
			manual++
		case last == nil:
			automatic++
		}
		ban.Changed = after(last, now)
		records[i] = &ban
	}
	if manual > max(b.manual, MaxManualBans) || automatic > max(b.automatic, MaxAutomaticBans) {
		return ErrTooManyBans
	}
	l.commitBans(records)
	return nil
}

// Lift ends the bans that lie within prefix, on site or (if that is empty) on
// any site, and returns them. A lifted ban does not double the next one.
func (l *Ledger) Lift(prefix netip.Prefix, site string, now time.Time) []*Ban {
	l.bans.mu.Lock()
	defer l.bans.mu.Unlock()
	var lifted, tombstones []*Ban
	for _, ban := range l.allBans() {
		within := prefix.Bits() <= ban.Prefix.Bits() && prefix.Contains(ban.Prefix.Addr())
		if within && ban.Active(now) && (site == "" || ban.Site == site) {
			lifted = append(lifted, ban)
			tombstones = append(tombstones, &Ban{BanKey: ban.BanKey, Since: ban.Since, Lifted: true, Changed: after(ban, now)})
		}
	}
	l.commitBans(tombstones)
	return lifted
}

// Bans returns the bans in force, newest first. With a site, it leaves out those of other sites.
func (l *Ledger) Bans(site string, now time.Time) []*Ban {
	bans := slices.DeleteFunc(l.allBans(), func(ban *Ban) bool {
		return !ban.Active(now) || site != "" && ban.Site != "" && ban.Site != site
	})
	slices.SortFunc(bans, func(a, b *Ban) int {
		if order := b.Since.Compare(a.Since); order != 0 {
			return order
		}
		return cmp.Compare(a.String(), b.String())
	})
	return bans
}

// after dates a change later than the record that it replaces, whatever the clocks say.
func after(last *Ban, now time.Time) time.Time {
	now = now.Round(0)
	if last != nil && !now.After(last.Changed) {
		return last.Changed.Add(time.Millisecond)
	}
	return now
}

func (l *Ledger) allBans() (all []*Ban) {
	if index := l.bans.index.Load(); index != nil {
		for _, bans := range index.All() {
			all = append(all, bans...)
		}
	}
	return all
}

func (l *Ledger) commitBans(bans []*Ban) {
	l.bans.edit(bans, nil)
	l.out.ban(bans, nil)
}

// roomFor makes room for one more automatic ban by forgetting those that have
// ended. A full book is searched once a minute, so that a flood stays cheap.
func (l *Ledger) roomFor(prefix netip.Prefix, now time.Time) bool {
	b := &l.bans
	crowded := func() bool {
		index := b.index.Load()
		if index == nil {
			return false
		}
		others, _ := index.Get(prefix)
		return b.automatic >= MaxAutomaticBans || len(others) >= maxSitesPerClient
	}
	if crowded() && !now.Before(b.nextSweep) {
		b.nextSweep = now.Add(time.Minute)
		full := b.automatic >= MaxAutomaticBans
		l.forget(func(ban *Ban) bool {
			return (full || ban.Prefix == prefix) && ban.Origin != Manual && !ban.Lifted && !ban.Active(now)
		})
	}
	return !crowded()
}

// ForgetOldBans drops the records that no longer matter.
func (l *Ledger) ForgetOldBans(now time.Time) {
	l.bans.mu.Lock()
	defer l.bans.mu.Unlock()
	l.forget(func(ban *Ban) bool { return ban.Expired(now) })
}

func (l *Ledger) forget(doomed func(*Ban) bool) {
	gone := slices.DeleteFunc(l.allBans(), func(ban *Ban) bool { return !doomed(ban) })
	l.bans.edit(nil, gone)
	l.out.ban(nil, gone)
}

// mergeBans takes in a store's records, where they are later than ours.
func (l *Ledger) mergeBans(bans []*Ban) {
	l.bans.mu.Lock()
	defer l.bans.mu.Unlock()
	l.bans.edit(bans, nil)
}

// edit publishes an index with put added, where it supersedes, and drop removed.
func (b *banBook) edit(put, drop []*Ban) {
	if len(put)+len(drop) == 0 {
		return
	}
	index, bulk := b.index.Load(), len(put)+len(drop) > bulkEdit
	if index == nil {
		index = new(bart.Table[[]*Ban])
	} else if bulk {
		index = index.Clone()
	}
	replace := func(prefix netip.Prefix, old, fresh *Ban) {
		b.account(old, -1)
		b.account(fresh, +1)
		change := func(bans []*Ban, _ bool) ([]*Ban, bool) {
			bans = slices.DeleteFunc(slices.Clone(bans), func(ban *Ban) bool { return ban == old })
			if fresh != nil {
				bans = append(bans, fresh)
			}
			return bans, len(bans) == 0
		}
		if bulk {
			index.Modify(prefix, change)
		} else {
			index = index.ModifyPersist(prefix, change)
		}
	}
	for _, ban := range drop {
		replace(ban.Prefix, ban, nil)
	}
	for _, ban := range put {
		if old := findBan(index, ban.BanKey); ban.Prefix.IsValid() && ban.Supersedes(old) {
			replace(ban.Prefix, old, ban)
		}
	}
	b.index.Store(index)
}

func (b *banBook) account(ban *Ban, sign int) {
	switch {
	case ban == nil:
	case ban.Origin != Manual:
		b.automatic += sign
	case !ban.Lifted:
		b.manual += sign
	}
	b.evidence += sign * ban.evidenceSize()
}
