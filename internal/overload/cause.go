package overload

import (
	"math"
	"time"
)

func (in *incident) note(t Ticket, took, slow time.Duration, inFlight int) {
	if t.class.mayWait() {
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

// delay is enough to halve the number in flight, if the clients wait for each answer before they ask again.
func (in *incident) delay() time.Duration {
	page := in.before.mean()
	return min(max(page/2, page-time.Second), maxWait[First])
}
