package site

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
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

// Demand is a request that is to be judged by a site's rules.
type Demand struct {
	Time     time.Time
	Client   netip.Addr
	Verified bool // such a crawler invents no hosts
}

// Due reports whether it is time to ask s for its robots.txt.
func (s *Site) Due(now time.Time) bool {
	clockSetBack := now.UnixNano() < s.askedAt.Load()-int64(time.Minute)
	return (now.UnixNano() >= s.dueAt.Load() || clockSetBack) && s.asking.Load() == nil
}

// Want starts whatever is due to bring the rules of s up to date. It calls source only if a
// fetch is due, and before it returns. If that gives nil, it looks only in the store.
func (c *Cache) Want(s *Site, d Demand, source func() Source) {
	s.firstRestore.Do(func() { c.startRestoring(s) })
	// Otherwise every reader of a host that is past its budget would take the pool's lock.
	if s.Due(d.Time) && d.Time.Sub(time.Unix(0, s.skippedAt.Load())).Abs() >= soon {
		c.startAsking(s, d, source(), false)
	}
}

// Need is Want with a short wait for the result. It returns the site as it then is.
func (c *Cache) Need(ctx context.Context, s *Site, d Demand, source func() Source) *Site {
	s.firstRestore.Do(func() { c.startRestoring(s) })
	// A stored copy may show that the host is genuine, which frees its fetch of any budget.
	s.restoring.await(ctx, overdueWait)
	if s.Due(d.Time) {
		c.startAsking(s, d, source(), true)
	}
	s.asking.await(ctx, time.Duration(s.patience.Load()))
	if s.RulesUnavailable() {
		s.asking.await(ctx, firstWait)
	}
	if !s.Robots().binds() {
		s.restoring.await(ctx, firstWait)
	}
	return s.current.Load()
}

// startAsking fetches the rules of s if they are due, unless s may be invented and the budget for that is spent.
func (c *Cache) startAsking(s *Site, d Demand, source Source, awaited bool) {
	if source == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.Due(d.Time) {
		return
	}
	kind, period, patience := laterFetch, min(time.Minute, c.opts.Refresh), time.Duration(0)
	switch {
	case s.answer.outcome == unasked:
		kind, period, patience = firstFetch, time.Minute, restoredWait
		if d.Time.Sub(cmp.Or(s.firstSkipped, d.Time)) >= soon {
			kind = delayedFetch
		}
	case s.wasRead || !s.HasRules() || d.Time.UnixNano() > s.dueAt.Load()+int64(c.opts.Refresh):
		patience = overdueWait
	}
	fits, refund := true, func() {}
	if !s.genuine() && !d.Verified {
		fits, refund = s.pool.take(c.opts.Ledger, kind, awaited, d, period)
	}
	// Reading a file costs the site nothing, if no probe goes with it.
	if !fits && c.opts.File == "" {
		s.firstSkipped = cmp.Or(s.firstSkipped, d.Time)
		if !awaited {
			s.skippedAt.Store(d.Time.UnixNano())
		}
		return
	}
	if s.history == unreadable {
		s.history = reading
		c.startRestoring(s)
	}
	s.patience.Store(int64(patience))
	c.start(&s.asking, func() {
		if c.ask(s, source, fits && kind != laterFetch); s.genuine() {
			refund()
		}
	})
}

func (c *Cache) ask(s *Site, source Source, probe bool) {
	ctx, cancel := context.WithTimeoutCause(c.ctx, fetchTimeout, errors.New("the site did not answer in time"))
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
	c.update(s, s.Robots(), now)
	s.wasRead = false
}

// noteRead brings the next fetch forward, since a client that reads an edit obeys it at once.
func (c *Cache) noteRead(s *Site) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wasRead = true
	s.dueAt.Store(min(s.dueAt.Load(), s.askedAt.Load()+int64(soon)))
}
