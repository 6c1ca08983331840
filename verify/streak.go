package verify

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// An unbroken run of refutations earns a warning once it has reached both.
const (
	streakClaims = 20
	streakLength = 24 * time.Hour
)

// streak is a run of refuted claims. In a steady state it is only read, so that
// the cores serving one crawler do not contend for it.
type streak struct {
	since  atomic.Int64 // Unix time; zero outside a run
	claims atomic.Int32
	warned atomic.Bool
}

// watch warns when a crawler is only ever refuted. From here, an operator that
// has moved looks the same as a name that only impostors use.
func (c *Crawler) watch(proof Proof, now time.Time) {
	s := &c.streak
	since := s.since.Load()
	switch {
	case proof == Verified && since != 0:
		s.since.Store(0)
	case proof != Refuted || s.warned.Load():
	case since == 0:
		s.claims.Store(1)
		s.since.Store(now.Unix())
	case s.claims.Load() < streakClaims && s.claims.Add(1) < streakClaims:
	case now.Sub(time.Unix(since, 0)) >= streakLength && s.warned.CompareAndSwap(false, true):
		name := c.methods.Name
		if strings.ContainsAny(name, " \t") {
			name = strconv.Quote(name)
		}
		c.v.opts.Logger.Warn(fmt.Sprintf("every claim to be %s has been refuted for a day or more. "+
			"If the real crawler is among them, the catalogue may be out of date: amend it in the global gatekeeper options with "+
			"crawler %[1]s { ... } and its current dns, addresses or address_list", name),
			"crawler", c.methods.Name, "since", time.Unix(since, 0).UTC())
	}
}
