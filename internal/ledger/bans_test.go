package ledger_test

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	lt "github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/ledgertest"
)

var everyone = netip.MustParsePrefix("0.0.0.0/0")

func earn(s *lt.Server, key ledger.BanKey, now time.Time) error {
	_, err := s.AddAutomatic(ledger.Ban{BanKey: key}, time.Hour, day, now)
	return err
}

func TestBansDoubleUpToTheMaximum(t *testing.T) {
	w, s := inMemory(t)
	for _, hours := range []time.Duration{1, 2, 4, 8, 16, 32, 64, 128, 168, 168} {
		ban := s.EarnBan(1)
		want(t, "length", ban.Until.Sub(w.Now()), hours*time.Hour)
		w.Advance(hours*time.Hour - 1)
		want(t, "banned to the end", s.Banned(1), true)
		want(t, "a second ban meanwhile", s.EarnBan(1), nil)
		w.Advance(1)
		want(t, "banned after the end", s.Banned(1), false)
	}
	w.Advance(30 * day)
	want(t, "count after a clean month", s.EarnBan(1).Count, 1)
}

func TestALiftedBanDoesNotDoubleTheNext(t *testing.T) {
	_, s := inMemory(t)
	s.EarnBan(1)
	s.Unban(1)
	want(t, "count", s.EarnBan(1).Count, 1)
	s.WantBans(1)
}

func TestWhichBansBind(t *testing.T) {
	_, s := inMemory(t)
	ban := func(prefix, site string, origin ledger.Origin, life time.Duration) ledger.Ban {
		key := ledger.BanKey{Prefix: netip.MustParsePrefix(prefix), Site: site, Origin: origin}
		return ledger.Ban{BanKey: key, Until: start.Add(life), Comment: prefix}
	}
	want(t, "AddManual", s.AddManual([]ledger.Ban{
		ban("203.0.113.0/24", "", ledger.Manual, time.Hour), ban("203.0.113.7/32", "a.example", ledger.Manual, day),
		ban("203.0.113.7/32", "b.example", ledger.Automatic, day), ban("2001:db8:0:1::/64", "", ledger.Observed, day),
	}, start), nil)
	binding := func(addr, site string, origin ledger.Origin) (comments [2]string) {
		standing := s.Standing(netip.MustParseAddr(addr), site, origin, start)
		for i, ban := range []*ledger.Ban{standing.Manual, standing.Earned} {
			if ban != nil {
				comments[i] = ban.Comment
			}
		}
		return comments
	}
	want(t, "the longer of two", binding("203.0.113.7", "a.example", ledger.Automatic), [2]string{"203.0.113.7/32"})
	want(t, "both origins", binding("203.0.113.7", "b.example", ledger.Automatic), [2]string{"203.0.113.0/24", "203.0.113.7/32"})
	want(t, "mapped", binding("::ffff:203.0.113.9", "c.example", ledger.Automatic), [2]string{"203.0.113.0/24"})
	want(t, "observed, to a gate that enforces", binding("2001:db8:0:1::5", "a.example", ledger.Automatic), [2]string{})
	want(t, "observed, to one that observes", binding("2001:db8:0:1::5", "a.example", ledger.Observed), [2]string{1: "2001:db8:0:1::/64"})

	want(t, "listed for a site", len(s.Bans("a.example", start)), 3)
	want(t, "lifted on a site", len(s.End(s.Within(everyone, "b.example", start), start)), 1)
	want(t, "lifted within a wider ban", len(s.End(s.Within(netip.MustParsePrefix("203.0.113.9/32"), "", start), start)), 0)
	want(t, "lifted in a range", len(s.End(s.Within(everyone, "", start), start)), 2)
}

func TestAnUnbanWinsWhateverTheClockSays(t *testing.T) {
	w, s := inMemory(t)
	s.Ban(1)
	w.Advance(-time.Hour)
	s.Unban(1)
	s.WantBans()
}

