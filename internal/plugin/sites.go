package plugin

import (
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

const (
	// A bot that reads robots.txt makes the gate read it too, so that it is never
	// held to a copy much older than its own.
	rereadAfter = 5 * time.Second
	// overdueWait is how long a bot waits for the refresh of a site that had been idle.
	overdueWait = 250 * time.Millisecond
)

func (h *Handler) findSite(in *inbound, v *visit.Visit) {
	s := h.sites.Get(in.request.Host, v.Time)
	v.Site = s
	reading := v.Target == "/robots.txt"
	if reading && v.UserAgent == fetchAgent {
		// Our own fetch, come back through a proxy: it must not set off another.
		return
	}
	if h.sites.Due(s, v.Time) || reading && s.Age(v.Time) > rereadAfter {
		in.overdue = s.Age(v.Time) > 2*h.RobotsRefresh.Or(time.Minute)
		h.sites.Refresh(s, v.Time, h.robotsSource(in, s.Name, v.HTTPS))
	}
	if !s.Settled() {
		if url := visit.ParseURL(v.Target); !url.Open() {
			s.Await(in.request.Context(), site.FirstWait)
		}
	}
}

// awaitOverdueRobots keeps the first bot after a quiet night from being judged by yesterday's file.
func (h *Handler) awaitOverdueRobots(in *inbound, v *visit.Visit) (changed bool) {
	if !in.overdue {
		return false
	}
	before := v.Site.Robots()
	v.Site.Await(in.request.Context(), overdueWait)
	return v.Site.Robots() != before
}
