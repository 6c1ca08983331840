package report

import (
	"math"
	"sync"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
)

const maxTimelinePoints = 16_384

// timeline is a replay's chart. Its step widens as the logs' span grows, so its size does not.
type timeline struct {
	mu          sync.Mutex
	step        int64
	first, last int64
	names       map[ledger.Scope]string
	points      map[moment]*point
}

type moment struct {
	site ledger.Scope // zero for the other sites
	time int64
}

func newTimeline() *timeline {
	return &timeline{
		step: minute, first: math.MaxInt64, last: math.MinInt64,
		names: map[ledger.Scope]string{}, points: map[moment]*point{},
	}
}

func (l *timeline) add(s *site.Site, now int64, layer band) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.first, l.last = min(l.first, now), max(l.last, now)
	at := moment{s.Scope, floor(now, l.step)}
	p := l.points[at]
	if p == nil {
		p = l.open(s, at)
	}
	p[layer]++
	for len(l.points) > maxTimelinePoints {
		l.widen()
	}
}

func (l *timeline) open(s *site.Site, at moment) *point {
	if _, named := l.names[s.Scope]; !named {
		if len(l.names) < maxSites {
			l.names[s.Scope] = keptName(s.Name)
		} else {
			at.site = 0
		}
	}
	if l.points[at] == nil {
		l.points[at] = new(point)
	}
	return l.points[at]
}

func (l *timeline) widen() {
	l.step = widerStep(l.step, l.step+1)
	wider := make(map[moment]*point, len(l.points)/2)
	for at, p := range l.points {
		at.time = floor(at.time, l.step)
		if held := wider[at]; held != nil {
			*p = p.plus(*held)
		}
		wider[at] = p
	}
	l.points = wider
}

func (l *timeline) collect(into *sheet) {
	l.mu.Lock()
	defer l.mu.Unlock()
	into.step = l.step
	for at, p := range l.points {
		into.site(l.names[at.site]).plot(at.time, *p)
	}
}

func (l *timeline) span() (first, last int64, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.first, l.last, l.first <= l.last
}

// widerStep returns the least round step, of at least the given length, that is a multiple of step.
func widerStep(step, least int64) int64 {
	for _, round := range [...]int64{minute, slot, 15 * minute, 30 * minute, hour, 2 * hour, 6 * hour, 12 * hour} {
		if round >= least && round%step == 0 {
			return round
		}
	}
	wider := max(step, day)
	for wider < least {
		wider *= 2
	}
	return wider
}