func TestAddManualIsAllOrNone(t *testing.T) {
	for name, spoil := range map[string]func(*ledger.Ban){
		"no range":  func(b *ledger.Ban) { b.Prefix = netip.Prefix{} },
		"host bits": func(b *ledger.Ban) { b.Prefix = netip.MustParsePrefix("203.0.113.7/24") },
		"origin":    func(b *ledger.Ban) { b.Origin = "" },
		"year":      func(b *ledger.Ban) { b.Until = start.AddDate(9000, 0, 0) },
	} {
		_, s := inMemory(t)
		bans := lt.ManualBans(0, 2)
		spoil(&bans[1])
		want(t, name, s.AddManual(bans, start) != nil, true)
		s.WantBans()
	}
}

func TestAutomaticBansAreCapped(t *testing.T) {
	w, s := inMemory(t)
	fill := func(first int) {
		for n := range ledger.MaxAutomaticBans {
			s.EarnBan(first + n)
		}
		want(t, "past the cap", earn(s, lt.BanKey(-5, ledger.Automatic), w.Now()), ledger.ErrTooManyBans)
	}
	fill(0)
	s.Ban(-6)
	s.WantBanCount(ledger.MaxAutomaticBans + 1)

	s.End(s.Within(everyone, "", w.Now()), w.Now())
	fill(100_000)

	w.Advance(time.Hour)
	want(t, "once they have ended", earn(s, lt.BanKey(-5, ledger.Automatic), w.Now()), nil)
	want(t, "the unbans are still known", s.LastBan(lt.BanKey(0, ledger.Automatic)).Lifted, true)
}

func TestObservedBansLeaveRoomForRealOnes(t *testing.T) {
	_, s := inMemory(t)
	for n := range ledger.MaxAutomaticBans {
		want(t, "taken", earn(s, lt.BanKey(n, ledger.Observed), start) == nil, n < ledger.MaxAutomaticBans/2)
	}
	s.WantBanCount(ledger.MaxAutomaticBans / 2)
	s.EarnBan(1)
}

func in48(n int, site string) ledger.BanKey {
	return ledger.BanKey{Prefix: netip.MustParsePrefix(fmt.Sprintf("2001:db8:1:%x::/64", n)), Site: site, Origin: ledger.Automatic}
}

func TestManyBansWidenInsteadOfMultiplying(t *testing.T) {
	site := func(n int) string { return strconv.Itoa(n) + ".example" }
	for name, test := range map[string]struct {
		key    func(n int) ledger.BanKey
		bans   int
		widest string
	}{
		"sites":              {func(n int) ledger.BanKey { return in48(0, site(n)) }, 8, "2001:db8:1::/64 automatic "},
		"clients":            {func(n int) ledger.BanKey { return in48(n, lt.Site) }, 32, "2001:db8:1::/48 automatic example.com"},
		"both":               {func(n int) ledger.BanKey { return in48(n, site(n)) }, 32, "2001:db8:1::/48 automatic "},
		"just short of each": {func(n int) ledger.BanKey { return in48(n/7, site(n%7)) }, 31*7 + 7, "2001:db8:1::/48 automatic 6.example"},
	} {
		_, s := inMemory(t)
		var last *ledger.Ban
		for n := range 3000 {
			key := test.key(n)
			ban, err := s.AddAutomatic(ledger.Ban{BanKey: key}, time.Hour, day, start)
			want(t, name+": error", err, nil)
			want(t, name+": banned", s.Standing(key.Prefix.Addr(), key.Site, ledger.Automatic, start).Earned != nil, true)
			last = cmp.Or(ban, last)
		}
		want(t, name+": bans", len(s.Bans("", start)), test.bans)
		want(t, name+": the last", last.String(), test.widest)
		want(t, name+": marked as widened", last.Widened, true)
		want(t, name+": the next /48", s.Standing(netip.MustParseAddr("2001:db8:2::1"), lt.Site, ledger.Automatic, start), ledger.Standing{})
	}
}

