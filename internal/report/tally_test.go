package report

import (
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func TestEverySectionIsFilled(t *testing.T) {
	for name, tally := range map[string]*Tally{"live": NewTally(), "replay": NewReplayTally()} {
		t.Run(name, func(t *testing.T) {
			busyHour(tally)
			r := alone(tally, "")
			equal(t, "outcomes", [5]int64{r.Requests, r.Served, r.Flagged, r.Refused, r.WouldRefuse}, [5]int64{83, 62, 7, 14, 4})
			equal(t, "reasons", fmt.Sprint(r.Reasons), "map[anonymous:3 disallowed:5 spoofed:7 too_fast:4 trapped:2]")
			equal(t, "also", r.ByReason[5], ReasonCounts{Reason: reason.Unread, Also: 3})
			equal(t, "chart", charted(r), r.Requests)
			equal(t, "real Googlebot", [2]int64{r.Bots.Rows[0].Requests, r.Bots.Rows[0].RobotsReads}, [2]int64{12, 1})
			equal(t, "forger", r.Forgeries.Rows[0].By.Rows[0], Share{"192.0.2.66", 7})
			equal(t, "breaker", r.BrokenRules.Rows[0].By.Rows[0], Share{"GPTBot", 5})
			equal(t, "trapped", r.Traps.Rows[0].Address, "2001:db8:1:2::/64")
			equal(t, "hitters", len(r.HeavyHitters.Rows), 3)
			equal(t, "doubts", len(r.Doubts.Rows), 3)
			equal(t, "helper's URL", r.Doubts.Rows[1].URL, "/feed")
			contains(t, r.Doubts.Rows[2].Browser, "Firefox 140")
			equal(t, "approximate", strings.Contains(asJSON(t, r), "approximate"), false)
		})
	}
}

func charted(r *Report) (sum int64) {
	for _, p := range r.Timeline {
		sum += p.People + p.BotsServed + p.BotsBlocked
	}
	return sum
}

func TestASiteSeesNothingOfAnother(t *testing.T) {
	tally := NewTally()
	busyHour(tally)
	prefix := netip.MustParsePrefix("192.0.2.1/32")
	r := tally.Report(Query{Site: "https://Shop.example/", Now: noon.Add(time.Hour)}, []*ledger.Ban{
		{BanKey: ledger.BanKey{Prefix: prefix, Site: blog.Name}},
		{BanKey: ledger.BanKey{Prefix: prefix}, Name: "C4BOT", Requests: []ledger.Offence{{URL: "/private/a"}}},
	})
	equal(t, "requests", r.Requests, 14)
	equal(t, "bans", len(r.Bans.Rows), 1)
	for _, secret := range []string{"blog", "Googlebot", "C4BOT", "/private"} {
		equal(t, secret, strings.Contains(asJSON(t, r), secret), false)
	}
}

func TestLongHostNamesStayApart(t *testing.T) {
	tally, sites := NewTally(), hosts(2, strings.Repeat("a", 200)+"%d.example")
	reader().on(sites[0]).record(tally, 3)
	reader().on(sites[1]).record(tally, 5)
	equal(t, "requests", alone(tally, sites[0].Name).Requests, 3)
}

func TestOnlyABusyReadersAddressIsKept(t *testing.T) {
	tally, busy := NewTally(), reader().from("198.51.100.5")
	busy.Pages = busyPages
	busy.record(tally, 1)
	reader().record(tally, 500)
	rows := alone(tally, "").HeavyHitters.Rows
	if len(rows) != 1 || rows[0].Address != "198.51.100.5" || rows[0].PeakPages != busyPages {
		t.Errorf("got %+v", rows)
	}
}

func TestAnonymize(t *testing.T) {
	for _, early := range []bool{true, false} {
		tally := NewTally()
		tally.SetAnonymize(early)
		reader().refused(reason.Trapped).record(tally, 1)
		tally.Continued(&reader().Visit, reason.Banned)
		stranger("curl").record(tally, 1)
		for key, r := range tally.snapshot().rows {
			if early && key.kind == agent.Person && (key.from.Bits() > 24 || r.address.Bits() > 24) {
				t.Errorf("kept %+v", r)
			}
		}
		tally.SetAnonymize(true)
		ban := &ledger.Ban{BanKey: ledger.BanKey{Prefix: netip.MustParsePrefix("198.51.100.77/32")}, Person: true}
		shown := asJSON(t, tally.Report(Query{Now: noon}, []*ledger.Ban{ban}))
		contains(t, shown, "198.51.100.0/24", "203.0.113.9")
		equal(t, "whole address", strings.Contains(shown, "100.77"), false)
		equal(t, "the ledger's ban", ban.Prefix.Bits(), 32)
	}
}

func TestReplayOfAnySpanInAnyOrder(t *testing.T) {
	const n = 60_000
	tally := NewReplayTally()
	for i := range n {
		reader().at(noon.Add(-time.Duration(i*7919%n)*time.Hour)).record(tally, 1)
	}
	reader().at(time.Date(1960, 1, 1, 0, 0, 0, 0, time.UTC)).record(tally, 1)
	r := alone(tally, "")
	equal(t, "chart", charted(r), n+1)
	equal(t, "from", r.From.Year(), 1960)
	equal(t, "to", r.To, noon)
	if len(r.Timeline) > maxBars+1 || len(tally.timeline.points) > maxTimelinePoints {
		t.Errorf("%d bars from %d points", len(r.Timeline), len(tally.timeline.points))
	}
}

// flood returns the nth of a run of visits that share nothing, and are as large as they can be.
func flood(t *trip, n int, padding string) *trip {
	unique := fmt.Sprint(n, padding)
	t.Verdict = reader().Verdict
	t.Name, t.Target, t.UserAgent, t.Address = unique, "/"+unique, unique, nthAddress(n)
	t.Kind, t.Proof, t.RobotsName = agent.Kind(n%3), verify.Proof(n/3%4), padding[:n/12%2]
	if n%5 == 0 {
		return t.refused(reason.Trapped).observed()
	}
	return t.breaking(n, unique).observed()
}

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAWeekOfFloodsFitsInTenMegabytes(t *testing.T) {
	padding := strings.Repeat("x", 200)
	sites, v, l := hosts(10_000, "%d"+padding), reader(), newLedger()
	before := heap()
	tally, n := NewTally(), 0
	for h := -8 * 24; h <= 0; h++ {
		if h < -hourPlaces && h%12 != 0 {
			continue
		}
		when, visits := noon.Add(time.Duration(h)*time.Hour), 2000
		if h == 0 {
			visits = 100_000
		}
		for range visits {
			n++
			flood(v, n, padding).on(sites[n%len(sites)]).at(when.Add(time.Duration(n%60)*time.Minute)).record(tally, 1)
		}
		tally.Save(l, when)
	}
	used := heap() - before
	t.Logf("%.1f MB", float64(used)/1e6)
	if used > 10e6 {
		t.Errorf("the tally holds %d bytes", used)
	}
	equal(t, "requests", tally.Report(Query{Now: noon, Since: noon}, nil).Requests, 100_000)
	runtime.KeepAlive(sites)
	runtime.KeepAlive(l)
}

func TestFloodsPushOutNeitherRealSitesNorVerifiedCrawlers(t *testing.T) {
	tally, genuine, wild := NewTally(), hosts(200, "real%d.example"), hosts(10_000, "%d.wild.example")
	googlebot().on(genuine[0]).record(tally, 1)
	for _, s := range genuine {
		reader().on(s).record(tally, 80)
		bot("Bingbot", agent.Search, verify.Verified).on(s).record(tally, 2)
		bot("CCBot", agent.AITraining, verify.None).on(s).record(tally, 3)
	}
	for n := range 50_000 {
		v := stranger(fmt.Sprint("bot", n)).on(wild[n%len(wild)])
		if n%2 == 0 {
			v = bot("Googlebot", agent.Search, verify.Refuted).on(genuine[0]).refused(reason.Spoofed)
		}
		v.Address = nthAddress(n)
		v.record(tally, 1)
	}
	stranger("latecomer").on(genuine[0]).record(tally, 1000)
	for _, now := range []time.Time{noon, noon.Add(time.Hour)} {
		tally.Save(newLedger(), now)
		all := tally.Report(Query{Now: now}, nil)
		equal(t, "requests", all.Requests, 1+200*85+50_000+1000)
		equal(t, "chart", charted(all), all.Requests)
		equal(t, "approximate", all.Bots.Approximate && all.HeavyHitters.Approximate, true)
		for _, name := range []string{"Googlebot verified", "latecomer none"} {
			equal(t, name, slices.ContainsFunc(all.Bots.Rows, func(b Bot) bool { return b.Name+" "+b.Proof.String() == name }), true)
		}
		for i := 1; i < len(genuine); i += 20 {
			r := tally.Report(Query{Site: genuine[i].Name, Now: now}, nil)
			equal(t, "a real site's requests", r.Requests, 85)
			equal(t, "a real site's bots", len(r.Bots.Rows), 2)
		}
	}
}

func TestTotalsAreExactWhileHoursTurn(t *testing.T) {
	const writers, each = 4, 5000
	tally, l := NewTally(), newLedger()
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for i := range each {
				now := noon.Add(time.Duration(i) * 3 * time.Second)
				googlebot().at(now).record(tally, 1)
				if i%500 == 0 {
					tally.Save(l, now)
				}
			}
		})
	}
	group.Wait()
	r := live(t, tally, l, Query{Now: noon.Add(6 * time.Hour)})
	equal(t, "requests", r.Requests, writers*each)
	equal(t, "Googlebot", r.Bots.Rows[0].Requests, writers*each)
}

