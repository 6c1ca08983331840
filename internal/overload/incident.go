package overload

import (
	"math"
	"time"
)

// stage is how far an incident has come. From draining on, it is an overload.
type stage uint8

const (
	watching stage = iota // measures how slow the site is
	delaying              // delays requests and refuses none, to see whether that makes it faster
	draining              // lets next to nothing in, until the site has worked off its backlog
	probing               // lets in half of what the site can do, to learn its usual speed
	holding               // lets in a little more than it can do
)

const (
	// headroom is how much slower than usual the site is kept, so that no worker idles.
	headroom = 1.5
	// quiet is how long nobody must have waited for an overload to end. It bridges a crawler's pauses.
	quiet = 30 * time.Second
	// giveUp ends an overload in which the site stays slow, with nobody to hold back.
	giveUp = 10 * time.Minute
)

// incident is a spell in which a site is slow, from the first suspicion to the end.
type incident struct {
	stage  stage
	cohort *cohort
	queue

	began, staged    moment // the incident; this stage
	heldAt, slowAt   moment // the last wait; the last slow window
	entered, answers int    // in this stage
	slow, quick      addressSet
	slowPages        int

	inFlight  int     // at the first slow answers
	crowd     float64 // how many of those were pages
	before    times   // while watching
	delayed   times   // while delaying
	rate      float64 // requests a second that the site can take, beside the unqueued
	probeRate float64 // at the last probe
	nextProbe moment
}

func (in *incident) note(t Ticket, took, slow time.Duration, inFlight int) {
	if t.class != Unqueued {
		in.answers++
	}
	if took > slow {
		in.slow |= t.address
		// Among quick pages, the one that raised the suspicion may have been a stray, ahead of the others.
		if in.slowPages++; in.slowPages == 3 && in.quick != 0 && inFlight > in.inFlight {
			in.inFlight, in.crowd = inFlight, in.crowd+float64(inFlight-in.inFlight)
		}
	} else if took < slow/2 {
		in.quick |= t.address
	}
}

// widespread reports whether the site is slow for all, and not only for a few who ask for slow pages.
func (in *incident) widespread(now moment) bool {
	return in.slow.len() > many || now-in.staged >= 2*time.Second && in.slow.len() > 4*(in.quick&^in.slow).len()
}

// advance moves the clock, and makes every decision that is due.
func (l *Limiter) advance(now moment) {
	l.now = max(l.now, now)
	if length := l.now - l.window.start; length >= 2*time.Second || length >= time.Second/4 && l.window.entered >= many {
		l.closeWindow(length)
	}
	if in := l.incident; in != nil {
		l.steer(in)
		l.dispatch(in)
	}
}

func (l *Limiter) closeWindow(length time.Duration) {
	w := l.window
	l.window = window{start: l.now}
	if w.n > 0 {
		l.recent = max(w.mean(), l.recent*3/4)
	}
	// By Little's law. The count in flight alone would include long polls.
	crowd := min(float64(l.inFlight), float64(w.entered)*float64(w.mean())/float64(length))
	slow := w.mean() > l.slow()
	switch {
	case l.incident == nil && slow && crowd >= many:
		l.suspect(w.mean(), crowd)
	case l.incident == nil:
		l.learn(w, length, l.inFlight >= many)
	case slow:
		l.incident.slowAt = l.now
	}

	// The more traffic has grown, the likelier it is the cause, and the faster the backlog grows.
	silent, patience := l.now-l.silence.since, 10*time.Second
	switch {
	case l.calmPages*silent.Seconds() <= many*l.calmSeconds: // such a gap between pages may be chance
	case l.surge(4, w.entered, length):
		patience = 2 * time.Second
	case l.surge(2, w.entered, length):
		patience = 4 * time.Second
	}
	if l.silence.addresses.len() >= many && silent > max(patience, l.slow()) && l.since.Load() == nil {
		if l.recent = silent; l.incident == nil {
			l.suspect(silent, 0)
		}
		l.begin(l.incident)
	}
}

