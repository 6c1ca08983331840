package tally_test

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
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	tt "github.com/caddygatekeeper/caddy-gatekeeper/internal/tally/tallytest"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func TestEverySectionIsFilled(t *testing.T) {
	for name, counts := range map[string]*tally.Tally{"live": tally.New(), "replay": tally.NewReplay()} {
		t.Run(name, func(t *testing.T) {
			tt.BusyHour(counts)
			r := alone(counts, "")
			equal(t, "outcomes", [5]int64{r.Requests, r.Served, r.Flagged, r.Refused, r.WouldRefuse}, [5]int64{83, 62, 7, 14, 4})
			equal(t, "reasons", fmt.Sprint(r.Reasons), "map[anonymous:3 disallowed:5 spoofed:7 too_fast:4 trapped:2]")
			equal(t, "also", r.ByReason[5], report.ReasonCounts{Reason: "unread", Also: 3})
			equal(t, "chart", charted(r), r.Requests)
			equal(t, "real Googlebot", [2]int64{r.Bots.Rows[0].Requests, r.Bots.Rows[0].RobotsReads}, [2]int64{12, 1})
			equal(t, "forger", r.Forgeries.Rows[0].By.Rows[0], report.Share{Who: "192.0.2.66", Requests: 7})
			equal(t, "breaker", r.BrokenRules.Rows[0].By.Rows[0], report.Share{Who: "GPTBot", Requests: 5})
			equal(t, "trapped", r.Traps.Rows[0].Address, "2001:db8:1:2::/64")
			equal(t, "hitters", len(r.HeavyHitters.Rows), 3)
			equal(t, "refused", len(r.MaybeWrong.Rows), 4)
			equal(t, "helper's URL", r.MaybeWrong.Rows[1].URL, "/feed?key=")
			contains(t, r.MaybeWrong.Rows[3].Browser, "Firefox 140")
			equal(t, "approximate", strings.Contains(asJSON(t, r), "approximate"), false)
		})
	}
}

func charted(r *report.Report) (sum int64) {
	for _, p := range r.Timeline {
		sum += p.People + p.BotsServed + p.BotsBlocked
	}
	return sum
}

func TestASiteSeesNothingOfAnother(t *testing.T) {
	counts := tally.New()
	tt.BusyHour(counts)
	prefix := netip.MustParsePrefix("192.0.2.1/32")
	r := report.Of(counts, report.Query{Site: "https://Shop.example/", Now: tt.Noon.Add(time.Hour)}, []*ledger.Ban{
		{BanKey: ledger.BanKey{Prefix: prefix, Site: tt.Blog.Name}},
		{BanKey: ledger.BanKey{Prefix: prefix}, Name: "C4BOT", Requests: []ledger.Offence{{URL: "/private/a"}}},
	})
	equal(t, "requests", r.Requests, 14)
	equal(t, "bans", len(r.Bans.Rows), 1)
	for _, secret := range []string{"blog", "Googlebot", "C4BOT", "/private"} {
		equal(t, secret, strings.Contains(asJSON(t, r), secret), false)
	}
}

func TestLongHostNamesStayApart(t *testing.T) {
	counts, sites := tally.New(), tt.Hosts(2, strings.Repeat("a", 200)+"%d.example")
	tt.Reader().On(sites[0]).Record(counts, 3)
	tt.Reader().On(sites[1]).Record(counts, 5)
	equal(t, "requests", alone(counts, sites[0].Name).Requests, 3)
}

func TestOnlyABusyReadersAddressIsKept(t *testing.T) {
	counts, busy := tally.New(), tt.Reader().From("198.51.100.5")
	busy.Pages = 100
	busy.Record(counts, 1)
	tt.Reader().Record(counts, 500)
	rows := alone(counts, "").HeavyHitters.Rows
	if len(rows) != 1 || rows[0].Address != "198.51.100.5" || rows[0].PeakPages != 100 {
		t.Errorf("got %+v", rows)
	}
}

func TestAnonymize(t *testing.T) {
	for _, early := range []bool{true, false} {
		counts := tally.New()
		counts.SetAnonymize(early)
		tt.Reader().Refused(reason.Trapped).Record(counts, 1)
		counts.Continued(&tt.Reader().Visit, reason.Banned)
		tt.Stranger("curl").Record(counts, 1)
		counts.SetAnonymize(false)
		equal(t, "whole address kept", strings.Contains(asJSON(t, alone(counts, "")), "100.77"), !early)
		counts.SetAnonymize(true)
		ban := &ledger.Ban{BanKey: ledger.BanKey{Prefix: netip.MustParsePrefix("198.51.100.77/32")}, Person: true}
		shown := asJSON(t, report.Of(counts, report.Query{Now: tt.Noon}, []*ledger.Ban{ban}))
		contains(t, shown, "198.51.100.0/24", "203.0.113.9")
		equal(t, "whole address", strings.Contains(shown, "100.77"), false)
		equal(t, "the ledger's ban", ban.Prefix.Bits(), 32)
	}
}

