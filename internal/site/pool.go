package site

import (
	"cmp"
	"iter"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/lru"
)

// These cap each budget's fetches in a minute: those for one network's requests, and for all.
const (
	networkFetches = 20
	budgetFetches  = 60
)

// AnyHost is the pattern of a site that takes every host.
const AnyHost = "*"

// WildcardFor returns the first of a config's host patterns that takes host, or AnyHost; and "" if one names it.
func WildcardFor(host string, patterns iter.Seq[string]) string {
	found := AnyHost
	for pattern := range patterns {
		if strings.EqualFold(strings.Trim(pattern, "[]"), strings.Trim(host, "[]")) && !strings.Contains(host, "*") {
			return ""
		}
		if rest, wild := strings.CutPrefix(pattern, "*."); wild && found == AnyHost {
			if _, parent, _ := strings.Cut(host, "."); strings.EqualFold(rest, parent) {
				found = strings.ToLower(pattern)
			}
		}
	}
	return found
}

// pool is the hosts that a config takes by one pattern, of which a client can invent
// any number. Only rules that no other has show a host to be a site of its own. The
// rest share one Scope, and budgets of fetches.
type pool struct {
	scope    ledger.Scope
	holders  *lru.Table[digest, string] // the first host to have each file
	reported atomic.Int64               // how often a host that is not distinct has wanted a place on the board

	mu      sync.Mutex // taken after a site's
	founder string     // the first host with rules; it has nobody to differ from
	budgets map[budgetKey]*budget
	index
}

// fetchKind tells apart the fetches that must not use up each other's budget.
type fetchKind uint8

const (
	firstFetch   fetchKind = iota // of a new host, which most invented ones are
	delayedFetch                  // of a host that is still wanted a while after its first did not fit
	laterFetch                    // of a host that has been asked before
)

type budgetKey struct {
	kind    fetchKind
	awaited bool // a bot's verdict waits for it; browsers' fetches are in the background
}

// budget counts the fetches of one period that found no new rules, or have not ended.
type budget struct {
	until     time.Time
	total     int
	byNetwork map[netip.Prefix]int
}

func newPool(pattern string) *pool {
	return &pool{
		scope: ledger.ScopeOf(ledger.SiteOf(pattern)), holders: lru.New[digest, string](4 * maxStored),
		budgets: map[budgetKey]*budget{}, index: index{hosts: map[string]bool{}},
	}
}

// place works out from its rules whether s is a site of its own.
func (p *pool) place(s *Site, robots *Robots) {
	p.mu.Lock()
	defer p.mu.Unlock()
	holder, view := "", *s
	if robots.own.binds() {
		p.holders.Update(robots.own.digest, func(first *string) {
			*first = cmp.Or(*first, s.Name)
			holder = *first
		})
		p.founder = cmp.Or(p.founder, s.Name)
	}
	s.distinct.Store(holder == s.Name)
	if view.Scope = p.scope; ledger.SameSite(holder, s.Name) && !ledger.SameSite(holder, p.founder) {
		view.Scope = s.OwnScope()
	}
	s.current.Store(&view)
}

// take charges one fetch to a budget if it fits, and returns the way to undo that.
func (p *pool) take(key budgetKey, d Demand, period time.Duration) (fits bool, refund func()) {
	// A client can change the rest of its address for free.
	network, _ := d.Client.Prefix(min(d.Client.BitLen(), 48))
	p.mu.Lock()
	defer p.mu.Unlock()
	b := p.budgets[key]
	if b == nil || d.Time.After(b.until) || d.Time.Before(b.until.Add(-period-time.Minute)) { // the clock may be set back
		b = &budget{until: d.Time.Add(period), byNetwork: map[netip.Prefix]int{}}
		p.budgets[key] = b
	}
	if b.total >= budgetFetches || b.byNetwork[network] >= networkFetches {
		return false, func() {}
	}
	b.total++
	b.byNetwork[network]++
	return true, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		b.total--
		if b.byNetwork[network]--; b.byNetwork[network] == 0 {
			delete(b.byNetwork, network)
		}
	}
}
