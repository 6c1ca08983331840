package overload

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"
)

// overloaded returns a limiter that lets in so many at once.
func overloaded(limit float64) *Limiter {
	l := new(Limiter)
	l.Tick(time.Now())
	l.usual = time.Minute // no place is taken for a long poll's
	l.suspect(second, many)
	l.begin(l.incident)
	l.moveTo(holding, limit)
	return l
}

type entry struct {
	Ticket
	ok, returned bool
	waited       time.Duration
}

// enter returns once the request is let in, refused or waiting.
func enter(ctx context.Context, l *Limiter, class Class, client int) *entry {
	e, start := new(entry), time.Now()
	go func() {
		e.Ticket, e.ok = l.Enter(ctx, class, address(client), start)
		e.returned, e.waited = true, time.Since(start)
	}()
	synctest.Wait()
	return e
}

func (e *entry) done() {
	e.Done(time.Now(), true)
	synctest.Wait()
}

func TestClassesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := overloaded(2)
		enter(t.Context(), l, Crawler, 100)
		last := enter(t.Context(), l, Crawler, 100)
		var entries []*entry
		for i, class := range []Class{Crawler, Browser, First, Browser, First} {
			entries = append(entries, enter(t.Context(), l, class, i))
		}
		if !enter(t.Context(), l, Unqueued, 100).ok {
			t.Error("an unqueued request had to wait")
		}
		for _, next := range []int{2, 4, 1, 3, 0} {
			if entries[next].returned {
				t.Fatalf("request %d came before its turn", next)
			}
			last.done()
			if last = entries[next]; !last.ok {
				t.Fatalf("request %d missed its turn", next)
			}
		}
	})
}

func TestWaitsRunOut(t *testing.T) {
	for class, want := range map[Class]time.Duration{First: 10 * second, Browser: second, Crawler: second} {
		synctest.Test(t, func(t *testing.T) {
			l := overloaded(1)
			enter(t.Context(), l, Crawler, 0)
			e := enter(t.Context(), l, class, 1)
			time.Sleep(20 * second)
			synctest.Wait()
			if e.ok || e.waited != want {
				t.Errorf("class %d: let in is %v after %v, want a refusal after %v", class, e.ok, e.waited, want)
			}
			e.done()
			if l.inFlight != 1 {
				t.Errorf("%d in flight, want 1", l.inFlight)
			}
		})
	}
}

func TestQueueIsCappedAndHangingUpLeavesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := overloaded(1)
		holder := enter(t.Context(), l, Crawler, 0)
		ctx, hangUp := context.WithCancel(t.Context())
		for i := range maxWaiting {
			if enter(ctx, l, Crawler, 1+i).returned {
				t.Fatalf("crawler %d did not wait", i)
			}
		}
		if e := enter(ctx, l, Crawler, 9000); !e.returned || e.ok {
			t.Error("one more was not refused at once")
		}
		if enter(ctx, l, Browser, 9001).returned {
			t.Error("the crawlers kept a browser out of the queue")
		}
		hangUp()
		synctest.Wait()
		next := enter(t.Context(), l, Crawler, 9002)
		holder.done()
		if !next.ok || len(l.incident.waitingOf) != 0 || len(l.incident.placesOf) != 1 {
			t.Errorf("let in is %v; waiting %v, places %v", next.ok, l.incident.waitingOf, l.incident.placesOf)
		}
	})
}

func TestAnAddressHoldsFewPlaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := overloaded(100)
		var entries []*entry
		for range placesPerAddress + waitingPerAddress + 1 {
			entries = append(entries, enter(t.Context(), l, First, 1))
		}
		if i := slices.IndexFunc(entries, func(e *entry) bool { return !e.ok }); i != placesPerAddress {
			t.Errorf("it holds %d places", i)
		}
		if last := entries[len(entries)-1]; !last.returned || last.ok {
			t.Error("its last request was not refused at once")
		}
		if !enter(t.Context(), l, Crawler, 2).ok {
			t.Error("another address had to wait behind it")
		}
		for i, e := range entries[:len(entries)-1] {
			if !e.ok {
				t.Fatalf("request %d did not get the place of an earlier one", i)
			}
			e.done()
		}
	})
}

func TestTheEndLetsEverybodyIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := overloaded(1)
		holder := enter(t.Context(), l, Crawler, 0)
		e := enter(t.Context(), l, First, 1)
		l.end(l.incident)
		holder.done()
		if !e.ok || !l.Since().IsZero() {
			t.Errorf("let in is %v; since %v", e.ok, l.Since())
		}
	})
}

func TestCalmSiteCostsNoMemory(t *testing.T) {
	var l Limiter
	now := time.Now()
	allocations := testing.AllocsPerRun(1000, func() {
		ticket, _ := l.Enter(t.Context(), Browser, address(1), now)
		now = now.Add(10 * ms)
		ticket.Done(now, true)
	})
	if size := unsafe.Sizeof(l); allocations > 0 || size > 256 {
		t.Errorf("%v allocations a request, and %d bytes a site", allocations, size)
	}
}

func BenchmarkCalm(b *testing.B) {
	var l Limiter
	ctx, now, client := b.Context(), time.Now(), address(1)
	b.ReportAllocs()
	for b.Loop() {
		ticket, _ := l.Enter(ctx, Browser, client, now)
		now = now.Add(100 * time.Microsecond)
		ticket.Done(now, true)
	}
}
