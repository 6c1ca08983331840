// Package overload notices that a site is slow because of its load, and then lets
// in only as many requests at once as the site can answer at about its usual speed.
// docs/overload.md gives the rules.
//
// It does not use failsafe-go's adaptivelimiter, which always limits. With its defaults
// (v0.9.8) and a second's wait, that refused half of 30 seconds' visitors to a simulated
// site that had room for all: 34 pages a second, of 1.5 s each. It also takes a lasting
// overload for its baseline, and cannot count a request that must not wait.
package overload

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// Class says whether a request may have to wait, and who goes before it.
type Class uint8

// The classes, in the order in which they are let in.
const (
	Unqueued Class = iota // never waits, but is measured
	First                 // waits for up to ten seconds
	Browser               // waits for up to one
	Crawler               // likewise
	Observed              // a browser or crawler that is not to wait, as under observe
)

func (c Class) mayWait() bool { return c != Unqueued && c != Observed }

var maxWait = [...]time.Duration{First: 10 * time.Second, Browser: time.Second, Crawler: time.Second}

// Limiter guards one site. The zero value is ready, and safe for concurrent use.
// It starts no goroutine, and allocates nothing until the site turns slow.
type Limiter struct {
	since atomic.Pointer[time.Time]

	mu       sync.Mutex
	epoch    time.Time // the first that a caller gave
	now      moment    // and the latest
	inFlight int
	meter
	incident *incident // nil while the site is as fast as usual
}

// moment is a time, as the span since a limiter's epoch.
type moment = time.Duration

func (l *Limiter) moment(t time.Time) moment {
	if l.epoch.IsZero() {
		l.epoch = t
	}
	return t.Sub(l.epoch)
}

// Ticket stands for a request that was let in.
type Ticket struct {
	limiter *Limiter
	start   moment
	address addressSet
	class   Class
	cohort  *cohort // that measures it, if any
	place   *place  // that it holds, if any
}

// Since returns when the overload began, or the zero time if there is none. That is
// when its first slow pages were asked for: some seconds before it was noticed.
func (l *Limiter) Since() time.Time {
	if since := l.since.Load(); since != nil {
		return *since
	}
	return time.Time{}
}

// Tick lets an overload end after the traffic has stopped. Call it about once a second.
func (l *Limiter) Tick(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advance(l.moment(now))
}

// Enter lets a request in, after a wait if need be. It returns false, and a Ticket that does
// nothing, if the wait ran out, too many wait already, or ctx ended during the wait.
func (l *Limiter) Enter(ctx context.Context, class Class, client netip.Prefix, now time.Time) (Ticket, bool) {
	l.mu.Lock()
	l.advance(l.moment(now))
	l.window.entered++
	if l.incident == nil {
		address, start := setOf(client), l.now
		l.count(class, address)
		l.mu.Unlock()
		return Ticket{limiter: l, start: start, address: address, class: class}, true
	}
	defer l.mu.Unlock()
	if l.incident.entered++; !class.mayWait() || l.incident.stage == watching {
		return l.admit(class, client), true
	}
	return l.wait(ctx, class, client)
}

func (l *Limiter) count(class Class, address addressSet) {
	if l.inFlight++; class >= Browser {
		l.silence.add(address, l.now)
	}
}

func (l *Limiter) admit(class Class, client netip.Prefix) Ticket {
	t := Ticket{limiter: l, start: l.now, address: setOf(client), class: class}
	l.count(class, t.address)
	if in := l.incident; in != nil {
		if in.stage >= draining && class.mayWait() {
			t.place = in.take(class, client, l.now)
		}
		// Readers' pages may be cheaper than the others. Their share, and so the mean, would change with the limit.
		if in.stage < draining || class.mayWait() {
			t.cohort = in.cohort.join(l.now)
		}
	}
	return t
}

// Done frees the request's place. Call it once, at the response's first byte or when the request
// ends without one. sample is false if the time that it took says nothing of the site's speed.
func (t Ticket) Done(firstByte time.Time, sample bool) {
	l := t.limiter
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.moment(firstByte)
	took := max(0, now-t.start)
	l.inFlight--
	if sample || t.class >= Browser {
		l.silence = silence{}
	}
	if sample {
		l.window.add(took)
		if l.incident != nil {
			l.incident.note(t, took, l.slow(), l.inFlight)
		}
	}
	t.cohort.leave(took, sample)
	t.place.free()
	l.advance(now)
}
