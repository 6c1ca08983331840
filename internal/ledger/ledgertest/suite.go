package ledgertest

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// Backend makes an empty place to keep a ledger, and returns what makes a store
// for it. For the memory store, that returns nil.
type Backend func(t *testing.T, w *World) func() ledger.Store

// Run runs the suite that every store passes.
func Run(t *testing.T, backend Backend) {
	for name, test := range map[string]func(*scenario){
		"bans last, with their evidence":     bansLast,
		"an unban lasts":                     unbanLasts,
		"a repeat offender's ban doubles":    repeatsLast,
		"old bans are forgotten":             oldBansGo,
		"marks last, and the later wins":     marksLast,
		"the latest refusals last":           refusalsLast,
		"a reload repeats and loses nothing": reloadKeeps,
		"what came before the store is sent": earlierStateIsSent,
		"notes are found by prefix":          notesByPrefix,
		"large and many notes":               largeNotes,
		"one claim is first":                 claims,
		"unknown reasons and origins bind":   futureRecords,
		"flags push out no refusal":          flagsApart,
		"allowances last, and are no bans":   allowancesLast,
		"stored queries lose their values":   queriesGo,
		"use from many goroutines":           concurrentUse,
	} {
		t.Run(name, func(t *testing.T) {
			w := NewWorld(t)
			s := &scenario{t: t, w: w, open: backend(t, w)}
			s.Server = w.Server(s.open())
			test(s)
			w.WantLogged("level=ERROR", 0)
		})
	}
}

type scenario struct {
	*Server
	t    *testing.T
	w    *World
	open func() ledger.Store
}

// restart begins a new process. The memory store outlives only a reload, so it gets that.
func (s *scenario) restart() {
	s.Close()
	if store := s.open(); store != nil {
		s.Server = s.w.Server(store)
		s.MustSync()
	}
}

func (s *scenario) equal(want, got any) {
	s.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Prefix{}), cmpopts.EquateEmpty()); diff != "" {
		s.t.Errorf("(-want +got):\n%s", diff)
	}
}

func bansLast(s *scenario) {
	s.Ban(1)
	s.EarnBan(2)
	wide := ledger.Ban{
		BanKey: ledger.BanKey{Prefix: netip.MustParsePrefix("2001:db8::/32"), Origin: ledger.Manual},
		Since:  Start, Until: Start.Add(time.Minute), Comment: "\x00GKB \"naïve\"\n",
	}
	s.equal(nil, s.AddManual([]ledger.Ban{wide}, Start))
	want := s.Bans("", Start)
	s.restart()
	s.equal(want, s.Bans("", Start))
	s.w.Advance(400 * 24 * time.Hour)
	s.restart()
	s.WantBans(1)
}

func futureRecords(s *scenario) {
	s.equal(nil, s.AddManual([]ledger.Ban{
		{BanKey: BanKey(1, ledger.Automatic), Reason: "novel", Requests: []ledger.Offence{{Reason: "novel"}}},
		{BanKey: BanKey(2, "subscribed")},
	}, Start))
	s.Record(&ledger.Refusal{ID: "a", Time: Start, Reason: "novel"})
	bans, refusals := s.Bans("", Start), s.AllRefusals()
	s.restart()
	s.WantBans(1, 2)
	s.equal(bans, s.Bans("", Start))
	s.equal(refusals, s.AllRefusals())
	s.Unban(2)
	s.restart()
	s.WantBans(1)
	s.w.WantLogged("level=WARN", 0)
}

func allowancesLast(s *scenario) {
	s.Ban(1, 2)
	s.equal(nil, s.AddManual([]ledger.Ban{{BanKey: BanKey(1, ledger.Allowed)}, {BanKey: BanKey(2, ledger.Allowed), Until: Start.Add(time.Hour)}}, Start))
	s.restart()
	s.WantBanCount(2)
	s.equal([]bool{false, false}, []bool{s.Banned(1), s.Banned(2)})
	s.w.Advance(time.Hour)
	s.equal(1, len(s.End(s.Allowances("", s.w.Now()), s.w.Now())))
	s.restart()
	s.WantBans(1, 2)
}

