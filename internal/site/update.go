package site

import (
	"cmp"
	"time"
)

// update puts in force what the site's latest answer makes of held, and stores and reports it,
// unless the store may yet know better. The site's mutex is held.
func (c *Cache) update(s *Site, held *Robots, now time.Time) {
	if s.answer.outcome != unasked && s.answer.outcome != failed {
		held = c.answered(s, held, now)
	}
	if !held.equal(s.Robots()) {
		c.install(s, held)
	}
	if s.answer.outcome == unasked {
		return
	}
	s.robots.CompareAndSwap(notYet, noRules)
	if s.history == restored {
		c.save(s, now)
	}
	if s.history != reading {
		c.report(s)
	}
}

// answered takes new rules at once, but their loss must last, as it may be a deployment's.
func (c *Cache) answered(s *Site, held *Robots, now time.Time) *Robots {
	lost := s.answer.outcome != served && held.own.binds()
	if lost || !held.missingSince.IsZero() {
		held = new(*held)
		held.missingSince = cmp.Or(held.missingSince, now)
		if s.wasRead {
			// That client may have been told that there are no rules.
			held.remember(noRules.version, now)
		}
	}
	if lost && now.Sub(held.missingSince) < min(max(10*c.opts.Refresh, soon), 10*time.Minute) {
		return held
	}
	return held.Next(c.amended(s, s.answer.version), now)
}

func (c *Cache) install(s *Site, robots *Robots) {
	// Placed first, so that no request meets the rules under the Scope from before them.
	if s.pool != nil {
		s.pool.place(s, robots)
	}
	s.robots.Store(robots)
	c.weigh(s)
}

// amended returns own with the file that is published in its place. What the gate cannot publish, it does not enforce.
func (c *Cache) amended(s *Site, own *version) *Robots {
	if c.opts.Amend == nil || s.ReadsHidden() || s.answer.outcome == moved && !own.binds() {
		return &Robots{version: own, own: own}
	}
	body, _ := c.opts.Amend(own.body) // lint tells the owner of the error
	return &Robots{version: versionOf(body), own: own}
}
