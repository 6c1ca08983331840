package ledger

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gaissmai/bart"
)

const (
	// Past maxEvidence, a new ban keeps only the start of its last request.
	maxEvidence = 2 << 20
	// overdraft is how many times its caps the table takes from a store. Servers that
	// were cut off from one another may each have filled theirs.
	overdraft = 2
	// One copy of the whole index is cheaper than a copy of each path for an edit
	// of more than one record in bulkShare.
	bulkShare = 256
)

// banTable is read without a lock: writers replace the index.
type banTable struct {
	index atomic.Pointer[banIndex]

	mu        sync.Mutex
	held      banCounts
	nextSweep time.Time
}

type banIndex = bart.Table[rangeBans]

type banCounts struct {
	manual, automatic, observed int // in force or ended, but not lifted; allowances count as manual
	lifted                      int
	evidence                    int // bytes
}

func (t banCounts) earned() int { return t.automatic + t.observed }

func (t *banCounts) add(ban *Ban, sign int) {
	switch {
	case ban == nil:
		return
	case ban.Lifted:
		t.lifted += sign
	case ban.Origin.ByHand():
		t.manual += sign
	case ban.Origin == Observed:
		t.observed += sign
	default:
		t.automatic += sign
	}
	t.evidence += sign * ban.evidenceSize()
}

// rangeBans are the records of one range, in order of site, so that a range on many sites is quick to search.
type rangeBans []*Ban

func bySite(a, b *Ban) int { return cmp.Compare(SiteOf(a.Site), SiteOf(b.Site)) }

// on returns the records of one site, under any of its names.
func (r rangeBans) on(site string) rangeBans {
	site = SiteOf(site)
	r = r[sort.Search(len(r), func(i int) bool { return SiteOf(r[i].Site) >= site }):]
	return r[:sort.Search(len(r), func(i int) bool { return SiteOf(r[i].Site) > site })]
}

// binding yields the records of all sites, and the site's own.
func (r rangeBans) binding(site string) iter.Seq[*Ban] {
	return func(yield func(*Ban) bool) {
		for _, name := range [...]string{"", site} {
			for _, ban := range r.on(name) {
				if !yield(ban) {
					return
				}
			}
		}
	}
}

func (b *banTable) all(match func(*Ban) bool) []*Ban { return collect(b.index.Load().All(), match) }

func (b *banTable) within(prefix netip.Prefix, match func(*Ban) bool) []*Ban {
	return collect(b.index.Load().Subnets(prefix), match)
}

func collect(ranges iter.Seq2[netip.Prefix, rangeBans], match func(*Ban) bool) (found []*Ban) {
	for _, bans := range ranges {
		for _, ban := range bans {
			if match(ban) {
				found = append(found, ban)
			}
		}
	}
	return found
}

func (b *banTable) find(key BanKey) *Ban {
	bans, _ := b.index.Load().Get(key.Prefix)
	for _, ban := range bans.on(key.Site) {
		if ban.BanKey == key {
			return ban
		}
	}
	return nil
}

// fits reports whether bans can be added without passing a cap, or passing it further.
func (b *banTable) fits(bans map[BanKey]*Ban) bool {
	after := b.held
	for key, ban := range bans {
		after.add(b.find(key), -1)
		after.add(ban, +1)
	}
	return after.manual <= max(b.held.manual, MaxManualBans) && after.earned() <= max(b.held.earned(), MaxAutomaticBans)
}

// admits reports whether ban may take the place of old, which may be nil. An unban always may.
func (b *banTable) admits(ban, old *Ban) bool {
	switch {
	case old != nil && (ban.Lifted || !old.Lifted):
		return true
	case ban.Lifted:
		return b.held.lifted < overdraft*maxLiftedBans
	case ban.Origin.ByHand():
		return b.held.manual < overdraft*MaxManualBans
	}
	return b.held.earned() < overdraft*MaxAutomaticBans
}

// edit publishes an index with drop removed, and with put added where it is sound
// and supersedes. It returns the records that it added.
func (b *banTable) edit(put, drop []*Ban) (added []*Ban) {
	changes := map[BanKey]*Ban{} // nil: dropped
	for _, ban := range drop {
		b.held.add(ban, -1)
		changes[ban.BanKey] = nil
	}
	for _, ban := range put {
		if !ban.valid() {
			continue
		}
		old, changed := changes[ban.BanKey]
		if !changed {
			old = b.find(ban.BanKey)
		}
		if ban.Supersedes(old) && b.admits(ban, old) {
			ban = ban.clipped(b.held.evidence > maxEvidence)
			b.held.add(old, -1)
			b.held.add(ban, +1)
			changes[ban.BanKey], added = ban, append(added, ban)
		}
	}
	b.publish(changes)
	return added
}

// publish rewrites each range once, however many of its records change.
func (b *banTable) publish(changes map[BanKey]*Ban) {
	fresh := map[netip.Prefix]rangeBans{}
	for key, ban := range changes {
		bans := fresh[key.Prefix]
		if ban != nil {
			bans = append(bans, ban)
		}
		fresh[key.Prefix] = bans
	}
	index := b.index.Load()
	bulk := len(fresh) > 1+index.Size()/bulkShare
	if bulk {
		index = index.Clone()
	}
	for prefix, bans := range fresh {
		rewrite := func(old rangeBans, _ bool) (rangeBans, bool) {
			kept := slices.DeleteFunc(slices.Clone(old), func(ban *Ban) bool {
				_, changed := changes[ban.BanKey]
				return changed
			})
			kept = append(kept, bans...)
			slices.SortFunc(kept, bySite)
			return kept, len(kept) == 0
		}
		if bulk {
			index.Modify(prefix, rewrite)
		} else {
			index = index.ModifyPersist(prefix, rewrite)
		}
	}
	b.index.Store(index)
}