func TestReplayOfAnySpanInAnyOrder(t *testing.T) {
	const n = 60_000
	counts := tally.NewReplay()
	for i := range n {
		tt.Reader().At(tt.Noon.Add(-time.Duration(i*7919%n)*time.Hour)).Record(counts, 1)
	}
	tt.Reader().At(time.Date(1960, 1, 1, 0, 0, 0, 0, time.UTC)).Record(counts, 1)
	r := alone(counts, "")
	equal(t, "chart", charted(r), n+1)
	equal(t, "from", r.From.Year(), 1960)
	equal(t, "to", r.To, tt.Noon)
	if points := counts.Points(); len(r.Timeline) > 101 || points > n/3 {
		t.Errorf("%d bars from %d points", len(r.Timeline), points)
	}
}

// flood returns the nth of a run of visits that share nothing, and are as large as they can be.
func flood(t *tt.Visit, n int, padding string) *tt.Visit {
	unique := fmt.Sprint(n, padding)
	t.Verdict = tt.Reader().Verdict
	t.Name, t.Target, t.UserAgent, t.Address = unique, "/"+unique, unique, tt.NthAddress(n)
	t.Kind, t.Proof, t.RobotsName = agent.Kind(n%3), verify.Proof(n/3%4), padding[:n/12%2]
	if n%5 == 0 {
		return t.Refused(reason.Trapped).Observed()
	}
	return t.Breaking(n, unique).Observed()
}

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAWeekOfFloodsFitsInTenMegabytes(t *testing.T) {
	padding := strings.Repeat("x", 200)
	sites, v, l := tt.Hosts(10_000, "%d"+padding), tt.Reader(), tt.NewLedger()
	before := heap()
	counts, n := tally.New(), 0
	for h := -8 * 24; h <= 0; h++ {
		if h < -26 && h%24 != 0 {
			continue
		}
		when, visits := tt.Noon.Add(time.Duration(h)*time.Hour), 2000
		if h == 0 {
			visits = 30_000
		}
		for range visits {
			n++
			flood(v, n, padding).On(sites[n%len(sites)]).At(when.Add(time.Duration(n%60)*time.Minute)).Record(counts, 1)
		}
		counts.Save(l, when)
	}
	used := heap() - before
	t.Logf("%.1f MB", float64(used)/1e6)
	if used > 10e6 {
		t.Errorf("the tally holds %d bytes", used)
	}
	equal(t, "requests", report.Of(counts, report.Query{Now: tt.Noon, Since: tt.Noon}, nil).Requests, 30_000)
	runtime.KeepAlive(sites)
	runtime.KeepAlive(l)
}

func TestFloodsPushOutNeitherRealSitesNorVerifiedCrawlers(t *testing.T) {
	counts, genuine, wild := tally.New(), tt.Hosts(200, "real%d.example"), tt.Hosts(10_000, "%d.wild.example")
	tt.Googlebot().On(genuine[0]).Record(counts, 1)
	for _, s := range genuine {
		tt.Reader().On(s).Record(counts, 80)
		tt.Bot("Bingbot", agent.Search, verify.Verified).On(s).Record(counts, 2)
		tt.Bot("CCBot", agent.AITraining, verify.None).On(s).Record(counts, 3)
	}
	for n := range 50_000 {
		v := tt.Stranger(fmt.Sprint("bot", n)).On(wild[n%len(wild)])
		if n%2 == 0 {
			v = tt.Bot("Googlebot", agent.Search, verify.Refuted).On(genuine[0]).Refused(reason.Spoofed)
		}
		v.Address = tt.NthAddress(n)
		v.Record(counts, 1)
	}
	tt.Stranger("latecomer").On(genuine[0]).Record(counts, 1000)
	for _, now := range []time.Time{tt.Noon, tt.Noon.Add(time.Hour)} {
		counts.Save(tt.NewLedger(), now)
		all := report.Of(counts, report.Query{Now: now}, nil)
		equal(t, "requests", all.Requests, 1+200*85+50_000+1000)
		equal(t, "chart", charted(all), all.Requests)
		equal(t, "approximate", all.Bots.Approximate && all.HeavyHitters.Approximate, true)
		for _, name := range []string{"Googlebot verified", "latecomer none"} {
			equal(t, name, slices.ContainsFunc(all.Bots.Rows, func(b report.Bot) bool { return b.Name+" "+b.Proof.String() == name }), true)
		}
		for i := 1; i < len(genuine); i += 20 {
			r := report.Of(counts, report.Query{Site: genuine[i].Name, Now: now}, nil)
			equal(t, "a real site's requests", r.Requests, 85)
			equal(t, "a real site's bots", len(r.Bots.Rows), 2)
		}
	}
}

