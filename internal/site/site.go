// Package site holds what the gate knows about each host: its robots.txt, the
// versions before it, and what its browsers have been seen to send.
//
// A host's rules have one source: robots_file, or the gate's own request (ask.go).
// refresh.go says when to ask, update.go what an answer changes, and history.go keeps
// it in the store. pool.go bounds what a client gains by inventing hosts.
package site

import (
	"cmp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/publicsuffix"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// Site is one host. It is safe for concurrent use, and reading it takes no lock.
type Site struct {
	Name string
	// Scope keys every allowance. A host shares it with its www twin, and with
	// the other hosts of a catch-all or wildcard unless it has rules of its own.
	Scope ledger.Scope
	// HostScope is this host's alone. Earlier versions stored their marks under it.
	HostScope ledger.Scope

	*state
}

// state is what changes. A host whose Scope changes gets a new Site with the same state.
type state struct {
	pool    *pool // nil if the config names the host
	current atomic.Pointer[Site]

	robots      atomic.Pointer[Robots]
	distinct    atomic.Bool // no other host of its pool had these rules before it
	readsHidden atomic.Bool
	seen        atomic.Int64 // when it was last asked for, in Unix seconds
	// When browsers' fetch metadata was last noted, in Unix seconds. A visit that
	// goes round a CDN must not vouch for what comes through it.
	notedDirect, notedProxied atomic.Int64

	askedAt, dueAt    atomic.Int64 // Unix nanoseconds, written under mu
	skippedAt         atomic.Int64 // when a fetch that nobody waits for last did not fit its budget
	patience          atomic.Int64 // how long requests wait for asking, if they have a copy to go by
	asking, restoring task
	firstRestore      sync.Once

	// These are guarded by the cache's mutex.
	charged []*version
	dropped bool

	mu           sync.Mutex
	answer       Answer    // the latest to the gate's own request
	failures     int       // in a row
	firstSkipped time.Time // when a fetch first did not fit its budget
	wasRead      bool      // a client has asked for robots.txt since the gate did

	history  historyState
	stored   *Robots // what the store holds
	storedAt time.Time

	mayReport bool    // it has a place on the board
	linted    *digest // of the file whose mistakes are there
}

// New returns a site whose robots.txt is robots. Nil means no rules.
func New(name string, robots *Robots) *Site {
	s := &Site{Name: strings.Clone(name), HostScope: ledger.ScopeOf(name), state: new(state)}
	s.Scope = s.OwnScope()
	s.current.Store(s)
	s.robots.Store(cmp.Or(robots, noRules))
	return s
}

// Robots returns the copy in force, which is never nil.
func (s *Site) Robots() *Robots { return s.robots.Load() }

// HasRules reports whether an answer of the site, or a stored copy, is in force.
func (s *Site) HasRules() bool { return s.Robots().isCopy() }

// RulesUnavailable reports whether the host has yet to answer, or fail to answer, a first request for its
// robots.txt, and has no stored copy. That request is under way, or did not fit its pool's budget.
func (s *Site) RulesUnavailable() bool { return s.Robots() == notYet }

// ReadsHidden reports whether requests for /robots.txt go round the gate.
func (s *Site) ReadsHidden() bool { return s.readsHidden.Load() }

// NoteMetadata calls note until it succeeds, and then rests for ten minutes, so that few requests write to the ledger.
func (s *Site) NoteMetadata(proxied bool, now time.Time, note func() bool) {
	const rest = 10 * 60
	last := &s.notedDirect
	if proxied {
		last = &s.notedProxied
	}
	if since := now.Unix() - last.Load(); (since >= rest || since < 0) && note() {
		last.Store(now.Unix())
	}
}

// OwnScope is the Scope that the host would have if the config named it.
func (s *Site) OwnScope() ledger.Scope { return ledger.ScopeOf(ledger.SiteOf(s.Name)) }

// Scopes lists where the host's marks may lie, as its Scope may have been another when they were made.
func (s *Site) Scopes() [3]ledger.Scope {
	if s.pool == nil {
		return [...]ledger.Scope{s.Scope, s.HostScope, s.Scope}
	}
	return [...]ledger.Scope{s.OwnScope(), s.HostScope, s.pool.scope}
}

// genuine reports whether the host cannot be one of endlessly many that a client made up.
func (s *Site) genuine() bool { return s.pool == nil || s.distinct.Load() }

// Canonical returns the site that a Host header names: lower case, with no port
// and no final dot. The client chooses those, and must not get a new site by them.
func Canonical(host string) string {
	const maxName = 253
	if colon := strings.LastIndexByte(host, ':'); colon >= 0 {
		if bracket := strings.LastIndexByte(host, ']'); colon > bracket && (bracket >= 0 || strings.IndexByte(host, ':') == colon) {
			host = host[:colon]
		}
	}
	host = strings.TrimRight(host[:min(len(host), maxName)], ".")
	if host == "" {
		// The empty name stands for every site, in bans and elsewhere.
		return "-"
	}
	return strings.ToLower(host)
}

// Domain returns what browsers take for a canonical host's site: example.com for api.example.com.
func Domain(host string) string {
	if domain, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return domain
	}
	return host
}
