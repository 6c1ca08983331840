package report

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

const firefox = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"

var (
	noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	blog = site.New("blog.example", nil)
	shop = site.New("shop.example", nil)
)

// trip builds a visit step by step.
type trip struct{ visit.Visit }

func reader() *trip {
	t := &trip{}
	t.Time, t.Site, t.Target, t.UserAgent = noon, blog, "/", firefox
	return t.from("198.51.100.77")
}

func stranger(name string) *trip {
	t := reader().from("203.0.113.9")
	t.Kind, t.Name, t.Purpose, t.UserAgent, t.Bytes = agent.Crawler, name, agent.Other, name, 18_000
	return t
}

func bot(name string, purpose agent.Purpose, proof verify.Proof) *trip {
	t := stranger(name)
	t.Entry, t.Purpose, t.Proof = &agent.Entry{Name: name, Purpose: purpose}, purpose, proof
	if purpose.Helps() {
		t.Kind = agent.Helper
	}
	return t
}

func googlebot() *trip { return bot("Googlebot", agent.Search, verify.Verified) }

func (t *trip) from(address string) *trip { t.Address = netip.MustParseAddr(address); return t }
func (t *trip) at(when time.Time) *trip   { t.Time = when; return t }
func (t *trip) on(s *site.Site) *trip     { t.Site = s; return t }
func (t *trip) asking(url string) *trip   { t.Target, t.ReadRobots = url, url == "/robots.txt"; return t }

func (t *trip) breaking(line int, rule string) *trip {
	t.Rule = rules.Rule{Line: line, Text: rule}
	return t.refused(reason.Disallowed)
}

func (t *trip) flagged(why reason.Reason) *trip {
	t.Outcome, t.Reason, t.Reasons = reason.Flagged, why, t.Reasons.With(why)
	return t
}

func (t *trip) refused(why reason.Reason) *trip {
	t.flagged(why)
	t.Outcome, t.Blocked, t.MayContinue = reason.Refused, true, t.Kind == agent.Person
	return t
}

func (t *trip) observed() *trip { t.Outcome = reason.Flagged; return t }

func (t *trip) record(tally *Tally, times int) {
	for range times {
		tally.Record(&t.Visit)
	}
}

func nthAddress(n int) netip.Addr {
	return netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n), 15: 1})
}

func hosts(n int, format string) []*site.Site {
	sites := make([]*site.Site, n)
	for i := range sites {
		sites[i] = site.New(fmt.Sprintf(format, i), nil)
	}
	return sites
}

// busyHour has something for every section. The stored fixture was made from it.
func busyHour(tally *Tally) {
	reader().record(tally, 40)
	reader().on(shop).at(noon.Add(20*time.Minute)).record(tally, 10)
	googlebot().asking("/robots.txt").record(tally, 1)
	googlebot().record(tally, 11)
	bot("Googlebot", agent.Search, verify.Refuted).from("192.0.2.66").refused(reason.Spoofed).record(tally, 7)
	bot("GPTBot", agent.AITraining, verify.Verified).asking("/private/a").breaking(4, "Disallow: /private/").record(tally, 5)
	stranger("C4BOT").from("2001:db8:1:2::9").asking("/trap/").refused(reason.Trapped).record(tally, 2)
	stranger("curl").flagged(reason.Unread).flagged(reason.Anonymous).record(tally, 3)
	bot("Feedly", agent.Feed, verify.None).on(shop).asking("/feed?key=secret").refused(reason.TooFast).observed().record(tally, 4)
	tally.Continued(&reader().Visit, reason.Swarm)
}

func alone(tally *Tally, site string) *Report {
	return tally.Report(Query{Site: site, Now: noon.Add(30 * time.Minute)}, nil)
}

func live(t testing.TB, tally *Tally, l *ledger.Ledger, q Query) *Report {
	t.Helper()
	r, err := Live(t.Context(), tally, l, q)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func newLedger() *ledger.Ledger { return ledger.New(64, slog.New(slog.DiscardHandler)) }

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

// fleetStore is a shared store that keeps only notes and claims.
type fleetStore struct {
	mu     sync.Mutex
	down   bool
	notes  map[string]ledger.Note
	claims map[string]bool
	bytes  int
}

var errDown = errors.New("the store is down")

func newFleetStore() *fleetStore {
	return &fleetStore{notes: map[string]ledger.Note{}, claims: map[string]bool{}}
}

func (s *fleetStore) join(t testing.TB) *ledger.Ledger {
	l := newLedger()
	l.Use(s)
	t.Cleanup(l.Close)
	return l
}

func (s *fleetStore) setDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

func (s *fleetStore) use(do func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return errDown
	}
	do()
	return nil
}

func (s *fleetStore) Exchange(_ context.Context, out *ledger.Changes) (*ledger.Changes, error) {
	return nil, s.use(func() {
		for _, note := range out.Notes {
			s.notes[note.Name] = note
			s.bytes += len(note.Value)
		}
	})
}

func (s *fleetStore) Notes(_ context.Context, prefix string) (notes []ledger.Note, err error) {
	err = s.use(func() {
		for name, note := range s.notes {
			if strings.HasPrefix(name, prefix) {
				notes = append(notes, note)
			}
		}
	})
	return notes, err
}

func (s *fleetStore) Claim(_ context.Context, name string, _ time.Duration) (first bool, err error) {
	err = s.use(func() { first, s.claims[name] = !s.claims[name], true })
	return first, err
}

func (s *fleetStore) Shared() bool { return true }
func (s *fleetStore) Close() error { return nil }
