package gatetest

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
)

// Address returns the nth of many clients' addresses, each in a /48 of its own.
func Address(n int) string { return fmt.Sprintf("2001:db8:%x::1", 0x1000+n) }

// Newcomer is a request from Chrome for a URL that was typed, from the nth address.
func Newcomer(n int, target string) Request {
	return Person(Address(n), target).With("Sec-Fetch-Site", "none")
}

// Swarm asks a host for a page from each of many addresses, none of which presses the button, until
// the gate holds them off. It takes ten seconds, and returns the number of addresses that it used.
func (c *Caddy) Swarm(host, folder string) (used int) {
	c.t.Helper()
	const sample = 20
	before := strings.Count(c.Log(), "swarm defence is on")
	ask := func() Answer {
		used++
		return c.Do(Newcomer(used, fmt.Sprint(folder, used)).On(host))
	}
	for asked := 0; asked < sample; {
		if ask().Outcome() == "swarm" {
			asked++
		} else if used > 1000 {
			c.t.Fatalf("%d of %d addresses were shown the page", asked, used)
		}
	}
	Eventually(c.t, "the swarm to be found", func() bool {
		return ask().Outcome() == "swarm" && strings.Count(c.Log(), "swarm defence is on") > before
	})
	return used
}

// Jam is a site's handler that answers nothing until it is released. The zero value is not ready: see NewJam.
type Jam struct {
	// Release answers all requests, and any that come later.
	Release func()

	caddy    *Caddy
	released chan struct{}
	arrived  atomic.Int64
	clients  sync.WaitGroup
}

// NewJam returns a jam for the site behind c. It is released when the test ends.
func (c *Caddy) NewJam() *Jam {
	j := &Jam{caddy: c, released: make(chan struct{})}
	j.Release = sync.OnceFunc(func() { close(j.released) })
	c.t.Cleanup(func() {
		j.Release()
		j.clients.Wait()
	})
	return j
}

func (j *Jam) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	j.arrived.Add(1)
	select {
	case <-j.released:
		fmt.Fprint(w, "<!doctype html><h1>At last</h1>")
	case <-r.Context().Done():
	}
}

// Add sends the request from that many new addresses at once, and waits until all have reached the jam.
func (j *Jam) Add(count int, r Request) {
	j.caddy.t.Helper()
	first := int(j.arrived.Load())
	for n := range count {
		from := r
		from.From = Address(first + n)
		j.clients.Go(func() { _, _ = j.caddy.Try(from) }) // only its arrival matters
	}
	Eventually(j.caddy.t, "the requests to reach the site", func() bool { return int(j.arrived.Load()) >= first+count })
}
