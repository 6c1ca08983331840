package overload

import "time"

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
	if l.since.Swap(nil) != nil {
		l.silence = silence{} // or requests that still hang would begin the next one
	}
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