func usualVisits() map[string]*trip {
	return map[string]*trip{
		"person":   reader(),
		"verified": googlebot(),
		"known":    bot("CCBot", agent.AITraining, verify.None),
		"refusal":  bot("CCBot", agent.AITraining, verify.None).breaking(2, "Disallow: /"),
	}
}

func TestRecordDoesNotAllocate(t *testing.T) {
	for name, v := range usualVisits() {
		tally := NewTally()
		v.record(tally, 200)
		equal(t, name, testing.AllocsPerRun(20, func() { v.record(tally, 50) }), 0)
	}
}

func BenchmarkRecord(b *testing.B) {
	for name, v := range usualVisits() {
		b.Run(name, func(b *testing.B) {
			tally := NewTally()
			for b.Loop() {
				tally.Record(&v.Visit)
			}
		})
	}
	b.Run("flood", func(b *testing.B) {
		tally, sites, v := NewTally(), hosts(10_000, "%d.example"), stranger("").breaking(2, "Disallow: /")
		for n := 0; b.Loop(); n++ {
			v.Site, v.Name, v.Address = sites[n%len(sites)], sites[n%9973].Name, nthAddress(n)
			tally.Record(&v.Visit)
		}
	})
	b.Run("replay", func(b *testing.B) {
		tally, v := NewReplayTally(), reader()
		for b.Loop() {
			tally.Record(&v.Visit)
		}
	})
}
