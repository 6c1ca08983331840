package site

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

const (
	// maxCacheBytes is an estimate's cap: a site counts siteBytes, and a robots.txt
	// counts compiledFactor times its length, once however many sites share it.
	maxCacheBytes  = 16 << 20
	siteBytes      = 768
	compiledFactor = 5
)

// CacheOptions configure a Cache.
type CacheOptions struct {
	Refresh time.Duration
	// File is the owner's robots_file, which the source reads in place of asking the site.
	File string
	// Origin tells this directive from another for the same host, whose robots.txt may differ.
	Origin string
	// Wildcard returns the pattern by which the config takes a host that it does not name, and
	// otherwise "". If it is nil, every host counts as named.
	Wildcard func(host string) string
	// Amend, if set, turns a site's robots.txt into the one to publish and enforce. With an error it still returns one.
	Amend func(own []byte) ([]byte, error)
	// IgnoredTraps, if set, lists the traps that a file leaves open.
	IgnoredTraps func(*rules.File) []string

	Ledger *ledger.Ledger // keeps each site's history across reloads and restarts
	Board  *finding.Board
	Now    func() time.Time
	Logger *slog.Logger
}

// Cache holds the sites of one directive and keeps their robots.txt fresh.
// Looking up a known site takes no lock.
type Cache struct {
	opts  CacheOptions
	made  time.Time
	sites sync.Map // name to *state

	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	mu    sync.Mutex // taken after a site's
	bytes int
	users map[*version]int
	pools map[string]*pool
}

// NewCache returns an empty cache. It starts nothing until a site's rules are needed.
func NewCache(opts CacheOptions) *Cache {
	c := &Cache{opts: opts, made: opts.Now(), users: map[*version]int{}, pools: map[string]*pool{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Close ends the fetches in flight and waits for them. The sites stay usable.
func (c *Cache) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.tasks.Wait()
}

// Get returns the site that a Host header names. It asks nobody: see [Cache.Need].
func (c *Cache) Get(host string, now time.Time) *Site {
	name := Canonical(host)
	known, ok := c.sites.Load(name)
	if !ok {
		// Its first request does not count as being seen, so a flood of names that are
		// each used once only ever pushes out its own kind.
		return c.add(name)
	}
	s := known.(*state)
	if second := now.Unix(); s.seen.Load() != second {
		s.seen.Store(second)
	}
	return s.current.Load()
}

// Known returns the site that a Host header names, or nil if the cache does not hold it.
func (c *Cache) Known(host string) *Site {
	if known, ok := c.sites.Load(Canonical(host)); ok {
		return known.(*state).current.Load()
	}
	return nil
}

func (c *Cache) add(name string) *Site {
	s, pattern := New(name, notYet), ""
	if c.opts.Wildcard != nil {
		pattern = c.opts.Wildcard(name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if pattern != "" {
		if c.pools[pattern] == nil {
			c.pools[pattern] = newPool(pattern)
		}
		s.pool = c.pools[pattern]
		s.Scope = s.pool.scope
	}
	if known, ok := c.sites.LoadOrStore(s.Name, s.state); ok {
		return known.(*state).current.Load()
	}
	c.bytes += siteBytes
	c.makeRoom(s.state)
	return s
}

// Fixed is Get for sites whose robots.txt never changes, as in a replay. It calls
// load for a new site, and is not safe for concurrent use.
func (c *Cache) Fixed(host string, now time.Time, load func(name string) (*Robots, error)) (*Site, error) {
	s := c.Get(host, now)
	if s.RulesUnavailable() {
		robots, err := load(s.Name)
		if err != nil {
			return nil, err
		}
		c.install(s, c.amended(s, robots.own))
	}
	return s.current.Load(), nil
}

// weigh counts the files that s holds now, in place of those that it held.
func (c *Cache) weigh(s *Site) {
	held := s.Robots().held()
	c.mu.Lock()
	defer c.mu.Unlock()
	if !s.dropped {
		c.charge(s.state, held)
		c.makeRoom(s.state)
	}
}

func (c *Cache) charge(s *state, held []*version) {
	for _, e := range held {
		if c.users[e]++; c.users[e] == 1 {
			c.bytes += compiledFactor * len(e.body)
		}
	}
	for _, e := range s.charged {
		if c.users[e]--; c.users[e] == 0 {
			c.bytes -= compiledFactor * len(e.body)
			delete(c.users, e)
		}
	}
	s.charged = held
}

// makeRoom drops the sites that may be invented before the others, and of each kind those seen least recently.
func (c *Cache) makeRoom(keep *state) {
	if c.bytes <= maxCacheBytes {
		return
	}
	type sighting struct {
		site *Site
		rank int64
	}
	var others []sighting
	for _, value := range c.sites.Range {
		if other := value.(*state); other != keep {
			found := sighting{other.current.Load(), other.seen.Load()}
			if found.site.genuine() {
				found.rank += 1 << 62
			}
			others = append(others, found)
		}
	}
	slices.SortFunc(others, func(a, b sighting) int { return cmp.Compare(a.rank, b.rank) })
	for _, other := range others {
		if c.bytes <= maxCacheBytes*3/4 || c.bytes <= maxCacheBytes*15/16 && other.site.genuine() {
			break
		}
		c.sites.Delete(other.site.Name)
		c.charge(other.site.state, nil)
		c.bytes -= siteBytes
		other.site.dropped = true
	}
}
