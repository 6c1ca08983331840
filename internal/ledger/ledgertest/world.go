// Package ledgertest holds the suite that every store passes, and aids for the stores' own tests.
package ledgertest

import (
	"bytes"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

// Site is where the helpers' bans and refusals are earned.
const Site = "example.com"

// Start is when a World begins.
var Start = time.Date(2025, time.March, 1, 12, 0, 0, 0, time.UTC)

// World is a test's clock and log. It is safe for concurrent use.
type World struct {
	t       testing.TB
	elapsed atomic.Int64

	mu  sync.Mutex
	log bytes.Buffer
}

// NewWorld returns a world at Start.
func NewWorld(t testing.TB) *World { return &World{t: t} }

// Now returns the world's time.
func (w *World) Now() time.Time { return Start.Add(time.Duration(w.elapsed.Load())) }

// Advance moves the clock on.
func (w *World) Advance(d time.Duration) { w.elapsed.Add(int64(d)) }

// Logger returns a logger whose lines Log returns.
func (w *World) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(w, nil)) }

// Write adds to the log.
func (w *World) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

// Log returns all that was logged.
func (w *World) Log() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}

// WantLogged checks how often text was logged.
func (w *World) WantLogged(text string, times int) {
	w.t.Helper()
	if got := strings.Count(w.Log(), text); got != times {
		w.t.Errorf("%q was logged %d times, want %d:\n%s", text, got, times, w.Log())
	}
}

// Server is a ledger in a World. Its helpers fail the test on an error.
type Server struct {
	*ledger.Ledger
	w *World
}

// Server returns a ledger that uses store, which may be nil, until the test ends.
func (w *World) Server(store ledger.Store) *Server {
	l := ledger.New(ledger.DefaultMaxClients, w.Logger())
	l.Use(store)
	w.t.Cleanup(l.Close)
	return &Server{l, w}
}

// Settle syncs the servers until each has all that the others had.
func (w *World) Settle(servers ...*Server) {
	w.t.Helper()
	// A count that one server shares can draw out another's.
	for range 3 {
		for _, s := range servers {
			s.MustSync()
		}
	}
}

// MustSync syncs with the store.
func (s *Server) MustSync() {
	s.w.t.Helper()
	if err := s.Sync(s.w.t.Context()); err != nil {
		s.w.t.Fatal(err)
	}
}

// WantSyncError checks that a sync fails, and with these words.
func (s *Server) WantSyncError(words string) {
	s.w.t.Helper()
	if err := s.Sync(s.w.t.Context()); err == nil || !strings.Contains(err.Error(), words) {
		s.w.t.Fatalf("Sync returned %v, want an error with %q", err, words)
	}
}

// Addr returns the nth of many addresses, which lie far apart as a flood's do.
func Addr(n int) netip.Addr {
	const odd = 2654435761
	x := uint32(n+1) * odd
	return netip.AddrFrom4([4]byte{byte(x >> 24), byte(x >> 16), byte(x >> 8), byte(x)})
}

// Key returns the key of Addr(n).
func Key(n int) ledger.Key { return ledger.ScopeOf(Site).Address(Addr(n)) }

// BanKey returns the key of a ban of Addr(n) on Site.
func BanKey(n int, origin ledger.Origin) ledger.BanKey {
	return ledger.BanKey{Prefix: clientip.Prefix(Addr(n)), Site: Site, Origin: origin}
}

// ManualBans returns permanent bans of count addresses, from Addr(first) on.
func ManualBans(first, count int) []ledger.Ban {
	bans := make([]ledger.Ban, count)
	for i := range bans {
		bans[i] = ledger.Ban{BanKey: BanKey(first+i, ledger.Manual), Since: Start, Comment: "by hand"}
	}
	return bans
}

// Ban bans the numbered addresses by hand, for ever.
func (s *Server) Ban(numbers ...int) {
	s.w.t.Helper()
	for _, n := range numbers {
		s.BanMany(n, 1)
	}
}

// BanMany imposes ManualBans(first, count).
func (s *Server) BanMany(first, count int) {
	s.w.t.Helper()
	if err := s.AddManual(ManualBans(first, count), s.w.Now()); err != nil {
		s.w.t.Fatal(err)
	}
}

// EarnBan has Addr(n) earn a ban of an hour, which doubles up to a week.
func (s *Server) EarnBan(n int) *ledger.Ban {
	s.w.t.Helper()
	ban, err := s.AddAutomatic(ledger.Ban{
		BanKey: BanKey(n, ledger.Automatic), Reason: reason.Trapped.Name(), Name: "ExampleBot",
		Requests: []ledger.Offence{{Time: s.w.Now(), URL: "/trap/", Reason: reason.Trapped.Name(), Rule: "Disallow: /trap/", Line: 2}},
	}, time.Hour, 7*24*time.Hour, s.w.Now())
	if err != nil {
		s.w.t.Fatal(err)
	}
	return ban
}

// Unban lifts the bans of Addr(n).
func (s *Server) Unban(n int) {
	s.w.t.Helper()
	if len(s.End(s.Within(clientip.Prefix(Addr(n)), "", s.w.Now()), s.w.Now())) == 0 {
		s.w.t.Fatalf("address %d was not banned", n)
	}
}

// Banned reports whether a ban binds Addr(n) on Site.
func (s *Server) Banned(n int) bool {
	standing := s.Standing(Addr(n), Site, ledger.Automatic, s.w.Now())
	return standing.Allowed == nil && (standing.Manual != nil || standing.Earned != nil)
}

// WantBans checks that the numbered addresses are banned, and no others.
func (s *Server) WantBans(numbers ...int) {
	s.w.t.Helper()
	for _, n := range numbers {
		if !s.Banned(n) {
			s.w.t.Errorf("address %d is not banned", n)
		}
	}
	s.WantBanCount(len(numbers))
}

// WantBanCount checks how many bans are in force.
func (s *Server) WantBanCount(want int) {
	s.w.t.Helper()
	if got := len(s.Bans("", s.w.Now())); got != want {
		s.w.t.Errorf("%d bans are in force, want %d", got, want)
	}
}

// Refuse records a refusal of ordinary size.
func (s *Server) Refuse(id string, doubtful bool) {
	s.Record(&ledger.Refusal{
		ID: id, Time: s.w.Now(), Site: Site, From: clientip.Prefix(Addr(0)), Method: "GET", URL: "/jobs/search?q=&page=",
		Agent: "Mozilla/5.0 (compatible; ExampleBot/2.1; +https://bot.example/about)", Kind: "crawler", Name: "ExampleBot",
		Proof: "none", Reason: reason.Disallowed.Name(), Rule: "Disallow: /jobs/search", Line: 3, Doubtful: doubtful,
	})
}

// AllRefusals returns the refusals that are kept, oldest first.
func (s *Server) AllRefusals() []*ledger.Refusal {
	return s.Refusals(func(*ledger.Refusal) bool { return true })
}

// Hourly is a limit that other servers hear of from shareFrom on.
func Hourly(table ledger.Table, shareFrom int) *ledger.Limit {
	return &ledger.Limit{Table: table, Max: 10, Span: time.Hour, ShareFrom: shareFrom}
}

// Who is the nth client.
func Who(n int) *ledger.Who { return &ledger.Who{Scope: ledger.ScopeOf(Site), Address: Addr(n)} }

// Count reads the nth client's count.
func (s *Server) Count(limit *ledger.Limit, n int, now time.Time) int {
	return s.Usage(limit, Who(n), nil, now).Count
}
