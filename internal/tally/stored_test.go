package tally_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	tt "github.com/caddygatekeeper/caddy-gatekeeper/internal/tally/tallytest"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func fixture(t testing.TB, version int) []byte {
	t.Helper()
	data, err := os.ReadFile(fmt.Sprintf("testdata/tally-v%d.bin", version))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func withNote(value []byte) *ledger.Ledger {
	l := tt.NewLedger()
	l.PutNote(ledger.Note{Name: "tally/open/earlier", Value: value, Expires: tt.Noon.Add(time.Hour)})
	return l
}

func live(t testing.TB, counts *tally.Tally, l *ledger.Ledger, q report.Query) *report.Report {
	t.Helper()
	r, err := (&report.Source{Tally: counts, Ledger: l}).Report(t.Context(), q)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func reportOn(t testing.TB, note []byte) *report.Report {
	return live(t, tally.New(), withNote(note), report.Query{Now: tt.Noon.Add(30 * time.Minute)})
}

func saved(t testing.TB, counts *tally.Tally) []byte {
	l := tt.NewLedger()
	counts.Save(l, tt.Noon)
	notes, err := l.Notes(t.Context(), "tally/open/", tt.Noon)
	if err != nil || len(notes) != 1 {
		t.Fatalf("%d notes: %v", len(notes), err)
	}
	return notes[0].Value
}

// Servers hold notes like the fixtures, so they must stay readable. Never write one anew.
// The JSON beside version 1's is what the release that wrote it reports on it.
func TestVersionOneOpensWhole(t *testing.T) {
	released, err := os.ReadFile("testdata/tally-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	var want, got any
	if err := errors.Join(json.Unmarshal(released, &want), json.Unmarshal([]byte(asJSON(t, reportOn(t, fixture(t, 1)))), &got)); err != nil {
		t.Fatal(err)
	}
	holds(t, "report", got, want)
}

func TestVersionOneShowsNoQueryAndClaimsNothingOfPeople(t *testing.T) {
	r := reportOn(t, bytes.Replace(fixture(t, 1), []byte("/private/a"), []byte("/p?k=t0ken"), 1))
	equal(t, "URL", r.BrokenRules.Rows[0].URL, "/p?k=")
	equal(t, "value", strings.Contains(asJSON(t, r), "t0ken"), false)
	equal(t, "blind", r.Blind, report.Blind{Disguises: true, People: true})
}

func TestVersionTwoOpensWhole(t *testing.T) {
	r := reportOn(t, fixture(t, 2))
	equal(t, "totals", [...]int64{r.Requests, r.Refused, r.WouldRefuse, r.Continued, r.Bothered.Programs.Requests}, [...]int64{89, 20, 4, 1, 4})
	equal(t, "disguised", r.Disguised, report.Traffic{Requests: 6, Bytes: 6000})
	equal(t, "rows", [...]int{len(r.Bots.Rows), len(r.HeavyHitters.Rows), len(r.MaybeWrong.Rows), len(r.Traps.Rows)}, [...]int{6, 4, 4, 1})
	equal(t, "chart", charted(r), r.Requests)
}

func TestVersionThreeOpensWhole(t *testing.T) {
	r := reportOn(t, fixture(t, 3))
	equal(t, "totals", [...]int64{r.Requests, r.Readers, r.Unproven, r.Bothered.Unproven.Refused}, [...]int64{115, 52, 30, 10})
	equal(t, "time", r.Cost, report.Cost{Total: 21, Readers: 1, Unproven: 20, Saved: 11.909090904})
	equal(t, "shape", r.Shapes.Rows[0], report.Shape{
		Pattern: "/*/blame/", Usage: report.Usage{Site: tt.Blog.Name, Requests: 30, Refused: 10, Bots: 20, Seconds: 20, BotSeconds: 20},
	})
	equal(t, "network", r.Networks.Rows[0].Number+" "+r.Networks.Rows[0].Name, "AS64496 Example Cloud")
	equal(t, "episode", fmt.Sprint(r.Episodes), fmt.Sprint([]episode.Episode{{
		Kind: episode.Swarm, Site: tt.Blog.Name, Lane: "browsers", Start: tt.Noon, End: tt.Noon.Add(time.Minute), Addresses: 30, Stopped: 10, Asked: 10, Passed: 1,
	}}))
	equal(t, "chart", charted(r), r.Requests)
}

// holds checks that got has all of want. It may have more fields.
func holds(t *testing.T, path string, got, want any) {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name := range want {
			// Advice is worded anew each time, and is not stored.
			if name == "fix" || name == "caveat" {
				continue
			}
			holds(t, path+"."+name, fields[name], want[name])
		}
	case []any:
		items, _ := got.([]any)
		equal(t, path+"'s length", len(items), len(want))
		for i := range min(len(items), len(want)) {
			holds(t, fmt.Sprint(path, ".", i), items[i], want[i])
		}
	default:
		equal(t, path, got, want)
	}
}

func TestWhatIsSavedGivesTheSameReport(t *testing.T) {
	counts := tally.New()
	tt.BusyHour(counts)
	equal(t, "report", asJSON(t, reportOn(t, saved(t, counts))), asJSON(t, alone(counts, "")))
}

func TestAnUnknownReasonIsKeptByItsName(t *testing.T) {
	first := bytes.Replace(fixture(t, 1), []byte("too_fast"), []byte("too_late"), 1)
	second, err := tally.Rewritten(first)
	if err != nil {
		t.Fatal(err)
	}
	for _, note := range [][]byte{first, second} {
		r := reportOn(t, note)
		equal(t, "count", r.Reasons["too_late"], 4)
		equal(t, "incomplete", r.Incomplete, false)
		var text strings.Builder
		equal(t, "error", r.WriteText(&text), nil)
		contains(t, text.String(), "too_late", "newer version")
	}
}

func TestUnreadableNotesAreSkippedAndMentioned(t *testing.T) {
	busy := tally.New()
	tt.BusyHour(busy)
	whole := saved(t, busy)
	flipped := bytes.Clone(whole)
	flipped[len(flipped)/2] ^= 1
	const damaged = "could not be read"
	for value, want := range map[string]string{
		"GKT\x04later": "unknown format", string(fixture(t, 1)[:40]): damaged, "": damaged, string(whole[:len(whole)-9]): damaged, string(flipped): damaged,
	} {
		counts := tally.New()
		tt.Reader().Record(counts, 1)
		r := live(t, counts, withNote([]byte(value)), report.Query{Now: tt.Noon})
		equal(t, "requests", r.Requests, 1)
		equal(t, "incomplete", r.Incomplete, true)
		contains(t, strings.Join(r.Notes, " "), want)
	}
}

// A note is either skipped, and the report says so, or it can be stored again with the same totals.
func FuzzStoredTally(f *testing.F) {
	busy := tally.New()
	tt.BusyHour(busy)
	f.Add(fixture(f, 1))
	f.Add(fixture(f, 3))
	f.Add(saved(f, busy))
	f.Fuzz(func(t *testing.T, note []byte) {
		r := reportOn(t, note)
		again, err := tally.Rewritten(note)
		if err != nil {
			equal(t, "a skipped note is mentioned", r.Incomplete && r.Requests == 0, true)
			return
		}
		back := reportOn(t, again)
		equal(t, "readable again", back.Incomplete, false)
		equal(t, "totals", fmt.Sprint(back.Requests, back.Refused, back.Flagged, back.BotBytes), fmt.Sprint(r.Requests, r.Refused, r.Flagged, r.BotBytes))
		equal(t, "the chart fits", len(r.Timeline) <= 101, true)
		equal(t, "error", errors.Join(r.WriteText(io.Discard), r.WriteHTML(io.Discard)), nil)
	})
}

func TestRestartsCountEachRequestOnce(t *testing.T) {
	l, now, total := tt.NewLedger(), tt.Noon, int64(0)
	for range 12 {
		counts := tally.New()
		for range 9 {
			now = now.Add(37 * time.Minute)
			tt.Googlebot().At(now).Record(counts, 2)
			counts.Save(l, now)
			total += 2
			r := live(t, counts, l, report.Query{Now: now})
			equal(t, "requests", r.Requests, total)
			equal(t, "Googlebot", r.Bots.Rows[0].Requests, total)
			equal(t, "chart", charted(r), total)
		}
	}
	equal(t, "ten days on", live(t, tally.New(), l, report.Query{Now: now.AddDate(0, 0, 10)}).Requests, 0)
}

func TestAStaleOpenHourIsNotCountedAgain(t *testing.T) {
	l, counts, later := tt.NewLedger(), tally.New(), tt.Noon.Add(time.Hour)
	tt.Reader().Record(counts, 5)
	counts.Save(l, tt.Noon)
	counts.Save(l, later)
	for _, since := range []time.Time{{}, tt.Noon} {
		equal(t, "requests", live(t, tally.New(), l, report.Query{Now: later, Since: since}).Requests, 5)
	}
}

func TestSince(t *testing.T) {
	l, counts := tt.NewLedger(), tally.New()
	for h := -10 * 24; h <= 0; h++ {
		when := tt.Noon.Add(time.Duration(h) * time.Hour)
		tt.Reader().At(when).Record(counts, 1)
		counts.Save(l, when)
	}
	for ago, want := range map[time.Duration]int64{0: 1, 90 * time.Minute: 3, 24 * time.Hour: 25, 48 * time.Hour: 61, 1000 * time.Hour: 181} {
		for _, asked := range []*tally.Tally{counts, tally.New()} {
			equal(t, ago.String(), live(t, asked, l, report.Query{Now: tt.Noon, Since: tt.Noon.Add(-ago)}).Requests, want)
		}
	}
	notes, _ := l.Notes(t.Context(), "tally/", time.Time{})
	if len(notes) > 1+26+9 {
		t.Errorf("%d notes pile up", len(notes))
	}
}

func TestALongDownloadCountsInTheHourOfItsEnd(t *testing.T) {
	l, counts, end := tt.NewLedger(), tally.New(), tt.Noon.Add(50*time.Hour)
	counts.Save(l, end)
	tt.Reader().Record(counts, 1)
	tt.Reader().At(end).Record(counts, 1)
	tt.Reader().Record(counts, 1)
	counts.Save(l, end)
	r := live(t, tally.New(), l, report.Query{Now: end, Since: end})
	equal(t, "requests", r.Requests, 3)
	equal(t, "the last bar", r.Timeline[len(r.Timeline)-1].People, 3)
}

func TestAnOpenHourOfAnyNumberOfHostsCanBeRead(t *testing.T) {
	counts := tally.New()
	for n, host := range tt.Hosts(1000, "%d.example") {
		tt.Reader().On(host).Record(counts, 1)
		if n%200 > 197 || n%200 < 2 {
			equal(t, "requests", reportOn(t, saved(t, counts)).Requests, int64(n+1))
		}
	}
}

func TestAClockThatIsSetBack(t *testing.T) {
	l, counts := tt.NewLedger(), tally.New()
	tt.Reader().At(tt.Noon.AddDate(1, 0, 1)).Record(counts, 1)
	counts.Save(l, tt.Noon)
	tt.Reader().Record(counts, 2)
	equal(t, "requests", live(t, counts, l, report.Query{Now: tt.Noon}).Requests, 2)
}

func TestSavingDoesNotGrowWithPeople(t *testing.T) {
	store, counts := tt.NewFleetStore(), tally.New()
	l := store.Join(t)
	sent := func() int {
		counts.Save(l, tt.Noon)
		if err := l.Sync(t.Context()); err != nil {
			t.Fatal(err)
		}
		return store.Bytes
	}
	v := tt.Reader()
	for n := range 100_000 {
		v.Address = tt.NthAddress(n)
		v.Record(counts, 1)
	}
	first := sent()
	if first > 400 {
		t.Errorf("saved %d bytes", first)
	}
	equal(t, "bytes after an idle save", sent(), first)
	equal(t, "an idle save's allocations", testing.AllocsPerRun(10, func() { counts.Save(l, tt.Noon) }), 0)
}

func TestStoreDown(t *testing.T) {
	store, counts := tt.NewFleetStore(), tally.New()
	l := store.Join(t)
	tt.Reader().Record(counts, 3)
	store.SetDown(true)
	r := live(t, counts, l, report.Query{Now: tt.Noon})
	equal(t, "requests", r.Requests, 3)
	contains(t, strings.Join(r.Notes, ""), "The store could not be read")
}

func BenchmarkLiveOf100Servers(b *testing.B) {
	source, counts := tt.NewLedger(), tally.New()
	for d := -7; d <= 0; d++ {
		when := tt.Noon.AddDate(0, 0, d)
		for n := range 2000 {
			v := tt.Bot(fmt.Sprint("bot", n%300), agent.SEO, verify.Proof(n%3)).At(when).Breaking(1+n%20, "Disallow: /private/")
			v.Address = tt.NthAddress(n)
			v.Record(counts, 1)
		}
		counts.Save(source, when)
	}
	notes, _ := source.Notes(b.Context(), "tally/", tt.Noon)
	store, stored := tt.NewFleetStore(), 0
	for server := range 100 {
		for _, note := range notes {
			note.Name += fmt.Sprint(server)
			store.Held[note.Name], stored = note, stored+len(note.Value)
		}
	}
	l := store.Join(b)
	for b.Loop() {
		equal(b, "requests", live(b, tally.New(), l, report.Query{Now: tt.Noon}).Requests, 100*8*2000)
	}
	b.ReportMetric(float64(stored)/1e6, "MB-stored")
}
