package verify

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/lru"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify/internal/rdns"
)

const (
	verifiedCapacity = 32 << 10
	othersCapacity   = 32 << 10

	// grace is how long a verified address outlasts re-checks that fail. Past its TTL it is still
	// answered at once, and checked again in the background. Only a clear no ends it early.
	grace = 7 * 24 * time.Hour

	minTTL        = time.Minute
	failureTTL    = 30 * time.Second
	lookUpTimeout = 10 * time.Second
)

var maxTTL = [...]time.Duration{passed: 24 * time.Hour, denied: time.Hour, failed: failureTTL}

// zone is the set of domains that one or more crawlers are named under.
type zone struct {
	domains []string
	label   string
	id      uint64
}

// zoneOf returns nil if there are no domains.
func zoneOf(domains []string) *zone {
	var names []string
	for _, domain := range domains {
		// An empty name would be the root, under which every impostor lives.
		if name := strings.Trim(strings.ToLower(domain), "*. "); name != "" {
			names = append(names, name)
		}
	}
	if names == nil {
		return nil
	}
	slices.Sort(names)
	names = slices.Compact(names)
	label := strings.Join(names, ", ")
	return &zone{names, label, xxhash.Sum64String(label)}
}

// claim says that an address belongs to a zone. It holds no pointer, so the
// garbage collector skips the caches.
type claim struct {
	addr [16]byte
	zone uint64
}

func (z *zone) claim(addr netip.Addr) claim { return claim{addr.As16(), z.id} }

// memoryKey spells a claim so that it means the same to the next process.
func (z *zone) memoryKey(addr netip.Addr) string { return z.label + " " + addr.String() }

// confirmation is a verified claim. Its times are Unix times.
type confirmation struct{ recheck, until int64 }

// cachedVerdict is any other answer.
type cachedVerdict struct {
	until   int64
	verdict verdict
}

func verdictOf(answer rdns.Answer, err error) verdict {
	switch {
	case err != nil:
		return failed
	case answer.Outcome == rdns.Confirmed:
		return passed
	}
	return denied
}

// dnsChecker caches, merges and rations look-ups.
type dnsChecker struct {
	v *Verifier

	// Only an operator's own DNS can add to verified, so no flood evicts from it.
	verified *lru.Table[claim, confirmation]
	others   *lru.Table[claim, cachedVerdict]

	mu       sync.Mutex // guards what follows, and orders writes to the caches
	inFlight map[claim]*job
	lanes    lanes
}

func newDNSChecker(v *Verifier) *dnsChecker {
	return &dnsChecker{
		v:        v,
		verified: lru.New[claim, confirmation](verifiedCapacity),
		others:   lru.New[claim, cachedVerdict](othersCapacity),
		inFlight: map[claim]*job{},
		lanes:    lanes{nearby: map[neighbourhood]int{}},
	}
}

// poll returns what is known about a claim, and starts a look-up if one is due.
func (d *dnsChecker) poll(z *zone, lane lane, addr netip.Addr, now time.Time) (verdict, *job) {
	if d.v.opts.Offline {
		return failed, nil
	}
	key := z.claim(addr)
	if v, ok := d.cached(key, now); ok {
		return v, nil
	}
	remembered := z != anyZone && d.v.opts.Memory != nil && d.v.opts.Memory.Recall(z.memoryKey(addr), now)

	d.mu.Lock()
	defer d.mu.Unlock()
	// A look-up may have ended meanwhile.
	if v, ok := d.cached(key, now); ok {
		return v, nil
	}
	if known, _ := d.verified.Get(key); remembered || now.Unix() < known.until {
		known.recheck = now.Add(failureTTL).Unix()
		if remembered {
			// Memory does not tell until when, so it is asked again with each re-check.
			known.until = max(known.until, known.recheck)
		}
		d.verified.Put(key, known)
		d.start(rechecks, z, addr, now)
		return passed, nil
	}
	return failed, d.start(lane, z, addr, now)
}

func (d *dnsChecker) cached(key claim, now time.Time) (verdict, bool) {
	if known, ok := d.verified.Get(key); ok && now.Unix() < known.until {
		return passed, now.Unix() < known.recheck
	}
	other, ok := d.others.Get(key)
	return other.verdict, ok && now.Unix() < other.until
}

// start joins or begins a look-up, or sheds it. The caller holds d.mu.
func (d *dnsChecker) start(lane lane, z *zone, addr netip.Addr, now time.Time) *job {
	key := z.claim(addr)
	if lookUp := d.inFlight[key]; lookUp != nil || d.lanes.full(lane, addr) {
		return lookUp.awaitable()
	}
	lookUp := d.v.jobs.start(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, max(lookUpTimeout, d.v.opts.Timeout))
		defer cancel()
		answer, err := d.v.client.Confirm(ctx, addr, z.domains)
		d.v.control.observe(err, d.v.endOf(now))
		d.finish(lane, z, addr, verdictOf(answer, err), answer.TTL, d.v.endOf(now))
	})
	if lookUp != nil {
		d.inFlight[key] = lookUp
		d.lanes.add(lane, addr, 1)
	}
	return lookUp
}

func (d *dnsChecker) finish(lane lane, z *zone, addr netip.Addr, v verdict, ttl time.Duration, now time.Time) {
	key, expiry := z.claim(addr), now.Add(min(max(ttl, minTTL), maxTTL[v])).Unix()
	protect := v == passed && z != anyZone
	if memory := d.v.opts.Memory; memory != nil {
		if protect {
			memory.Remember(z.memoryKey(addr), now.Add(grace))
		} else if v == denied && lane == rechecks {
			memory.Forget(z.memoryKey(addr))
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.inFlight, key)
	d.lanes.add(lane, addr, -1)
	switch {
	case protect:
		d.verified.Put(key, confirmation{expiry, now.Add(grace).Unix()})
	case v == denied:
		d.others.Put(key, cachedVerdict{expiry, v})
		d.verified.Delete(key)
	case lane != rechecks:
		d.others.Put(key, cachedVerdict{expiry, v})
	}
}
