package report

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func fixture(t testing.TB) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/tally-v1.bin")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func withNote(value []byte) *ledger.Ledger {
	l := newLedger()
	l.PutNote(ledger.Note{Name: openFolder + "earlier", Value: value, Expires: noon.Add(time.Hour)})
	return l
}

// Servers hold notes like the fixture, so it must stay readable. Never write it anew.
func TestFormatVersionOne(t *testing.T) {
	tally := NewTally()
	busyHour(tally)
	stored := live(t, NewTally(), withNote(fixture(t)), Query{Now: noon.Add(30 * time.Minute)})
	equal(t, "report", asJSON(t, stored), asJSON(t, alone(tally, "")))
	equal(t, "encoding", string(tally.snapshot().encode(openRowBytes)), string(fixture(t)))
}

func TestUnreadableNotesAreSkippedAndMentioned(t *testing.T) {
	for value, want := range map[string]string{magic + "\x02later": "unknown format", string(fixture(t)[:40]): "could not be read", "": "could not be read"} {
		tally := NewTally()
		reader().record(tally, 1)
		r := live(t, tally, withNote([]byte(value)), Query{Now: noon})
		equal(t, "requests", r.Requests, 1)
		equal(t, "incomplete", r.Incomplete, true)
		contains(t, asText(t, r), want)
	}
}

func FuzzStoredTally(f *testing.F) {
	f.Add(fixture(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := decode(data, everything)
		if err != nil {
			return
		}
		if _, err := decode(s.encode(openRowBytes), everything); err != nil {
			t.Fatalf("what was read cannot be stored again: %v", err)
		}
		r := live(t, NewTally(), withNote(data), Query{Now: noon})
		if len(r.Timeline) > maxBars+1 {
			t.Fatalf("%d bars", len(r.Timeline))
		}
		asText(t, r)
		asJSON(t, r)
		if err := r.WriteHTML(io.Discard); err != nil {
			t.Fatal(err)
		}
	})
}

func TestRestartsCountEachRequestOnce(t *testing.T) {
	l, now, total := newLedger(), noon, int64(0)
	for range 12 {
		tally := NewTally()
		for range 9 {
			now = now.Add(37 * time.Minute)
			googlebot().at(now).record(tally, 2)
			tally.Save(l, now)
			total += 2
			r := live(t, tally, l, Query{Now: now})
			equal(t, "requests", r.Requests, total)
			equal(t, "Googlebot", r.Bots.Rows[0].Requests, total)
			equal(t, "chart", charted(r), total)
		}
	}
	equal(t, "ten days on", live(t, NewTally(), l, Query{Now: now.Add(10 * day * time.Second)}).Requests, 0)
}

func TestAStaleOpenHourIsNotCountedAgain(t *testing.T) {
	l, tally, later := newLedger(), NewTally(), noon.Add(time.Hour)
	reader().record(tally, 5)
	tally.Save(l, noon)
	tally.Save(l, later)
	for _, since := range []time.Time{{}, noon} {
		equal(t, "requests", live(t, NewTally(), l, Query{Now: later, Since: since}).Requests, 5)
	}
}

func TestSince(t *testing.T) {
	l, tally := newLedger(), NewTally()
	for h := -10 * 24; h <= 0; h++ {
		when := noon.Add(time.Duration(h) * time.Hour)
		reader().at(when).record(tally, 1)
		tally.Save(l, when)
	}
	for ago, want := range map[time.Duration]int64{0: 1, 90 * time.Minute: 3, 24 * time.Hour: 25, 48 * time.Hour: 61, 1000 * time.Hour: 181} {
		for _, asked := range []*Tally{tally, NewTally()} {
			equal(t, ago.String(), live(t, asked, l, Query{Now: noon, Since: noon.Add(-ago)}).Requests, want)
		}
	}
	notes, _ := l.Notes(t.Context(), "tally/", time.Time{})
	if len(notes) > 1+hourPlaces+dayPlaces {
		t.Errorf("%d notes pile up", len(notes))
	}
}

func TestAClockThatIsSetBack(t *testing.T) {
	l, tally := newLedger(), NewTally()
	reader().at(noon.AddDate(1, 0, 1)).record(tally, 1)
	tally.Save(l, noon)
	reader().record(tally, 2)
	equal(t, "requests", live(t, tally, l, Query{Now: noon}).Requests, 2)
}

func TestSavingDoesNotGrowWithPeople(t *testing.T) {
	store, tally := newFleetStore(), NewTally()
	l := store.join(t)
	sent := func() int {
		tally.Save(l, noon)
		if err := l.Sync(t.Context()); err != nil {
			t.Fatal(err)
		}
		return store.bytes
	}
	v := reader()
	for n := range 100_000 {
		v.Address = nthAddress(n)
		v.record(tally, 1)
	}
	first := sent()
	if first > 100 {
		t.Errorf("saved %d bytes", first)
	}
	equal(t, "bytes after an idle save", sent(), first)
	equal(t, "an idle save's allocations", testing.AllocsPerRun(10, func() { tally.Save(l, noon) }), 0)
}

func TestStoreDown(t *testing.T) {
	store, tally := newFleetStore(), NewTally()
	l := store.join(t)
	reader().record(tally, 3)
	store.setDown(true)
	r := live(t, tally, l, Query{Now: noon})
	equal(t, "requests", r.Requests, 3)
	contains(t, strings.Join(r.Notes, ""), "The store could not be read")
}

func BenchmarkLiveOf100Servers(b *testing.B) {
	source, tally := newLedger(), NewTally()
	for d := -keptDays; d <= 0; d++ {
		when := noon.AddDate(0, 0, d)
		for n := range 2000 {
			v := bot(fmt.Sprint("bot", n%300), agent.SEO, verify.Proof(n%3)).at(when).breaking(1+n%20, "Disallow: /private/")
			v.Address = nthAddress(n)
			v.record(tally, 1)
		}
		tally.Save(source, when)
	}
	notes, _ := source.Notes(b.Context(), "tally/", noon)
	store, stored := newFleetStore(), 0
	for server := range 100 {
		for _, note := range notes {
			note.Name += fmt.Sprint(server)
			store.notes[note.Name], stored = note, stored+len(note.Value)
		}
	}
	l := store.join(b)
	for b.Loop() {
		equal(b, "requests", live(b, NewTally(), l, Query{Now: noon}).Requests, 100*8*2000)
	}
	b.ReportMetric(float64(stored)/1e6, "MB-stored")
}
