package gate_test

import (
	"context"
	"encoding/binary"
	"net/netip"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// cheapVisits must be served without an allocation.
func cheapVisits(t testing.TB) (*world, map[string]*visit.Visit) {
	w := newWorld(t, robots, policy.Options{Traps: []string{"/trap/*"}, Heavy: policy.Limit{Count: 60_000, Span: time.Second}})
	w.becomeReader(stranger)
	return w, map[string]*visit.Visit{
		"reader":   w.send(chrome, stranger, "/posts/2030/a-title?page=2", clicks),
		"newcomer": w.send(chrome, "203.0.113.8", "/posts/2030/a-title?page=2", arrives),
		"verified": w.send(googlebot, google, "/posts/2030/a-title?page=2"),
	}
}

// judge shares nothing of the world's but its gate, and sends no answer.
func judge(w *world, v *visit.Visit) *visit.Visit {
	if err := w.gate.Judge(context.Background(), v, exchange{}.Match); err != nil {
		w.t.Error(err)
	}
	return v
}

func TestTheCommonDecisionsDoNotAllocate(t *testing.T) {
	w, visits := cheapVisits(t)
	for name, v := range visits {
		if n := testing.AllocsPerRun(200, func() { judge(w, v) }); n != 0 || v.Outcome != reason.Served {
			t.Errorf("%s: %v allocations and %s; want none and served", name, n, outcome(v))
		}
	}
}

// Each goroutine is a client of its own. With -cpu 1,2 the time halves, as no lock
// is shared; -mutexprofile shows the same.
func BenchmarkDecide(b *testing.B) {
	w, visits := cheapVisits(b)
	var clients atomic.Uint32
	for _, name := range []string{"reader", "newcomer", "verified"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.RunParallel(func(pb *testing.PB) {
				v := *visits[name]
				v.Peer = netip.AddrFrom4([4]byte{66, 249, 70, byte(clients.Add(1))})
				w.dns.Host("crawl-"+v.Peer.String()+".googlebot.com", v.Peer.String())
				if name == "reader" {
					judge(w, w.request(chrome, v.Peer.String(), "/", arrives))
					judge(w, w.request(chrome, v.Peer.String(), "/a.css", loads("style"), gets("text/css")))
				}
				for pb.Next() {
					v.Time = v.Time.Add(20 * time.Microsecond)
					if judge(w, &v).Outcome != reason.Served {
						b.Errorf("%s", outcome(&v))
						return
					}
				}
			})
		})
	}
}

func TestAFloodLevelsOffAndPushesOutNoBan(t *testing.T) {
	w := newWorld(t, robots, withTrap)
	w.ledger.Resize(10_000)
	w.send(polite, stranger, "/trap/a")
	w.send(googlebot, google, "/")
	shapes := []*visit.Visit{
		w.request(chrome, "", "/", clicks), w.request(polite, "", "/private/a"), w.request(polite, "", "/robots.txt"),
		w.request(slow, "", "/"), w.request(reader, "", "/private/a"), w.request("", "", "/"),
	}
	var next uint32
	flood := func(requests int) (heap uint64) {
		for range requests {
			next++
			addr := [16]byte{0x20, 0x01, 0x0d, 0xb8}
			binary.BigEndian.PutUint32(addr[4:], next)
			v := shapes[next%uint32(len(shapes))]
			v.Peer = netip.AddrFrom16(addr)
			w.judge(v)
		}
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	if full, later := flood(60_000), flood(200_000); later > full+1<<20 {
		t.Errorf("the heap grew from %d to %d bytes after the tables were full", full, later)
	}
	w.dns.Silence(true)
	w.expect("banned", polite, stranger, "/")
	v := w.request(googlebot, google, "/private/a")
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	w.gate.Claim(v)
	if w.gate.Prove(ctx, v); v.Proof.String() != "verified" {
		t.Errorf("after the flood, Googlebot's proof is %s", v.Proof)
	}
}
