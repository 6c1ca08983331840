package site

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"
)

const (
	// DefaultRefresh is how often robots.txt is read again unless the owner says otherwise.
	DefaultRefresh = time.Minute

	firstWait    = 2 * time.Second        // for a site's first copy
	restoredWait = 500 * time.Millisecond // for its first answer, where a copy is in force meanwhile
	overdueWait  = 250 * time.Millisecond // for a copy that is known or likely to be out of date

	fetchTimeout = 10 * time.Second
	// soon is the shortest time between fetches that a client can bring about.
	soon = 5 * time.Second
)

// schedule says when a site is asked. It is written under the site's mutex.
type schedule struct {
	askedAt, dueAt    atomic.Int64 // Unix nanoseconds
	skippedAt         atomic.Int64 // when a fetch in the background last did not fit its budget
	patience          atomic.Int64 // how long requests wait for asking
	asking, restoring atomic.Pointer[task]

	firstSkipped time.Time
	failures     int  // in a row
	wasRead      bool // a client has asked for robots.txt since the gate did
}

// Demand is a request that is to be judged by a site's rules.
type Demand struct {
	Time     time.Time
	Client   netip.Addr
	Verified bool // such a crawler invents no hosts
}

// Due reports whether it is time to ask s for its robots.txt.
func (s *Site) Due(now time.Time) bool {
	clockSetBack := now.UnixNano() < s.askedAt.Load()-int64(time.Minute)
	return (now.UnixNano() >= s.dueAt.Load() || clockSetBack) && !s.asking.Load().running()
}

// Want starts whatever is due to bring the rules of s up to date. With a nil source it looks only in the store.
func (c *Cache) Want(s *Site, d Demand, source Source) {
	if d.Time.Sub(time.Unix(0, s.skippedAt.Load())).Abs() >= soon {
		c.startDue(s, d, source, false)
	}
}

// Need is Want with a short wait for the result. It returns the site as it then is.
func (c *Cache) Need(ctx context.Context, s *Site, d Demand, source Source) *Site {
	c.startDue(s, d, source, true)
	restoring, asking := s.restoring.Load(), s.asking.Load()
	restoring.await(ctx, overdueWait)
	asking.await(ctx, time.Duration(s.patience.Load()))
	if s.robots.Load() == nil {
		asking.await(ctx, firstWait)
	}
	if !s.Robots().binds() {
		restoring.await(ctx, firstWait)
	}
	return s.current.Load()
}

func (c *Cache) startDue(s *Site, d Demand, source Source, awaited bool) {
	if source == nil && s.restoring.Load() != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c.startRestoring(s)
	if source == nil || !s.Due(d.Time) {
		return
	}
	kind, patience := laterFetch, time.Duration(0)
	switch {
	case s.answer.outcome == unasked:
		kind, patience = firstFetch, restoredWait
		if !s.firstSkipped.IsZero() && d.Time.Sub(s.firstSkipped) >= soon {
			kind = delayedFetch
		}
	case s.wasRead || !s.HasRules() || d.Time.UnixNano() > s.dueAt.Load()+int64(c.opts.Refresh):
		patience = overdueWait
	}
	s.patience.Store(int64(patience))
	s.asking.Store(c.start(func() { c.fetch(s, d, source, budgetKey{kind, awaited}) }))
}

// fetch asks for the rules of s, unless s may be invented and the budget for that is spent.
func (c *Cache) fetch(s *Site, d Demand, source Source, key budgetKey) {
	// A stored copy may show that the host is genuine.
	s.restoring.Load().await(c.ctx, overdueWait)
	first, refund := key.kind != laterFetch, func() {}
	if !s.genuine() && !d.Verified {
		period := time.Minute
		if !first {
			period = min(period, c.opts.Refresh)
		}
		refund = s.pool.take(key, d, period)
	}
	switch {
	case refund != nil:
		if c.ask(s, source, first); s.genuine() {
			refund()
		}
	case c.opts.File != "":
		c.ask(s, source, false) // which costs the site nothing
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.firstSkipped.IsZero() {
			s.firstSkipped = d.Time
		}
		if !key.awaited {
			s.skippedAt.Store(d.Time.UnixNano())
		}
	}
}

func (c *Cache) ask(s *Site, source Source, probe bool) {
	ctx, cancel := context.WithTimeout(c.ctx, fetchTimeout)
	defer cancel()
	answer := source(ctx, probe)
	if c.ctx.Err() != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now, pause := c.opts.Now(), c.opts.Refresh
	if answer.outcome == failed {
		// Most failures are a restart of the site, which should not leave it without rules for long.
		pause = min(pause, soon<<min(s.failures, 10))
		s.failures++
	} else {
		s.failures = 0
	}
	s.askedAt.Store(now.UnixNano())
	s.dueAt.Store(now.Add(pause).UnixNano())
	if probe || c.opts.File == "" {
		s.readsHidden.Store(answer.metNoGate)
	}
	s.answer = answer
	c.update(s, now)
	s.wasRead = false
	c.saveAndReport(s, now)
}

// noteRead brings the next fetch forward, since a client that reads an edit obeys it at once.
func (c *Cache) noteRead(s *Site) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wasRead = true
	s.dueAt.Store(min(s.dueAt.Load(), s.askedAt.Load()+int64(soon)))
}
