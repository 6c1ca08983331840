package site

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/lru"
)

// These cap the fetches of each kind that found no new rules, or have not ended: those for one network's requests, and for all.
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
	budgets  ledger.Scope               // this config's alone
	holders  *lru.Table[digest, string] // the first host to have each file
	reported atomic.Int64               // how often a host that is not distinct has wanted a place on the board

	mu      sync.Mutex // taken after a site's
	founder string     // the first host with rules; it has nobody to differ from
	index
}

// fetchKind tells apart the fetches that must not use up each other's budget.
type fetchKind uint8

const (
	firstFetch   fetchKind = iota // of a new host, which most invented ones are
	delayedFetch                  // of a host that is still wanted a while after its first did not fit
	laterFetch                    // of a host that has been asked before
)

func newPool(pattern string) *pool {
	return &pool{
		scope: ledger.ScopeOf(ledger.SiteOf(pattern)), holders: lru.New[digest, string](4 * maxStored),
		budgets: ledger.Scope(rand.Uint64()), index: index{hosts: map[string]bool{}},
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

// take charges one fetch to its kind's budget if it fits, and returns the way to undo that.
// Those that a bot's verdict awaits have budgets apart from browsers', which are in the background.
func (p *pool) take(l *ledger.Ledger, kind fetchKind, awaited bool, d Demand, period time.Duration) (fits bool, refund func()) {
	all := &ledger.Limit{Name: "fetches", Table: ledger.Lanes, Per: ledger.PerScope, Max: budgetFetches, Span: period, ShareFrom: ledger.Never}
	network := &ledger.Limit{Name: "fetches", Table: ledger.Brief, Per: ledger.PerNetwork, Max: networkFetches, Span: period, ShareFrom: ledger.Never}
	who := &ledger.Who{Scope: p.budgets.With(uint64(kind)), Address: d.Client}
	if awaited {
		who.Scope = who.Scope.With('a')
	}
	charge := func(n int) {
		l.Add(all, who, n, d.Time)
		l.Add(network, who, n, d.Time)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.Usage(all, who, nil, d.Time).Reached || l.Usage(network, who, nil, d.Time).Reached {
		return false, func() {}
	}
	charge(1)
	return true, func() { charge(-1) }
}
