package ledger_test

import (
	"net/netip"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	lt "github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/ledgertest"
)

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

func TestAFloodIsBoundedAndPushesOutNeitherBansNorProof(t *testing.T) {
	before := liveHeap()
	_, s := inMemory(t)
	s.Ban(-5)
	s.EarnBan(-6)
	s.Mark(ledger.Verified, lt.Key(-7), start.Add(day))
	s.Refuse("reader", true)

	for n := range ledger.DefaultMaxClients * 3 / 2 {
		key := lt.Key(n)
		s.Add(lt.Hourly(ledger.Pages, 0), lt.Who(n), 1, start)
		s.Mark(ledger.ReadRobots, key, start.Add(day))
		// Memory is claimed in chunks, so the smaller tables have all of theirs by then.
		if n < ledger.DefaultMaxClients/2 {
			for table := ledger.Calls; table <= ledger.Brief; table++ {
				limit := lt.Hourly(table, 0)
				limit.Distinct = table != ledger.Brief
				s.Add(limit, lt.Who(n), 1, start)
			}
			for fact := ledger.Held; fact <= ledger.Lane; fact++ {
				s.Mark(fact, key, start.Add(day))
			}
			s.Charge(key, time.Second, start)
		}
	}
	long := func() string { return strings.Repeat("x", 200) }
	for n := range ledger.MaxAutomaticBans + 100 {
		ban := ledger.Ban{BanKey: lt.BanKey(n, ledger.Automatic), Name: "Bot" + strconv.Itoa(n)}
		for range 10 {
			ban.Requests = append(ban.Requests, ledger.Offence{URL: long(), Rule: long()})
		}
		// The last ones are refused.
		_, _ = s.AddAutomatic(ban, time.Hour, day, start)
		s.Record(&ledger.Refusal{ID: strconv.Itoa(n), Time: start, URL: long(), Agent: long(), Rule: long()})
	}
	want(t, "bans", s.Banned(-5) && s.Banned(-6), true)
	want(t, "proof", s.Marked(ledger.Verified, lt.Key(-7), start), true)
	want(t, "the reader's refusal", len(s.Refusals(func(r *ledger.Refusal) bool { return r.Doubtful })), 1)

	for n := range ledger.DefaultMaxClients / 2 {
		s.Mark(ledger.Verified, lt.Key(n), start.Add(day))
	}
	for n := range ledger.MaxRefusals {
		s.Record(&ledger.Refusal{ID: strconv.Itoa(n), Time: start, URL: long(), Agent: long(), Rule: long(), Doubtful: true})
	}
	held := liveHeap() - before
	runtime.KeepAlive(s)
	if t.Logf("live heap with every table full: %.1f MiB", held); held > 42 {
		t.Error("that is more than 42 MiB")
	}
}

func TestRequestsAllocateNothing(t *testing.T) {
	for name, store := range map[string]ledger.Store{"memory": nil, "shared": &fakeStore{}} {
		s := lt.NewWorld(t).Server(store)
		s.EarnBan(1)
		key, banned, free := lt.Key(1), lt.Addr(1), netip.MustParseAddr("2001:db8::1")
		limit, who := lt.Hourly(ledger.Pages, 0), lt.Who(1)
		s.Mark(ledger.Verified, key, start.Add(day))
		for call, run := range map[string]func(){
			"Add":             func() { s.Add(limit, who, 1, start) },
			"Usage":           func() { s.Usage(limit, who, nil, start) },
			"Marked":          func() { s.Marked(ledger.Verified, key, start) },
			"Debt":            func() { s.Debt(key, start) },
			"Charge":          func() { s.Charge(key, time.Second, start) },
			"Standing, hit":   func() { s.Standing(banned, lt.Site, ledger.Automatic, start) },
			"Standing, clear": func() { s.Standing(free, lt.Site, ledger.Automatic, start) },
		} {
			want(t, name+": "+call, testing.AllocsPerRun(1000, run), 0)
		}
	}
}
