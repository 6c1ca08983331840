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

	began, staged    time.Time // the incident; this stage
	heldAt, slowAt   time.Time // the last wait; the last slow window
	entered, answers int       // in this stage
	slow, quick      addressSet

	inFlight  int     // at the first suspicion
	crowd     float64 // how many of those were pages
	before    times   // while watching
	delayed   times   // while delaying, if that seemed to help
	rate      float64 // requests a second that the site can take, beside the unqueued
	probeRate float64 // at the last probe
	nextProbe time.Time
}

func (in *incident) note(t Ticket, took, slow time.Duration) {
	if t.class != Unqueued {
		in.answers++
	}
	if took > slow {
		in.slow |= t.address
	} else if took < slow/2 {
		in.quick |= t.address
	}
}

// widespread reports whether the site is slow for all, and not only for a few who ask for slow pages.
func (in *incident) widespread(now time.Time) bool {
	return in.slow.len() > many || now.Sub(in.staged) >= 2*time.Second && in.slow.len() > 4*(in.quick&^in.slow).len()
}

// advance moves the clock, and makes every decision that is due.
func (l *Limiter) advance(now time.Time) {
	if now.After(l.now) {
		l.now = now
	}
	if length := l.now.Sub(l.window.start); length >= 2*time.Second || length >= time.Second/4 && l.window.entered >= many {
		l.closeWindow(length)
	}
	if in := l.incident; in != nil {
		l.steer(in)
		l.dispatch(in)
	}
}

func (l *Limiter) closeWindow(length time.Duration) {
	w := l.window
	if l.window = (window{start: l.now}); w.start.IsZero() {
		return
	}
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
	silent, patience := l.now.Sub(l.silence.since), 10*time.Second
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
	l.incident = &incident{began: l.now.Add(-took), heldAt: l.now, slowAt: l.now, inFlight: l.inFlight, crowd: crowd}
	l.moveTo(watching, 0)
}

func (l *Limiter) begin(in *incident) {
	l.since.Store(&in.began)
	l.moveTo(draining, 1)
}

func (l *Limiter) end(in *incident) {
	l.incident, l.block = nil, times{}
	l.since.Store(nil)
	l.dispatch(in)
}

func (l *Limiter) moveTo(next stage, limit float64) {
	in := l.incident
	from, period := l.now, max(time.Second, l.usual)
	switch next {
	case watching:
		period = 2 * time.Second
	case delaying:
		from, period = from.Add(in.delay()), 2*time.Second
	}
	in.stage, in.staged, in.cohort = next, l.now, &cohort{from: from, until: from.Add(period)}
	in.limit, in.full, in.entered, in.answers = max(1, limit), false, 0, 0
}

func (in *incident) delay() time.Duration { return min(in.before.mean()/2, maxWait[First]) }

func (l *Limiter) steer(in *incident) {
	switch idle := l.now.Sub(in.heldAt); {
	case idle > giveUp:
		l.usual = l.recent
		l.end(in)
	case min(idle, l.now.Sub(in.slowAt)) > max(quiet, 15*l.usual):
		l.end(in)
	case in.stage < draining && l.backlogGrows(in) && in.widespread(l.now):
		l.begin(in)
	case !in.cohort.finished(l.now, l.lease(), l.rough(in)):
	case in.stage < draining:
		l.findCause(in, in.cohort.times)
	default:
		l.adjust(in, in.cohort.mean())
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
	return l.surge(1.5, in.entered-int(2*math.Sqrt(float64(in.entered))), l.now.Sub(in.staged))
}

// backlogGrows reports whether requests go on piling up. On a site
// that has room they stop doing so soon after the first slow answers.
func (l *Limiter) backlogGrows(in *incident) bool {
	growth := 2.0
	if l.surged(in) {
		growth = 0.25
	}
	return float64(l.inFlight-in.inFlight) > growth*in.crowd+4*math.Sqrt(in.crowd)
}

// findCause decides about a site that is slow with a steady number in flight. Either
// it has room, or its clients wait for each answer before they ask again.
func (l *Limiter) findCause(in *incident, pages times) {
	if in.stage == watching {
		switch in.before = pages; {
		case pages.mean() <= l.slow() || !in.widespread(l.now):
			l.end(in)
		case in.delayed.n > 0 && in.delayed.fasterThan(pages):
			l.begin(in)
		default:
			l.moveTo(delaying, float64(l.inFlight)/2)
		}
		return
	}
	// With nobody to delay, all that there is to go by is whether the slowness came with more traffic.
	switch faster := pages.fasterThan(in.before); {
	case l.surged(in) && (faster || !in.full && l.calmSeconds > 10):
		l.begin(in)
	case faster:
		// It may have recovered by itself. If the delay did it, it turns slow again.
		in.delayed = pages
		l.moveTo(watching, 0)
	case in.before.fasterThan(pages):
		l.moveTo(watching, 0) // it has not settled yet
	default:
		l.usual = pages.mean()
		l.end(in)
	}
}

// adjust sets the limit, by how long pages took under the last one.
func (l *Limiter) adjust(in *incident, took time.Duration) {
	took = max(took, time.Microsecond)
	ratio := float64(took) / float64(max(l.usual, 1))
	rate := math.Ceil(in.limit) / took.Seconds()
	// By Little's law, this many in flight just keep the site busy.
	busy := func() float64 { return in.rate * l.usual.Seconds() }
	probe := func(most float64) { l.moveTo(probing, math.Floor(min(busy()/2, most))) }
	switch {
	case in.stage == draining:
		in.rate = float64(in.answers) / l.now.Sub(in.staged).Seconds()
		probe(math.Inf(1))
	case in.stage == probing:
		// Whatever holding back has not cured is not the load's doing.
		saturated := in.limit > 1 && (rate > 0.7*in.rate || ratio < 0.75)
		if l.usual, in.rate = took, max(in.rate, rate); saturated || ratio > 2 {
			probe(4 * in.limit)
			return
		}
		in.probeRate, in.nextProbe = in.rate, l.now.Add(max(quiet, 10*l.now.Sub(in.staged)))
		l.moveTo(holding, headroom*busy())
	case !in.full:
		l.moveTo(holding, in.limit)
	case ratio < 1.1:
		l.moveTo(holding, 2*in.limit)
	default:
		if in.rate = rate; l.now.After(in.nextProbe) || rate < in.probeRate/2 {
			probe(in.limit)
		} else {
			l.moveTo(holding, in.limit*math.Sqrt(headroom/ratio))
		}
	}
}