func TestTotalsAreExactWhileHoursTurn(t *testing.T) {
	const writers, each = 4, 5000
	counts, l := tally.New(), tt.NewLedger()
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for i := range each {
				now := tt.Noon.Add(time.Duration(i) * 3 * time.Second)
				tt.Googlebot().At(now).Record(counts, 1)
				if i%500 == 0 {
					counts.Save(l, now)
				}
			}
		})
	}
	group.Wait()
	r := live(t, counts, l, report.Query{Now: tt.Noon.Add(6 * time.Hour)})
	equal(t, "requests", r.Requests, writers*each)
	equal(t, "Googlebot", r.Bots.Rows[0].Requests, writers*each)
}

func usualVisits() map[string]*tt.Visit {
	return map[string]*tt.Visit{
		"person":   tt.Reader(),
		"unproven": tt.Unproven().Asking("/wiki/Ada"),
		"verified": tt.Googlebot(),
		"known":    tt.Bot("CCBot", agent.AITraining, verify.None),
		"refusal":  tt.Bot("CCBot", agent.AITraining, verify.None).Breaking(2, "Disallow: /"),
	}
}

func TestRecordDoesNotAllocate(t *testing.T) {
	for name, v := range usualVisits() {
		counts := tally.New()
		v.Record(counts, 200)
		equal(t, name, testing.AllocsPerRun(20, func() { v.Record(counts, 50) }), 0)
	}
}

// strangers returns visits that never repeat an address or a User-Agent. Three in four are refused.
func strangers() func(n int) *visit.Visit {
	kinds := []*tt.Visit{
		tt.Unproven(), tt.Unproven().Refused(reason.Swarm), tt.Stranger(""), tt.Stranger("").Refused(reason.Swarm),
		tt.Stranger("").Refused(reason.Unidentified), tt.Stranger("").Refused(reason.Trapped),
		tt.Bot("GPTBot", agent.AITraining, verify.None).Breaking(2, "Disallow: /"),
		tt.Bot("Googlebot", agent.Search, verify.Refuted).Refused(reason.Spoofed),
	}
	var digits strings.Builder
	for n := range 1 << 20 {
		fmt.Fprintf(&digits, "/wiki/%07d", n)
	}
	return func(n int) *visit.Visit {
		v, unique := kinds[n%len(kinds)], digits.String()[n%(1<<20)*13:][:13]
		v.Address, v.UserAgent, v.Target = tt.NthAddress(n), unique, unique
		if v.Kind == agent.Crawler && v.Entry == nil {
			v.Name = unique
		}
		return &v.Visit
	}
}

// BenchmarkFloodAndSave is a minute of a flood, and the save that ends it.
func BenchmarkFloodAndSave(b *testing.B) {
	next, l, n := strangers(), tt.NewLedger(), 0
	before, counts := heap(), tally.New()
	minute := func() {
		for range 100_000 {
			n++
			counts.Record(next(n))
		}
	}
	for b.Loop() {
		minute()
		counts.Save(l, tt.Noon)
	}
	minute()
	b.ReportMetric(float64(heap()-before)/1e6, "MB-held")
	runtime.KeepAlive(counts)
	runtime.KeepAlive(next)
}

func BenchmarkRecord(b *testing.B) {
	for name, v := range usualVisits() {
		b.Run(name, func(b *testing.B) {
			counts := tally.New()
			for b.Loop() {
				counts.Record(&v.Visit)
			}
		})
	}
	b.Run("strangers", func(b *testing.B) {
		counts, next := tally.New(), strangers()
		for n := 0; b.Loop(); n++ {
			counts.Record(next(n))
		}
	})
	b.Run("flood", func(b *testing.B) {
		counts, v := tally.New(), tt.Bot("GPTBot", agent.AITraining, verify.None).Breaking(2, "Disallow: /")
		for n := 0; b.Loop(); n++ {
			v.Address = tt.NthAddress(n)
			counts.Record(&v.Visit)
		}
	})
	b.Run("invented hosts and names", func(b *testing.B) {
		counts, sites, v := tally.New(), tt.Hosts(10_000, "%d.example"), tt.Stranger("").Breaking(2, "Disallow: /")
		for n := 0; b.Loop(); n++ {
			v.Site, v.Name, v.Address = sites[n%len(sites)], sites[n%9973].Name, tt.NthAddress(n)
			counts.Record(&v.Visit)
		}
	})
	b.Run("swarm", func(b *testing.B) {
		counts, v := tally.New(), tt.Unproven().Asking("/tools/blame/a.c").Refused(reason.Swarm)
		for n := 0; b.Loop(); n++ {
			v.Address = tt.NthAddress(n)
			counts.Record(&v.Visit)
		}
	})
	b.Run("replay", func(b *testing.B) {
		counts, v := tally.NewReplay(), tt.Reader()
		for b.Loop() {
			counts.Record(&v.Visit)
		}
	})
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func alone(counts *tally.Tally, site string) *report.Report {
	return report.Of(counts, report.Query{Site: site, Now: tt.Noon.Add(30 * time.Minute)}, nil)
}

func asJSON(t testing.TB, r *report.Report) string {
	t.Helper()
	var out strings.Builder
	if err := r.WriteJSON(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}
