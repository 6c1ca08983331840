package overload

import (
	"container/list"
	"context"
	"net/netip"
	"time"
)

const (
	maxWaiting       = 500 // in each class, so that crawlers cannot keep the others out
	placesPerAddress = 4
	// waitingPerAddress leaves room for the calls that one page makes at once.
	waitingPerAddress = 32
)

// queue is the requests that hold a place at the site, and those that wait for one.
type queue struct {
	limit   float64
	full    bool                   // the limit has made somebody wait
	places  list.List              // of *place, oldest first
	waiting [Crawler + 1]list.List // of *waiter
	byClass [Crawler + 1]int       // places

	placesOf, waitingOf counts
}

// counts has no entry that is zero, so it is no larger than the queue.
type counts map[netip.Prefix]int

func (c *counts) add(client netip.Prefix, n int) {
	if *c == nil {
		*c = counts{}
	}
	if (*c)[client] += n; (*c)[client] == 0 {
		delete(*c, client)
	}
}

type place struct {
	queue   *queue
	element *list.Element // nil once it is free
	class   Class
	client  netip.Prefix
	taken   moment
}

func (q *queue) take(class Class, client netip.Prefix, now moment) *place {
	p := &place{queue: q, class: class, client: client, taken: now}
	p.element = q.places.PushBack(p)
	q.byClass[class]++
	q.placesOf.add(client, 1)
	return p
}

func (p *place) free() {
	if p == nil || p.element == nil {
		return
	}
	p.queue.places.Remove(p.element)
	p.queue.byClass[p.class]--
	p.queue.placesOf.add(p.client, -1)
	p.element = nil
}

type waiter struct {
	client netip.Prefix
	ticket chan Ticket
}

// hasRoom reports whether the limit lets in another request of that class.
func (l *Limiter) hasRoom(in *incident, class Class) bool {
	switch {
	case l.incident != in || in.stage == watching:
		return true
	case in.stage == delaying:
		return float64(l.inFlight) < in.limit
	case in.stage == draining && class == First:
		// A backlog can outlast their wait, and a feed or a download may not be stuck behind it at all.
		return in.byClass[First] < placesPerAddress
	case class != First && float64(in.places.Len()-in.byClass[First]) < in.limit/4:
		return true // or long polls could take every place
	}
	return float64(in.places.Len()) < in.limit
}

// dispatch lets in those whose turn has come.
func (l *Limiter) dispatch(in *incident) {
	for e := in.places.Front(); e != nil && l.now-e.Value.(*place).taken > l.lease(); e = in.places.Front() {
		e.Value.(*place).free()
	}
	for class := First; class <= Crawler; class++ {
		for e := in.waiting[class].Front(); e != nil && l.hasRoom(in, class); {
			w, next := e.Value.(*waiter), e.Next()
			if l.incident != in || in.placesOf[w.client] < placesPerAddress {
				in.remove(class, e)
				w.ticket <- l.admit(class, w.client)
			}
			e = next
		}
	}
}

func (q *queue) remove(class Class, e *list.Element) {
	q.waitingOf.add(q.waiting[class].Remove(e).(*waiter).client, -1)
}

// wait is called with the lock held, and gives it up while it waits.
func (l *Limiter) wait(ctx context.Context, class Class, client netip.Prefix) (Ticket, bool) {
	in := l.incident
	room := l.hasRoom(in, class)
	if room && in.placesOf[client] < placesPerAddress {
		return l.admit(class, client), true
	}
	in.heldAt, in.full = l.now, in.full || !room
	patience := maxWait[class]
	if in.stage == delaying {
		patience = in.delay()
	}
	if in.waiting[class].Len() < maxWaiting && in.waitingOf[client] < waitingPerAddress {
		w := &waiter{client: client, ticket: make(chan Ticket, 1)}
		e, deadline := in.waiting[class].PushBack(w), l.now+patience
		in.waitingOf.add(client, 1)

		l.mu.Unlock()
		select {
		case t := <-w.ticket:
			l.mu.Lock()
			return t, true
		case <-ctx.Done():
			l.mu.Lock()
		case <-time.After(patience):
			l.mu.Lock()
			l.advance(deadline)
		}
		if len(w.ticket) > 0 { // its turn came in the same instant
			return <-w.ticket, true
		}
		in.remove(class, e)
	}
	if in.stage == delaying && ctx.Err() == nil {
		return l.admit(class, client), true
	}
	return Ticket{}, false
}