func TestBansThatEndedOrOnlyObserveWidenNothing(t *testing.T) {
	w, s := inMemory(t)
	for n := range 100 {
		observed := in48(n, lt.Site)
		observed.Origin = ledger.Observed
		want(t, "observed", earn(s, observed, start.Add(day)), nil)
		w.Advance(5 * time.Minute)
		ban, _ := s.AddAutomatic(ledger.Ban{BanKey: in48(n, lt.Site)}, time.Hour, day, w.Now())
		want(t, "key", ban.BanKey, in48(n, lt.Site))
	}
}

func TestWWWIsTheSameSite(t *testing.T) {
	for host, site := range map[string]string{"www.a.test": "a.test", "www.www.a.test": "a.test", "www.test": "www.test", "www2.a.test": "www2.a.test", "": ""} {
		want(t, host, ledger.SiteOf(host), site)
	}
	w, s := inMemory(t)
	key := lt.BanKey(1, ledger.Automatic)
	key.Site = "www." + lt.Site
	want(t, "error", earn(s, key, start), nil)
	s.WantBans(1)
	want(t, "a second ban under the other name", s.EarnBan(1), nil)
	want(t, "listed", len(s.Bans(lt.Site, start)), 1)
	w.Advance(time.Hour)
	want(t, "a repeat under the other name", s.EarnBan(1).Count, 2)
	want(t, "lifted", len(s.End(s.Within(everyone, key.Site, w.Now()), w.Now())), 1)
	want(t, "afresh", s.EarnBan(1).Count, 1)
}

func TestAShorterBanLeavesALongerOneAndItsNote(t *testing.T) {
	_, s := inMemory(t)
	key := lt.BanKey(1, ledger.Manual)
	ban := func(length time.Duration, note string) ledger.Ban {
		return ledger.Ban{BanKey: key, Until: start.Add(length), Comment: note}
	}
	for _, step := range []struct {
		add  []ledger.Ban
		held ledger.Ban
	}{
		{[]ledger.Ban{ban(day, "first"), ban(time.Hour, "shorter")}, ban(day, "first")},
		{[]ledger.Ban{ban(time.Hour, "shorter")}, ban(day, "first")},
		{[]ledger.Ban{ban(2*day, "")}, ban(2*day, "first")},
		{[]ledger.Ban{ban(2*day, "reworded")}, ban(2*day, "reworded")},
	} {
		want(t, "error", s.AddManual(step.add, start), nil)
		want(t, "until", s.Find(key).Until, step.held.Until)
		want(t, "note", s.Find(key).Comment, step.held.Comment)
	}
}

func TestStandingAllocatesNothingOnARangeWithManySites(t *testing.T) {
	_, s := inMemory(t)
	bans := make([]ledger.Ban, ledger.MaxManualBans)
	for n := range bans {
		bans[n].BanKey = ledger.BanKey{Prefix: everyone, Site: strconv.Itoa(n) + ".example", Origin: ledger.Manual}
	}
	bans[7].Origin = ledger.Allowed
	want(t, "error", s.AddManual(bans, start), nil)
	var got ledger.Standing
	want(t, "allocations", testing.AllocsPerRun(10, func() { got = s.Standing(lt.Addr(1), "www.7.example", ledger.Automatic, start) }), 0)
	want(t, "standing", got, ledger.Standing{Allowed: s.Find(bans[7].BanKey)})
}

func TestManualBansAreCapped(t *testing.T) {
	w, s := inMemory(t)
	bans := lt.ManualBans(0, ledger.MaxManualBans)
	bans[0].Until = start.Add(time.Hour)
	want(t, "up to the cap", s.AddManual(bans, start), nil)
	want(t, "past it", errors.Is(s.AddManual(lt.ManualBans(-5, 1), start), ledger.ErrTooManyBans), true)
	s.Ban(7)
	w.Advance(time.Hour)
	s.Ban(-5)
}