func (l *Limiter) suspect(took time.Duration, crowd float64) {
	l.incident = &incident{began: l.now - took, heldAt: l.now, slowAt: l.now, inFlight: l.inFlight, crowd: crowd}
	l.moveTo(watching, 0)
}

func (l *Limiter) begin(in *incident) {
	since := l.epoch.Add(in.began)
	l.since.Store(&since)
	l.moveTo(draining, 1)
}

func (l *Limiter) end(in *incident) {
	l.incident, l.block, l.costly = nil, times{}, 0
	l.since.Store(nil)
	l.dispatch(in)
}

func (l *Limiter) moveTo(next stage, limit float64) {
	in := l.incident
	from, period := l.now, min(max(time.Second, l.usual), 3*time.Second)
	switch next {
	case watching:
		period = 2 * time.Second
	case delaying:
		from, period = from+in.delay(), 2*time.Second
	}
	in.stage, in.staged, in.cohort = next, l.now, &cohort{from: from, until: from + period}
	in.limit, in.full, in.entered, in.answers = max(1, limit), false, 0, 0
}

// delay is enough to halve the number in flight, if the clients wait for each answer before they ask again.
func (in *incident) delay() time.Duration {
	page := in.before.mean()
	return min(max(page/2, page-time.Second), maxWait[First])
}

func (l *Limiter) steer(in *incident) {
	switch idle := l.now - in.heldAt; {
	case idle > giveUp:
		l.usual = l.recent
		l.end(in)
	case min(idle, l.now-in.slowAt) > max(quiet, 15*l.usual):
		l.end(in)
	case in.stage < draining && in.delayed.n == 0 && l.backlogGrows(in) && in.widespread(l.now):
		l.begin(in)
	case !in.cohort.finished(l.now, l.lease(), l.rough(in)):
	case in.stage < draining:
		l.findCause(in, in.cohort.times)
	default:
		l.adjust(in, in.cohort)
	}
}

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

// surged reports whether the slowness came with clearly more traffic.
func (l *Limiter) surged(in *incident) bool {
	// Less what chance may have added.
	return l.surge(1.5, in.entered-int(2*math.Sqrt(float64(in.entered))), l.now-in.staged)
}

// backlogGrows reports whether requests go on piling up. On a site
// that has room they stop doing so soon after the first slow answers.
func (l *Limiter) backlogGrows(in *incident) bool {
	growth := 2.0
	// Delaying, and its end, make the number in flight swing.
	if in.before.n == 0 && l.surged(in) {
		growth = 0.25
	}
	return (in.slowPages >= 3 || in.quick == 0) && float64(l.inFlight-in.inFlight) > growth*in.crowd+4*math.Sqrt(in.crowd)
}

// findCause decides about a site that is slow with a steady number in flight. Either
// it has room, or its clients wait for each answer before they ask again.
func (l *Limiter) findCause(in *incident, pages times) {
	switch {
	case in.stage == delaying:
		// With nobody to delay, all that there is to go by is whether the slowness came with more traffic.
		if l.surged(in) && (pages.fasterThan(in.before) || !in.full && l.calmSeconds > 10) {
			l.begin(in)
			return
		}
		// It may have recovered by itself, or a growing backlog may hide the gain. What follows the delay will tell.
		if in.delayed = pages; in.before.fasterThan(pages) {
			in.delayed = times{} // it has not settled yet
		}
		l.moveTo(watching, 0)
	case in.delayed.n == 0 && pages.mean() <= l.slow(), !in.widespread(l.now):
		l.end(in)
	case in.delayed.n == 0:
		in.before = pages
		l.moveTo(delaying, float64(l.inFlight)/2)
	case in.delayed.fasterThan(pages):
		l.begin(in)
	default:
		l.usual = pages.mean()
		l.end(in)
	}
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
