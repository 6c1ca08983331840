package ledger

import (
	"strings"
	"sync"
	"time"
)

const maxSwarms = 4096

// swarmBoard lists the sites whose swarm defence is on. It lives here so that a
// reload neither ends the defence nor announces it twice.
type swarmBoard struct {
	mu    sync.Mutex
	until map[string]time.Time
}

// HoldSwarm keeps site's defence on until the given time, and reports whether that switched it on.
func (l *Ledger) HoldSwarm(site string, until time.Time) (started bool) {
	s := &l.swarms
	s.mu.Lock()
	defer s.mu.Unlock()
	old, on := s.until[site]
	if !on && len(s.until) >= maxSwarms || old.After(until) {
		return false
	}
	if s.until == nil {
		s.until = map[string]time.Time{}
	}
	s.until[strings.Clone(site)] = until
	return !on
}

// InSwarm reports whether site's defence is on.
func (l *Ledger) InSwarm(site string, now time.Time) bool {
	l.swarms.mu.Lock()
	defer l.swarms.mu.Unlock()
	return l.swarms.until[site].After(now)
}

// EndSwarms returns, once each, the sites whose defence has run out.
func (l *Ledger) EndSwarms(now time.Time) (sites []string) {
	l.swarms.mu.Lock()
	defer l.swarms.mu.Unlock()
	for site, until := range l.swarms.until {
		if !until.After(now) {
			delete(l.swarms.until, site)
			sites = append(sites, site)
		}
	}
	return sites
}