func queriesGo(s *scenario) {
	const url = "/hook?token=s3cret"
	s.Close()
	store := s.open()
	if store == nil {
		return
	}
	_, err := store.Exchange(s.t.Context(), &ledger.Changes{
		Bans:     []*ledger.Ban{{BanKey: BanKey(1, ledger.Automatic), Requests: []ledger.Offence{{URL: url}}}},
		Refusals: []*ledger.Refusal{{URL: url, Time: Start}},
	})
	s.equal(nil, errors.Join(err, store.Close()))
	s.restart()
	s.equal([]string{"/hook?token=", "/hook?token="}, []string{s.AllRefusals()[0].URL, s.Bans("", Start)[0].Requests[0].URL})
}

func flagsApart(s *scenario) {
	s.Refuse("reader", true)
	s.Refuse("bot", false)
	flag := ledger.Refusal{Flagged: true, Doubtful: true, Cause: "Why.", Disguise: "tls", Exemption: "feed"}
	for i := range ledger.MaxRefusals + 1 {
		flag.ID, flag.Time = strconv.Itoa(i), Start.Add(time.Duration(i+1)*time.Millisecond)
		record := flag
		s.Record(&record)
	}
	s.restart()
	got := s.AllRefusals()
	s.equal(ledger.MaxRefusals+2, len(got))
	s.equal(&flag, got[len(got)-1])
}

func unbanLasts(s *scenario) {
	s.Ban(1, 2)
	s.EarnBan(3)
	s.MustSync()
	s.Unban(1)
	s.Unban(3)
	s.restart()
	s.WantBans(2)
	s.Ban(1)
	s.restart()
	s.WantBans(1, 2)
}

func repeatsLast(s *scenario) {
	s.EarnBan(1)
	s.w.Advance(48 * time.Hour)
	s.restart()
	s.equal(s.w.Now().Add(2*time.Hour), s.EarnBan(1).Until)
}

func oldBansGo(s *scenario) {
	s.EarnBan(1)
	s.MustSync()
	s.w.Advance(31 * 24 * time.Hour)
	s.ForgetOldBans(s.w.Now())
	s.MustSync()
	// With the clock set back, only a record that was really deleted stays away.
	s.w.Advance(-31 * 24 * time.Hour)
	s.restart()
	s.WantBans()
}

func marksLast(s *scenario) {
	for fact := range ledger.Fact(ledger.FactKinds) {
		s.Mark(fact, Key(int(fact)), Start.Add(2*time.Hour))
	}
	s.Mark(ledger.Verified, Key(100), Start.Add(2*time.Hour))
	s.MustSync()
	s.Mark(ledger.ReadRobots, Key(0), Start.Add(time.Minute))
	s.Unmark(ledger.Verified, Key(100))
	s.w.Advance(time.Hour)
	s.restart()
	for fact := range ledger.Fact(ledger.FactKinds) {
		s.equal(true, s.Marked(fact, Key(int(fact)), s.w.Now()))
		s.equal(false, s.Marked(fact, Key(int(fact)+1), s.w.Now()))
		s.equal(false, s.Marked(fact, Key(int(fact)), Start.Add(2*time.Hour)))
	}
	s.equal(false, s.Marked(ledger.Verified, Key(100), s.w.Now()))
}

func refusalsLast(s *scenario) {
	s.Refuse("reader", true)
	for i := range ledger.MaxRefusals + 100 {
		s.w.Advance(time.Second)
		if s.Refuse(strconv.Itoa(i), false); i%500 == 0 {
			s.MustSync()
		}
	}
	want := s.AllRefusals()
	s.equal([]string{"reader", "100"}, []string{want[0].ID, want[1].ID})
	s.restart()
	got := s.AllRefusals()
	s.equal(ledger.MaxRefusals+1, len(got))
	s.equal(want[:3], got[:3])
}

func reloadKeeps(s *scenario) {
	s.Ban(1)
	for i := range ledger.MaxRefusals {
		s.w.Advance(time.Second)
		s.Refuse(strconv.Itoa(i), false)
	}
	s.Add(Hourly(ledger.Offences, 1), Who(1), 1, s.w.Now())
	s.Charge(Key(1), time.Minute, s.w.Now())
	for range 2 {
		s.Use(s.open())
		s.MustSync()
	}
	s.equal(1, s.Count(Hourly(ledger.Offences, 0), 1, s.w.Now()))
	s.equal(time.Minute, s.Debt(Key(1), s.w.Now()))
	s.restart()
	s.WantBans(1)
	s.equal(ledger.MaxRefusals, len(s.AllRefusals()))
	s.equal("0", s.AllRefusals()[0].ID)
}

