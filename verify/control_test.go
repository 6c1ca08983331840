package verify

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/miekg/dns"
)

func (w *world) failEveryQuery() {
	w.server.Tamper(func(_, reply *dns.Msg) { reply.Rcode, reply.Answer = dns.RcodeServerFailure, nil })
}

func TestOnlyAFaultOfTheClientsOwnZoneIsBlamedOnIt(t *testing.T) {
	w := newWorld(t)
	c := w.Register(searchBot)
	w.server.Fail(forged)
	w.server.Fail(genuine)
	w.want(c, forged, clientsFault)
	w.want(c, genuine, unavailable)
	w.pass(controlTTL)
	w.want(c, forged, clientsFault)

	// An outage that begins at once ends the doubt, and its end brings it back.
	w.failEveryQuery()
	w.want(c, "198.51.100.1", unavailable)
	w.want(c, forged, unavailable)
	w.server.Tamper(nil)
	w.pass(failureTTL)
	w.want(c, "198.51.100.2", refuted)
	w.want(c, forged, clientsFault)
}

func TestSilenceEverywhereIsNoClientsFault(t *testing.T) {
	w := newWorld(t, impatient)
	c := w.Register(searchBot)
	w.server.Silence(true)
	for range 3 {
		w.want(c, forged, unavailable)
	}
}

func TestAFailedListLeavesDoubtOnlyOutsideKnownRanges(t *testing.T) {
	w := newWorld(t)
	m := searchBot
	m.Lists, m.ListsExtendDNS = listBot("/gone").Lists, true
	w.want(w.Register(m), genuine, unavailable)
	w.want(w.Register(m), forged, clientsFault)
	m.KnownRanges = nil
	w.want(w.Register(m), forged, unavailable)
}

func TestASilentNeighbourhoodHoldsOnlyItsShareOfLookUps(t *testing.T) {
	for _, tc := range []struct {
		flood, zone, other string
		step               int // the byte that the flood counts in
	}{
		{"2001:db8:0:1::", "1.0.0.0.0.0.0.0.8.b.d.0.1.0.0.2.ip6.arpa.", "2001:db8:0:2::1", 15},
		{"2001:db8:0:1::", ".0.0.0.0.8.b.d.0.1.0.0.2.ip6.arpa.", "2001:db8:1::1", 7},
		{"203.0.113.0", ".113.0.203.in-addr.arpa.", "203.0.114.1", 3},
		{"198.18.0.1", ".18.198.in-addr.arpa.", "198.19.0.1", 2},
	} {
		t.Run(tc.zone, func(t *testing.T) {
			w := newWorld(t)
			release := make(chan struct{})
			defer close(release)
			w.server.Tamper(func(query, _ *dns.Msg) {
				if strings.HasSuffix(query.Question[0].Name, tc.zone) {
					<-release
				}
			})
			c, octets := w.Register(searchBot), netip.MustParseAddr(tc.flood).AsSlice()
			var last netip.Addr
			for i := range 256 {
				octets[tc.step] = byte(i)
				last, _ = netip.AddrFromSlice(octets)
				c.Check(ended(), last, w.now())
			}
			w.want(c, tc.other, refuted)
			w.want(c, last.String(), clientsFault)
		})
	}
}

func TestKnownRangesHaveLookUpsOfTheirOwn(t *testing.T) {
	w := newWorld(t)
	w.server.Host("a.search.example", genuine)
	c := w.Register(searchBot)
	w.dns.lanes.busy[newClaims] = laneCapacity[newClaims]
	w.want(c, genuine, verified)
}

func TestOnlyAResolverThatFailsEverybodyIsUnhealthy(t *testing.T) {
	w := newWorld(t)
	c := w.Register(searchBot)
	want := func(probe, failing bool) {
		t.Helper()
		w.settle()
		if err := w.Health(t.Context(), probe).Resolver; (err != nil) != failing {
			t.Fatalf("got %v", err)
		}
	}
	w.server.Fail(forged)
	w.want(c, forged, clientsFault)
	want(false, false)
	w.failEveryQuery()
	want(false, false)
	want(true, true)
	w.server.Tamper(nil)
	want(true, false)
	w.failEveryQuery()
	w.want(c, genuine, unavailable)
	want(false, true)
}
