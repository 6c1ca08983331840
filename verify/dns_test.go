package verify

import (
	"net/netip"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/dnstest"
)

const (
	genuine = "192.0.2.1"
	forged  = "203.0.113.1"
	ttl     = dnstest.TTL * time.Second
	day     = 24 * time.Hour
)

func (w *world) wantQueries(want int) {
	w.t.Helper()
	w.settle()
	if got := w.server.Queries(); got != want {
		w.t.Fatalf("got %d queries, want %d", got, want)
	}
}

func TestAnswersAreSharedAndKeptForTheirTTL(t *testing.T) {
	w := newWorld(t)
	w.server.Host("a.search.example", genuine)
	c, sibling := w.Register(searchBot), w.Register(Methods{DNS: []string{"Search.Example."}})
	w.want(c, genuine, verified)
	w.want(c, forged, refuted)
	w.pass(ttl - time.Second)
	w.want(sibling, genuine, verified)
	w.want(sibling, forged, unproven)
	w.wantQueries(3)
	w.pass(time.Second)
	w.want(c, genuine, verified)
	w.want(c, forged, refuted)
	w.wantQueries(6)
	w.want(w.Register(Methods{DNS: []string{"other.example", ""}, DNSComplete: true}), genuine, refuted)
}

func TestDNSThatIsCompleteOnlyForIPv4(t *testing.T) {
	w := newWorld(t)
	c := w.Register(Methods{DNS: searchBot.DNS, DNSCompleteIPv4Only: true})
	w.want(c, forged, refuted)
	w.want(c, "2001:db8::1", unproven)
}

func TestAFailureIsCachedBriefly(t *testing.T) {
	w := newWorld(t)
	c := w.Register(searchBot)
	w.server.Fail(genuine)
	w.want(c, genuine, unavailable)
	w.server.Remove(genuine)
	w.server.Host("a.search.example", genuine)
	w.want(c, genuine, unavailable)
	w.wantQueries(1 + 1) // the second is the control question
	w.pass(failureTTL)
	w.want(c, genuine, verified)
}

func TestVerifiedOutlastsAnOutageForSevenDays(t *testing.T) {
	for name, restarts := range map[string]bool{"in one process": false, "across restarts": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, func(o *Options) {
				if !restarts {
					o.Memory = nil
				}
			})
			w.server.Host("a.search.example", genuine)
			w.want(w.Register(searchBot), genuine, verified)
			w.server.Fail(genuine)
			for range 7 {
				w.pass(day - time.Minute)
				if restarts {
					w.restart()
				}
				w.want(w.Register(searchBot), genuine, verified)
				w.want(w.Register(searchBot), genuine, verified)
			}
			w.wantQueries(2 + 2*7)
			w.pass(7 * time.Minute)
			w.want(w.Register(searchBot), genuine, unavailable)
		})
	}
}

func TestAClearNoEndsVerification(t *testing.T) {
	w := newWorld(t)
	w.server.Host("a.search.example", genuine)
	c := w.Register(searchBot)
	w.want(c, genuine, verified)
	w.server.Remove(genuine)
	w.pass(ttl)
	w.want(c, genuine, verified)
	w.settle()
	w.want(c, genuine, refuted)
	w.restart()
	w.want(w.Register(searchBot), genuine, refuted)
}

func TestConcurrentAskersShareOneLookUp(t *testing.T) {
	w := newWorld(t)
	w.server.Host("a.search.example", genuine)
	c := w.Register(searchBot)
	var askers sync.WaitGroup
	for range 100 {
		askers.Go(func() {
			if got := c.Check(t.Context(), netip.MustParseAddr(genuine), w.now()); got != verified {
				t.Errorf("got %+v", got)
			}
		})
	}
	askers.Wait()
	w.wantQueries(2)
}

func TestALookUpGoesOnAfterTheCallerGaveUp(t *testing.T) {
	w := newWorld(t, impatient)
	w.server.Host("a.search.example", genuine)
	slow := make(chan struct{})
	w.server.Tamper(func(_, _ *dns.Msg) { <-slow })
	c := w.Register(searchBot)
	w.want(c, genuine, unavailable)
	close(slow)
	w.settle()
	if got := c.Check(ended(), netip.MustParseAddr(genuine), w.now()); got != verified {
		t.Errorf("got %+v", got)
	}
}

