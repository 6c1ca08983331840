package overload

import (
	"math"
	"time"
)

// headroom is how much slower than usual the site is kept, so that no worker idles.
const headroom = 1.5

// rough is the mean past which this stage needs no precise one.
func (l *Limiter) rough(in *incident) time.Duration {
	switch in.stage {
	case draining:
		return 0
	case probing:
		return 2 * l.usual
	}
	return math.MaxInt64
}

// adjust sets the limit, by how long pages took under the last one.
func (l *Limiter) adjust(in *incident, pages *cohort) {
	// Too low a usual time would leave the site idle, so chance is given the other way.
	took := max(pages.mean(), time.Microsecond)
	if in.stage == probing {
		took += time.Duration(float64(took) * pages.margin())
	} else if pages.pending > 0 && took < l.usual/2 {
		took = l.lease() // only the cached pages have come back
	}
	ratio := float64(took) / float64(max(l.usual, 1))
	rate := math.Ceil(in.limit) / took.Seconds()
	answered := float64(in.answers) / (l.now - in.staged).Seconds()
	// By Little's law, this many in flight just keep the site busy.
	busy := func() float64 { return in.rate * l.usual.Seconds() }
	probe := func(most float64) { l.moveTo(probing, math.Floor(min(busy()/2, most))) }
	switch {
	case in.stage == draining:
		in.rate = answered
		probe(math.Inf(1))
	case in.stage == probing:
		saturated := in.limit > 1 && (rate > 0.7*in.rate || ratio < 0.75)
		// What holding back has not cured is not the load's doing. And a cached page
		// may have ended the draining early, so that the backlog was answered only now.
		l.usual, l.costly, in.rate = took, pages.costly(), max(in.rate, rate, answered)
		switch {
		case saturated:
			probe(in.limit / 2)
		case ratio > 2:
			probe(2 * in.limit)
		default:
			in.probeRate, in.nextProbe = in.rate, l.now+max(quiet, 10*(l.now-in.staged))
			l.moveTo(holding, headroom*busy())
		}
	case !in.full:
		l.moveTo(holding, in.limit)
	case ratio < 1.2: // it has room to spare
		l.moveTo(holding, max(in.limit+0.5, 2*in.limit-1))
	default:
		if in.rate = rate; l.now > in.nextProbe || rate < in.probeRate/2 {
			probe(in.limit)
		} else {
			l.moveTo(holding, in.limit*math.Sqrt(headroom/ratio))
		}
	}
}
