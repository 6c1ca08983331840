package site

import "time"

// update takes the site's latest answer. New rules hold at once, but their loss must last, as it may be a deployment's.
func (c *Cache) update(s *Site, now time.Time) {
	held := s.robots.Load()
	if s.answer.outcome == failed {
		s.robots.CompareAndSwap(nil, noRules)
		return
	}
	lost := s.answer.outcome != served && held != nil && held.own.binds()
	if lost && s.missingSince.IsZero() {
		s.missingSince = now
	}
	if s.wasRead && !s.missingSince.IsZero() {
		// That client may have been told that there are no rules.
		c.install(s, held.withEarlier(noRules.version, now))
	}
	if !lost || now.Sub(s.missingSince) >= min(max(10*c.opts.Refresh, soon), 10*time.Minute) {
		s.missingSince = time.Time{}
		c.adopt(s, s.answer.version, now)
	}
}

// adopt puts the site's file in force. The one that it replaces stays for the time of grace.
func (c *Cache) adopt(s *Site, own *version, now time.Time) {
	switch old, published := s.robots.Load(), c.amended(s, own); {
	case old == nil || old == noRules:
		c.install(s, &Robots{version: published, own: own})
	case old.version != published || old.own != own || len(old.Cached(now)) != len(old.earlier):
		c.install(s, old.next(published, own, now))
	}
}

func (c *Cache) install(s *Site, robots *Robots) {
	// Placed first, so that no request meets the rules under the Scope from before them.
	if s.pool != nil {
		s.pool.place(s, robots)
	}
	s.robots.Store(robots)
	c.weigh(s)
}

// amended returns the file that is published in place of own. What the gate cannot publish, it does not enforce.
func (c *Cache) amended(s *Site, own *version) *version {
	if c.opts.Amend == nil || s.ReadsHidden() || s.answer.outcome == moved && !own.binds() {
		return own
	}
	body, _ := c.opts.Amend(own.body) // lint tells the owner of the error
	return versionOf(body)
}

// saveAndReport stores and reports what is now known, unless the store may yet know better.
func (c *Cache) saveAndReport(s *Site, now time.Time) {
	if s.answer.outcome == unasked {
		return
	}
	if s.restored {
		c.save(s, now)
	}
	if s.restored || s.restoreFailed {
		c.report(s)
	}
}