func TestReverseDNS(t *testing.T) {
	w := newWorld(t)
	w.server.Host("vps.hosting.example", "192.0.2.1")
	w.server.PTR("192.0.2.2", "vps.hosting.example")
	w.server.Fail("192.0.2.4")
	for ip, want := range map[string]Proof{"192.0.2.1": Verified, "192.0.2.2": Refuted, "192.0.2.3": Refuted, "192.0.2.4": Unknown} {
		if got := w.ReverseDNS(t.Context(), netip.MustParseAddr(ip), w.now()); got != want {
			t.Errorf("%s: got %v, want %v", ip, got, want)
		}
	}
	for ip, want := range map[string]string{"192.0.2.1": "vps.hosting.example", "192.0.2.2": "", "192.0.2.4": ""} {
		if got := w.HostName(t.Context(), netip.MustParseAddr(ip)); got != want {
			t.Errorf("%s: got the name %q, want %q", ip, got, want)
		}
	}
	w.want(w.Register(searchBot), "192.0.2.1", refuted)
	if len(w.claims) != 0 {
		t.Errorf("remembered %v", w.claims)
	}
}

func TestAFloodAgainstASilentResolver(t *testing.T) {
	w := newWorld(t)
	w.server.Host("a.search.example", genuine)
	c := w.Register(searchBot)
	w.want(c, genuine, verified)
	w.pass(ttl)
	w.server.Silence(true)

	before, gone := runtime.NumGoroutine(), ended()
	for i := range 20_000 {
		if got := c.Check(gone, nth(i), w.now()); got != unavailable {
			t.Fatalf("claim %d: got %+v", i, got)
		}
		w.ReverseDNS(gone, nth(i), w.now())
	}
	// The factor allows for the test's own server, which has a goroutine for each query.
	if added := runtime.NumGoroutine() - before; added > 3*(laneCapacity[newClaims]+laneCapacity[anyNames]) {
		t.Errorf("the flood added %d goroutines", added)
	}
	w.want(c, forged, unavailable)
	w.want(c, genuine, verified)
	w.dns.mu.Lock()
	defer w.dns.mu.Unlock()
	if w.dns.inFlight[c.zone.claim(netip.MustParseAddr(genuine))] == nil {
		t.Error("the flood starved the re-check")
	}
}

func TestWaitersAreBounded(t *testing.T) {
	const surplus = 10
	w := newWorld(t)
	w.serve("/list", hang)
	c := w.Register(listBot("/list"))
	results := make(chan Result, maxWaiters+surplus)
	for range cap(results) {
		go func() { results <- c.Check(t.Context(), nth(1), w.now()) }()
	}
	for i := range cap(results) {
		if i == surplus {
			w.Close()
		}
		if got := <-results; got != unavailable {
			t.Fatalf("got %+v", got)
		}
	}
}

func TestAFloodNeitherEvictsVerifiedAddressesNorGrowsMemory(t *testing.T) {
	before := liveHeap()
	w := newWorld(t, func(o *Options) { o.Memory = nil })
	w.server.Host("a.search.example", genuine)
	c := w.Register(searchBot)
	w.want(c, genuine, verified)
	w.server.Fail(genuine)

	// The answers are fed in directly, since that many real look-ups take too long.
	for i := range 2 * othersCapacity {
		w.dns.finish(newClaims, c.zone, nth(i), denied, ttl, w.now())
		w.dns.finish(anyNames, anyZone, nth(i), passed, ttl, w.now())
	}
	w.want(c, genuine, verified)

	for i := range 2 * verifiedCapacity {
		w.dns.finish(newClaims, c.zone, nth(i), passed, ttl, w.now())
	}
	used := float64(liveHeap()-before) / 1e6
	t.Logf("full caches hold %.1f MB", used)
	if used > 8 {
		t.Error("want at most 8 MB")
	}
	runtime.KeepAlive(w)
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAHostNameIsKeptForAFewMinutes(t *testing.T) {
	w := newWorld(t)
	addr := netip.MustParseAddr("192.0.2.1")
	w.server.Host("old.hosting.example", addr.String())
	w.HostName(t.Context(), addr)
	w.server.Remove(addr.String())
	w.server.Host("new.hosting.example", addr.String())
	for _, want := range []string{"old.hosting.example", "new.hosting.example"} {
		if got := w.HostName(t.Context(), addr); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		w.pass(5 * time.Minute)
	}
}
