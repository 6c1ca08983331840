package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"
)

const (
	// MaxAutomaticBans caps the automatic bans, past ones included.
	MaxAutomaticBans = 20_000
	// MaxManualBans caps the owner's bans and allowances, together.
	MaxManualBans = 100_000

	// maxObservedBans is the part of MaxAutomaticBans that bans which bind nothing may take.
	maxObservedBans = MaxAutomaticBans / 2
	// maxLiftedBans caps the records of unbans. It lets the owner lift every ban at once.
	maxLiftedBans = MaxManualBans + MaxAutomaticBans
)

// ErrTooManyBans is returned for a ban past the cap. No ban in force makes way for a new one.
var ErrTooManyBans = errors.New("too many bans are in force")

var errInvalidBan = errors.New("a ban needs a range without host bits, an origin, a site of at most 512 bytes, and times before the year 10000")

// Standing is what is in force on an address at a site. Of several records of a kind, it holds the one that lasts longest.
type Standing struct {
	Allowed *Ban // it beats any ban
	Manual  *Ban
	Earned  *Ban
}

// Standing looks addr up, with no lock and no allocation. Earned is a ban of the given origin.
func (l *Ledger) Standing(addr netip.Addr, site string, origin Origin, now time.Time) (s Standing) {
	addr, index := addr.Unmap().WithZone(""), l.bans.index.Load()
	if !index.Contains(addr) {
		return s
	}
	for _, bans := range index.Supernets(netip.PrefixFrom(addr, addr.BitLen())) {
		for ban := range bans.binding(site) {
			switch {
			case !ban.Active(now):
			case ban.Origin == Allowed && ban.outlasts(s.Allowed):
				s.Allowed = ban
			case ban.Origin == Manual && ban.outlasts(s.Manual):
				s.Manual = ban
			case ban.Origin.Effective() == origin && !origin.ByHand() && ban.outlasts(s.Earned):
				s.Earned = ban
			}
		}
	}
	return s
}

// Find returns the record under exactly this key, in force or not, or nil.
func (l *Ledger) Find(key BanKey) *Ban { return l.bans.find(key) }

// AddManual records the owner's bans or allowances, with their own times, all or none. One that
// would end sooner than the record in force is left out, and one without a note keeps that record's.
func (l *Ledger) AddManual(bans []Ban, now time.Time) error {
	l.bans.mu.Lock()
	defer l.bans.mu.Unlock()
	records := map[BanKey]*Ban{}
	for i, ban := range bans {
		held := l.Find(ban.BanKey)
		if ban.Changed = after(held, now); !ban.valid() {
			return fmt.Errorf("ban %d: %w", i+1, errInvalidBan)
		}
		if last := cmp.Or(records[ban.BanKey], held); last.Active(now) {
			if last.outlasts(&ban) {
				continue
			}
			ban.Comment = cmp.Or(ban.Comment, last.Comment)
		}
		records[ban.BanKey] = &ban
	}
	if !l.bans.fits(records) {
		l.commit(nil, l.bans.all(func(ban *Ban) bool { return ban.Origin.ByHand() && ban.ranOut(now) }))
	}
	if !l.bans.fits(records) {
		return fmt.Errorf("%w: the limits are %d bans and allowances by hand, and %d automatic bans; nothing was changed",
			ErrTooManyBans, MaxManualBans, MaxAutomaticBans)
	}
	l.commit(slices.Collect(maps.Values(records)), nil)
	return nil
}

// Within returns the bans and allowances in force that lie within prefix: on
// any site, or with a site only that site's own. The newest come first.
func (l *Ledger) Within(prefix netip.Prefix, site string, now time.Time) []*Ban {
	return newestFirst(l.bans.within(prefix, func(ban *Ban) bool { return ban.Active(now) && (site == "" || SameSite(ban.Site, site)) }))
}

// End ends bans or allowances, and returns those that were still in force. A lifted ban does not double the next one.
func (l *Ledger) End(bans []*Ban, now time.Time) (ended []*Ban) {
	l.bans.mu.Lock()
	defer l.bans.mu.Unlock()
	var tombstones []*Ban
	for _, ban := range bans {
		if ban = l.Find(ban.BanKey); ban.Active(now) {
			ended = append(ended, ban)
			tombstones = append(tombstones, &Ban{BanKey: ban.BanKey, Since: ban.Since, Lifted: true, Changed: after(ban, now)})
		}
	}
	l.commit(tombstones, nil)
	if excess := l.bans.held.lifted - maxLiftedBans; excess > 0 {
		lifted := l.bans.all(func(ban *Ban) bool { return ban.Lifted })
		slices.SortFunc(lifted, func(a, b *Ban) int { return a.Changed.Compare(b.Changed) })
		l.commit(nil, lifted[:excess])
	}
	return ended
}

// Bans returns the bans in force, newest first. With a site, it leaves out those of other sites.
func (l *Ledger) Bans(site string, now time.Time) []*Ban { return l.list(site, now, false) }

// Allowances is like Bans.
func (l *Ledger) Allowances(site string, now time.Time) []*Ban { return l.list(site, now, true) }

func (l *Ledger) list(site string, now time.Time, allowances bool) []*Ban {
	return newestFirst(l.bans.all(func(ban *Ban) bool {
		return ban.IsAllowance() == allowances && ban.Active(now) && (site == "" || ban.Site == "" || SameSite(ban.Site, site))
	}))
}

func newestFirst(bans []*Ban) []*Ban {
	slices.SortFunc(bans, func(a, b *Ban) int {
		return cmp.Or(b.Since.Compare(a.Since), a.Prefix.Compare(b.Prefix), cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Site, b.Site))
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

// ForgetOldBans drops the records that no longer matter: those of bans, and expired notes.
func (l *Ledger) ForgetOldBans(now time.Time) {
	// With a store, an expired note is still sent, to replace the stored note of its name.
	if !l.out.keeping.Load() {
		l.notes.release(slices.DeleteFunc(l.notes.find(""), func(note Note) bool { return note.Expires.After(now) }))
	}
	l.bans.mu.Lock()
	defer l.bans.mu.Unlock()
	l.commit(nil, l.bans.all(func(ban *Ban) bool { return ban.Expired(now) }))
}

// commit changes the table, whose lock the caller holds, and has the store told.
func (l *Ledger) commit(put, drop []*Ban) { l.out.ban(l.bans.edit(put, drop), drop) }
