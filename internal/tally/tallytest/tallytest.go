// Package tallytest makes up traffic, and a fleet's store, for the tests of counting and of showing it.
package tallytest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

const firefox = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"

// The time and the sites of the visits.
var (
	Noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	Blog = site.New("blog.example", nil)
	Shop = site.New("shop.example", nil)
)

// Visit builds a visit step by step.
type Visit struct{ visit.Visit }

// Reader is a person who is served.
func Reader() *Visit {
	t := Unproven()
	t.Reader = true
	return t
}

// Unproven is a browser that has loaded no part of a page.
func Unproven() *Visit {
	t := &Visit{}
	t.Time, t.Site, t.Target, t.UserAgent, t.HTTPS = Noon, Blog, "/", firefox, true
	return t.From("198.51.100.77")
}

// Stranger is a crawler that no catalogue names.
func Stranger(name string) *Visit {
	t := Unproven().From("203.0.113.9")
	t.Kind, t.Name, t.Purpose, t.UserAgent, t.Bytes = agent.Crawler, name, agent.Other, name, 18_000
	return t
}

// Bot is a catalogued bot.
func Bot(name string, purpose agent.Purpose, proof verify.Proof) *Visit {
	t := Stranger(name)
	t.Entry, t.Purpose, t.Proof = &agent.Entry{Name: name, Purpose: purpose}, purpose, proof
	t.Facts.Client.Proof = proof
	if purpose.Helps() {
		t.Kind = agent.Helper
	}
	return t
}

// Googlebot is verified.
func Googlebot() *Visit { return Bot("Googlebot", agent.Search, verify.Verified) }

// From sets the address.
func (t *Visit) From(address string) *Visit { t.Address = netip.MustParseAddr(address); return t }

// At sets the time.
func (t *Visit) At(when time.Time) *Visit { t.Time = when; return t }

// On sets the site.
func (t *Visit) On(s *site.Site) *Visit { t.Site = s; return t }

// Asking sets the URL.
func (t *Visit) Asking(url string) *Visit {
	t.Target, t.ReadRobots = url, url == "/robots.txt"
	return t
}

// Taking sets the site's time.
func (t *Visit) Taking(d time.Duration) *Visit { t.SiteTime = d; return t }

// Searching has a search engine send it.
func (t *Visit) Searching() *Visit {
	t.Header = http.Header{"Referer": {"https://www.google.co.uk/"}}
	return t
}

// Crawl counts n different URLs of a format with one %d.
func (t *Visit) Crawl(counts *tally.Tally, format string, n int) {
	for i := range n {
		t.Asking(fmt.Sprintf(format, i)).Record(counts, 1)
	}
}

// Swarm counts it once from each of n addresses.
func (t *Visit) Swarm(counts *tally.Tally, n int) {
	for i := range n {
		t.Address = NthAddress(i)
		t.Record(counts, 1)
	}
}

// Breaking has it refused for a line of robots.txt.
func (t *Visit) Breaking(line int, rule string) *Visit {
	t.Rule = rules.Rule{Line: line, Text: rule}
	return t.Refused(reason.Disallowed)
}

// Flagged adds a reason that only flags.
func (t *Visit) Flagged(why reason.Reason) *Visit {
	t.Outcome, t.Reason, t.Reasons = reason.Flagged, why, t.Reasons.With(why)
	return t
}

// Refused adds a reason that blocks.
func (t *Visit) Refused(why reason.Reason) *Visit {
	t.Flagged(why)
	t.Outcome, t.Blocked, t.MayContinue = reason.Refused, true, t.Kind == agent.Person
	return t
}

// Disguised has a browser's name refused for its looks.
func (t *Visit) Disguised(evidence visit.Disguise) *Visit {
	t.Disguise, t.Bytes, t.Reader = evidence, 1000, false
	return t.Flagged(reason.Disguised).Refused(reason.Disallowed)
}

