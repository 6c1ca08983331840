package overload

import (
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
	"net/netip"
	"time"
)

// many is how many requests in flight, or addresses, are more than a few.
const many = 8

// times sums up how long some pages took.
type times struct{ n, sum, squares float64 }

func (t *times) add(took time.Duration) {
	d := float64(took)
	t.n, t.sum, t.squares = t.n+1, t.sum+d, t.squares+d*d
}

func (t times) mean() time.Duration { return time.Duration(t.sum / max(t.n, 1)) }

// costly is the mean with each page weighted by its time, so that cached ones do not count.
func (t times) costly() time.Duration { return time.Duration(t.squares / max(t.sum, 1)) }

// margin is the standard error of the mean, as a share of it.
func (t times) margin() float64 {
	return math.Sqrt(max(0, t.squares/max(t.sum*t.sum, 1)-1/t.n))
}

// fasterThan reports whether the mean is lower by a fifth, and by more than chance explains.
func (t times) fasterThan(other times) bool {
	return math.Log(float64(other.mean())/float64(t.mean())) > max(0.2, 3*math.Hypot(t.margin(), other.margin()))
}

// addressSet counts different addresses roughly, up to a few dozen.
type addressSet uint64

// salt keeps a crawler from choosing addresses that count as one.
var salt = rand.Uint64() | 1

func setOf(client netip.Prefix) addressSet {
	address := client.Addr().As16()
	hash := (binary.BigEndian.Uint64(address[:8])*salt + binary.BigEndian.Uint64(address[8:])) * salt
	return 1 << ((hash ^ hash>>32) * salt >> 58)
}

func (s addressSet) len() int { return bits.OnesCount64(uint64(s)) }

// silence is the browsers and crawlers that have come since the site last answered. A server
// that shares its time among far too many requests finishes none, and so gives no slow sample.
// The other classes are left out, as they hold the long polls.
type silence struct {
	addresses addressSet
	since     moment // when they became many
}

func (s *silence) add(address addressSet, now moment) {
	if s.addresses |= address; s.addresses.len() <= many {
		s.since = now
	}
}

// window is the requests of the last moment.
type window struct {
	start   moment
	entered int
	times
}

// meter is what is known of a site's speed.
type meter struct {
	window  window
	silence silence
	usual   time.Duration // zero until known
	recent  time.Duration // follows the windows: up at once, and down slowly
	costly  time.Duration // of the last probe
	block   times         // pages since usual was last checked

	calmRequests, calmPages, calmSeconds float64 // all fade over a minute
}

// slow is the time past which a page is slow.
func (m *meter) slow() time.Duration { return max(time.Second, 3*m.usual) }

// lease is the time past which a request is taken for a long poll.
func (m *meter) lease() time.Duration {
	return max(2500*time.Millisecond, 4*max(m.usual, m.recent, m.costly))
}

// surge reports whether requests come that many times as fast as the site is used to.
func (m *meter) surge(factor float64, requests int, in time.Duration) bool {
	return float64(requests)*m.calmSeconds > factor*m.calmRequests*in.Seconds()
}

// learn takes in a window in which nothing was wrong. It never raises
// usual, or a slowly rising load would drag that along.
func (m *meter) learn(w window, length time.Duration, crowded bool) {
	// The start of a surge is not what the site is used to.
	if !crowded || w.n > 0 && (m.usual == 0 || w.mean() < m.usual*3/2) {
		fade := math.Exp(-length.Minutes())
		m.calmRequests, m.calmPages = m.calmRequests*fade+float64(w.entered), m.calmPages*fade+w.n
		m.calmSeconds = m.calmSeconds*fade + min(length, time.Minute).Seconds()
	}
	if m.usual == 0 && !crowded {
		m.usual = w.mean()
	}
	// A single window may hold only cached pages.
	if m.block.n, m.block.sum = m.block.n+w.n, m.block.sum+w.sum; m.block.n >= 100 {
		if m.usual == 0 || m.block.mean() < m.usual {
			m.usual = m.block.mean()
		}
		m.block = times{}
	}
}

// cohort measures the requests that are let in during a period. Those
// that end during one would say how things stood before a change, and favour the quick.
type cohort struct {
	from, until moment
	pending     int
	extensions  int
	times
}

func (c *cohort) join(now moment) *cohort {
	if now < c.from || now > c.until {
		return nil
	}
	c.pending++
	return c
}

func (c *cohort) leave(took time.Duration, sample bool) {
	if c == nil {
		return
	}
	if c.pending--; sample {
		c.add(took)
	}
}

// finished reports whether the mean can be used. While that is too uncertain, it measures for
// longer, unless it is over rough, past which its size does not matter.
func (c *cohort) finished(now moment, lease, rough time.Duration) bool {
	if now <= c.until || c.pending > 0 && now-c.until < lease {
		return false
	}
	if c.n > 0 && (c.extensions == 2 || c.mean() >= rough || c.n >= many && c.margin() < 0.07) {
		return true
	}
	period := c.until - c.from
	if c.n > 0 {
		c.extensions++
		period *= 2
	}
	c.from, c.until = now, now+period
	return false
}