func earlierStateIsSent(s *scenario) {
	s.Ban(1, 2)
	s.Use(nil)
	s.Unban(2)
	s.BanMany(10, 1200)
	s.Mark(ledger.Verified, Key(1), Start.Add(time.Hour))
	s.Refuse("early", false)
	s.Use(s.open())
	s.MustSync()
	s.restart()
	s.WantBanCount(1201)
	s.equal(false, s.Banned(2))
	s.equal(true, s.Marked(ledger.Verified, Key(1), Start))
	s.equal(1, len(s.AllRefusals()))
}

func (s *scenario) put(name string, value []byte, life time.Duration) ledger.Note {
	note := ledger.Note{Name: name, Value: value, Expires: Start.Add(life)}
	s.equal(true, s.PutNote(note))
	return note
}

func (s *scenario) notes(prefix string) []ledger.Note {
	s.t.Helper()
	notes, err := s.Notes(s.t.Context(), prefix, s.w.Now())
	if err != nil {
		s.t.Fatal(err)
	}
	return notes
}

func notesByPrefix(s *scenario) {
	s.put("robots/example.com/", []byte("old"), 3*time.Hour)
	s.put("robots/gone.example/", nil, 3*time.Hour)
	longer := s.put("robots/example.com.au/", []byte{0, 0xff, 0}, time.Hour)
	tally := s.put("tally/*[é]", nil, time.Hour)
	s.MustSync()
	current := s.put("robots/example.com/", []byte("new"), 2*time.Hour)
	s.put("robots/gone.example/", nil, -time.Second)
	for range 2 {
		s.equal([]ledger.Note{current}, s.notes("robots/example.com/"))
		s.equal([]ledger.Note{longer, current}, s.notes("robots/"))
		s.equal([]ledger.Note{tally}, s.notes("tally/"))
		s.equal(0, len(s.notes("other/")))
		s.restart()
	}
	s.w.Advance(time.Hour)
	s.equal([]ledger.Note{current}, s.notes("robots/"))
}

func largeNotes(s *scenario) {
	large := bytes.Repeat([]byte("x"), 600<<10)
	for i := range 305 {
		value := large[:10]
		if i%70 == 0 {
			value = large
		}
		s.put(fmt.Sprintf("robots/%03d/", i), value, time.Hour)
	}
	s.restart()
	notes := s.notes("robots/")
	s.equal(305, len(notes))
	s.equal(true, bytes.Equal(large, notes[70].Value))
}

func claims(s *scenario) {
	claim := func(name string) bool {
		first, err := s.Claim(s.t.Context(), name, time.Hour)
		s.equal(nil, err)
		return first
	}
	s.equal(true, claim("report/daily"))
	s.equal(true, claim("report"))
	s.restart()
	// With no store there is nobody to be second to.
	s.equal(s.open() == nil, claim("report"))
}

func concurrentUse(s *scenario) {
	const workers, each = 4, 25
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			for i := range each {
				n := worker*each + i
				s.equal(nil, s.AddManual(ManualBans(n, 1), Start))
				s.Add(Hourly(ledger.Pages, 1), Who(0), 1, Start)
				s.Mark(ledger.ReadRobots, Key(n), Start.Add(time.Hour))
				s.Refuse(strconv.Itoa(n), false)
				s.put("tally/"+strconv.Itoa(worker), []byte{byte(i)}, time.Hour)
				// A reload may close the store under it, so only a race would be a fault.
				_, _ = s.Notes(s.t.Context(), "tally/", Start)
				if s.equal(nil, s.Sync(s.t.Context())); worker == 0 && i%8 == 0 {
					s.Use(s.open())
				}
			}
		})
	}
	wg.Wait()
	s.equal(workers*each, s.Count(Hourly(ledger.Pages, 0), 0, Start))
	s.restart()
	s.WantBanCount(workers * each)
	s.equal(workers*each, len(s.AllRefusals()))
}