// Observed serves it although it was blocked.
func (t *Visit) Observed() *Visit { t.Outcome = reason.Flagged; return t }

// Record counts it some times.
func (t *Visit) Record(counts *tally.Tally, times int) {
	for range times {
		counts.Record(&t.Visit)
	}
}

// NthAddress returns an address in the nth /64.
func NthAddress(n int) netip.Addr {
	return netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n), 15: 1})
}

// Hosts returns n sites, named by their number.
func Hosts(n int, format string) []*site.Site {
	sites := make([]*site.Site, n)
	for i := range sites {
		sites[i] = site.New(fmt.Sprintf(format, i), nil)
	}
	return sites
}

// BusyHour has something for every section. The stored fixture was made from it.
func BusyHour(counts *tally.Tally) {
	Reader().Record(counts, 40)
	Reader().On(Shop).At(Noon.Add(20*time.Minute)).Record(counts, 10)
	Googlebot().Asking("/robots.txt").Record(counts, 1)
	Googlebot().Record(counts, 11)
	Bot("Googlebot", agent.Search, verify.Refuted).From("192.0.2.66").Refused(reason.Spoofed).Record(counts, 7)
	Bot("GPTBot", agent.AITraining, verify.Verified).Asking("/private/a").Breaking(4, "Disallow: /private/").Record(counts, 5)
	Stranger("C4BOT").From("2001:db8:1:2::9").Asking("/trap/").Refused(reason.Trapped).Record(counts, 2)
	Stranger("curl").Flagged(reason.Unread).Flagged(reason.Anonymous).Record(counts, 3)
	Bot("Feedly", agent.Feed, verify.None).On(Shop).Asking("/feed?key=secret").Refused(reason.TooFast).Observed().Record(counts, 4)
	counts.Continued(&Reader().Visit, reason.Swarm)
}

// NewLedger returns one without a store.
func NewLedger() *ledger.Ledger { return ledger.New(64, slog.New(slog.DiscardHandler)) }

// FleetStore is a shared store that keeps only notes and claims.
type FleetStore struct {
	mu     sync.Mutex
	down   bool
	Held   map[string]ledger.Note
	claims map[string]time.Time
	Bytes  int // that it was sent
}

var errDown = errors.New("the store is down")

// NewFleetStore returns an empty store.
func NewFleetStore() *FleetStore {
	return &FleetStore{Held: map[string]ledger.Note{}, claims: map[string]time.Time{}}
}

// Join returns the ledger of one more server.
func (s *FleetStore) Join(t testing.TB) *ledger.Ledger {
	l := NewLedger()
	l.Use(s)
	t.Cleanup(l.Close)
	return l
}

// SetDown starts or ends an outage.
func (s *FleetStore) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

func (s *FleetStore) use(do func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return errDown
	}
	do()
	return nil
}

// Exchange implements ledger.Store.
func (s *FleetStore) Exchange(_ context.Context, out *ledger.Changes) (*ledger.Changes, error) {
	return nil, s.use(func() {
		for _, note := range out.Notes {
			s.Held[note.Name] = note
			s.Bytes += len(note.Value)
		}
	})
}

// Notes implements ledger.Store.
func (s *FleetStore) Notes(_ context.Context, prefix string) (notes []ledger.Note, err error) {
	err = s.use(func() {
		for name, note := range s.Held {
			if strings.HasPrefix(name, prefix) {
				notes = append(notes, note)
			}
		}
	})
	return notes, err
}

// Claim implements ledger.Store.
func (s *FleetStore) Claim(_ context.Context, name string, ttl time.Duration) (first bool, err error) {
	err = s.use(func() {
		if first = time.Now().After(s.claims[name]); first {
			s.claims[name] = time.Now().Add(ttl)
		}
	})
	return first, err
}

// Shared implements ledger.Store.
func (s *FleetStore) Shared() bool { return true }

// Close implements ledger.Store.
func (s *FleetStore) Close() error { return nil }
