package verify

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"
)

// controlTTL is how long an answer shows that the resolver works.
const controlTTL = 5 * time.Second

// control tells a broken resolver from a broken reverse zone. After a failed
// look-up it asks a question whose answer no client has a say in, one at a time.
type control struct {
	v *Verifier

	mu     sync.Mutex
	asking *job
	ended  time.Time // of the last question
	err    error     // why it failed; nil again after any look-up that succeeds
}

// ask wants any clear answer, "no such name" included. The address is one of the 8,192 in
// Googlebot's range, picked anew so that a resolver cut off from the internet has not cached it.
func (c *control) ask(ctx context.Context, now time.Time) {
	addr := netip.AddrFrom4([4]byte{66, 249, byte(64 + rand.N(32)), byte(rand.N(256))})
	_, err := c.v.client.Confirm(ctx, addr, nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asking = nil
	if !errors.Is(ctx.Err(), context.Canceled) {
		c.ended, c.err = c.v.endOf(now), err
	}
}

// start joins or begins a question. The caller holds c.mu.
func (c *control) start(now time.Time) {
	if c.asking == nil {
		c.asking = c.v.jobs.start(func(ctx context.Context) { c.ask(ctx, now) })
	}
}

// observe takes the result of a look-up.
func (c *control) observe(err error, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil:
		c.err = nil
	case c.err == nil || now.Sub(c.ended) >= failureTTL:
		c.start(now)
	}
}

// poll reports whether the resolver works just now. If the last answer is old and mayAsk
// is set, it starts a question. It returns one to wait for, but in an outage nobody waits.
func (c *control) poll(now time.Time, mayAsk bool) (works bool, question *job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return false, nil
	}
	recent := now.Sub(c.ended) < controlTTL
	if !recent && mayAsk {
		c.start(now)
	}
	question = c.asking.awaitable()
	overdue := c.asking != nil && question == nil
	return recent && !overdue, question
}

func (c *control) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}
