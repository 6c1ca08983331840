package ledger_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	lt "github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/ledgertest"
)

const day = 24 * time.Hour

var start = lt.Start

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func inMemory(t *testing.T) (*lt.World, *lt.Server) {
	w := lt.NewWorld(t)
	return w, w.Server(nil)
}

func TestSuite(t *testing.T) {
	lt.Run(t, func(*testing.T, *lt.World) func() ledger.Store { return func() ledger.Store { return nil } })
}

// A change here would orphan every stored mark, and split a fleet that runs two versions.
func TestKeysNeverChange(t *testing.T) {
	site := ledger.ScopeOf("example.com")
	for name, test := range map[string]struct{ got, want ledger.Key }{
		"all sites":   {ledger.ScopeOf("").Address(netip.MustParseAddr("203.0.113.7")), ledger.Key{Scope: 0xef46db3751d8e999, Who: 0xcb007107}},
		"mapped IPv4": {site.Address(netip.MustParseAddr("::ffff:203.0.113.7")), ledger.Key{Scope: 0x2883ba7dc9aa3289, Who: 0xcb007107}},
		"IPv6":        {site.Address(netip.MustParseAddr("2001:db8:1:2:3::4")), ledger.Key{Scope: 0x2883ba7dc9aa3289, Who: 0x20010db800010002}},
		"name":        {site.Name("GPTBot"), ledger.Key{Scope: 0x2039ec626b5dfc92, Who: 0x53c76ed4186b4e3d}},
		"name's case": {site.Name("gptbot"), ledger.Key{Scope: 0x2039ec626b5dfc92, Who: 0x53c76ed4186b4e3d}},
		"number":      {site.Number(7), ledger.Key{Scope: 0x6d01eb2e9ba594dd, Who: 7}},
		"claim":       {ledger.ClaimKey("abc"), ledger.Key{Scope: 0xba7816bf8f01cfea, Who: 0x414140de5dae2223}},
	} {
		if test.got != test.want {
			t.Errorf("%s: got %#v, want %#v", name, test.got, test.want)
		}
	}
}

func TestRangesAreShownAsAnOwnerWritesThem(t *testing.T) {
	for addr, shown := range map[string]string{
		"203.0.113.7":        "203.0.113.7 203.0.113.0/24",
		"::ffff:203.0.113.7": "203.0.113.7 203.0.113.0/24",
		"2001:db8:1:2:3::4":  "2001:db8:1:2::/64 2001:db8:1::/48",
	} {
		client := clientip.Prefix(netip.MustParseAddr(addr))
		want(t, addr, clientip.String(client)+" "+clientip.String(clientip.Truncate(client)), shown)
	}
	want(t, "no range", clientip.String(netip.Prefix{}), "")
}

func TestDebtIsPaidByWaiting(t *testing.T) {
	_, s := inMemory(t)
	s.Charge(lt.Key(1), 10*time.Second, start)
	s.Charge(lt.Key(1), 10*time.Second, start.Add(time.Second))
	want(t, "owed", s.Debt(lt.Key(1), start.Add(5*time.Second)), 15*time.Second)
	want(t, "paid", s.Debt(lt.Key(1), start.Add(time.Hour)), 0)
	s.Charge(lt.Key(1), time.Second, start.Add(time.Hour))
	want(t, "rest earns no credit", s.Debt(lt.Key(1), start.Add(time.Hour)), time.Second)
	for range 3 {
		s.Charge(lt.Key(2), 1<<63-1, start)
	}
	want(t, "the deepest debt", s.Debt(lt.Key(2), start), 365*day)
}

func TestResizeKeepsState(t *testing.T) {
	_, s := inMemory(t)
	s.Add(lt.Hourly(ledger.Offences, 1), lt.Who(1), 1, start)
	s.Mark(ledger.Verified, lt.Key(1), start.Add(day))
	s.Charge(lt.Key(1), time.Second, start)
	s.Resize(100)
	want(t, "count", s.Count(lt.Hourly(ledger.Offences, 0), 1, start), 1)
	want(t, "mark", s.Marked(ledger.Verified, lt.Key(1), start), true)
	want(t, "debt", s.Debt(lt.Key(1), start), time.Second)
}

func TestNotesInMemoryAreCappedAndExpire(t *testing.T) {
	_, s := inMemory(t)
	put := func(name string) bool {
		return s.PutNote(ledger.Note{Name: name, Value: make([]byte, 3<<20), Expires: start.Add(time.Hour)})
	}
	want(t, "within the cap", put("tally/1") && put("tally/2") && put("tally/2"), true)
	want(t, "past the cap", put("tally/3"), false)
	want(t, "another folder", put("robots/1"), true)
	s.ForgetOldBans(start.Add(time.Hour))
	want(t, "once the others have expired", put("tally/3"), true)
	for _, name := range []string{"", "bare", "/x", "a/\x00", "a/" + strings.Repeat("x", 40_000)} {
		want(t, "a name that no store takes", put(name), false)
	}
}
