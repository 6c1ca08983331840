package gate_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

var withTrap = policy.Options{Traps: []string{"/trap/*"}}

func TestBansExpireAndDoubleUpToTheMax(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{Ban: &policy.BanOptions{Max: policy.Duration(5 * time.Hour)}}))
	for _, length := range []time.Duration{time.Hour, 2 * time.Hour, 4 * time.Hour, 5 * time.Hour, 5 * time.Hour} {
		w.repeat(9, polite, stranger, "/private/a")
		w.expect("served", polite, stranger, "/")
		ban := w.expect("disallowed", polite, stranger, "/private/last").NewBan
		if ban == nil || len(ban.Requests) != 10 || ban.Requests[9].URL != "/private/last" || ban.Requests[0].Line != 2 {
			t.Fatalf("the ban is %+v", ban)
		}
		w.wait(length - time.Second)
		w.expect("banned", polite, stranger, "/")
		w.wait(time.Second)
		w.expect("served", polite, stranger, "/")
	}
}

func TestOldStrikesDoNotCount(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{}))
	for range 20 {
		w.repeat(9, polite, stranger, "/private/a")
		w.wait(10 * time.Minute)
	}
	w.expectBans(0)
}

func TestAnUnbanStartsAfresh(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{}))
	w.repeat(10, polite, stranger, "/private/a")
	w.ledger.End(w.ledger.Within(netip.MustParsePrefix(stranger+"/32"), "", w.now), w.now)
	w.repeat(9, polite, stranger, "/private/a")
	w.expect("served", polite, stranger, "/")
	if ban := w.send(polite, stranger, "/private/a").NewBan; ban == nil || ban.Until.Sub(w.now) != time.Hour {
		t.Errorf("the next ban is %+v, want one of an hour", ban)
	}
}

func TestWhomABanBinds(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{}))
	other := site.New("other.test", w.site.Robots())
	w.repeat(10, polite, "2001:db8:1:1::1", "/private/a")
	w.repeat(10, polite, google, "/private/a")
	w.expect("banned", polite, "2001:db8:1:1:ffff::1", "/")
	w.expect("served", polite, "2001:db8:1:2::1", "/")
	w.expect("served", polite, google, "/", on(other))
	w.expect("served", polite, google, "/hook", method("POST"))
	w.expect("served", polite, google, "/robots.txt")
	w.expect("served", googlebot, google, "/")
	if v := w.expect("banned", chrome, google, "/", clicks); !v.MayContinue {
		t.Error("a person at a banned address gets no continue page")
	}
	w.expect("served", chrome, google, "/", clicks, holding(1))

	byHand := ledger.Ban{BanKey: ledger.BanKey{Prefix: netip.MustParsePrefix("66.249.66.0/24"), Origin: ledger.Manual}}
	must(t, w.ledger.AddManual([]ledger.Ban{byHand}, w.now))
	w.expect("banned", googlebot, google, "/")
	w.expect("banned", polite, google, "/hook", method("POST"), on(other))
	if v := w.expect("banned", chrome, google, "/", clicks, holding(1)); v.MayContinue {
		t.Error("a ban by hand offers the continue page")
	}
}

func TestServerScope(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{Ban: &policy.BanOptions{Scope: policy.ServerScope}}))
	w.repeat(5, polite, stranger, "/private/a")
	w.repeat(5, polite, stranger, "/private/a", on(site.New("second.test", w.site.Robots())))
	w.expect("banned", polite, stranger, "/", on(site.New("third.test", nil)))
}

func TestWhatEarnsNoBan(t *testing.T) {
	plainHTTP := func(v *visit.Visit) { v.HTTPS = false }
	for _, c := range []struct {
		name, want, agent, from, target string
		details                         []detail
	}{
		{"a misspelt line", "disallowed", polite, stranger, "/misspelt/a", nil},
		{"a path closed only after cleaning", "disallowed", polite, stranger, "//private/a", nil},
		{"a trap reached only after cleaning", "trapped", polite, stranger, "/a/../trap/a", nil},
		{"a verified crawler", "trapped", googlebot, google, "/trap/a", nil},
		{"one that could not be checked", "disallowed", googlebot, outage, "/not-google/a", nil},
		{"a proxy's address", "trapped", polite, "192.168.0.1", "/trap/a", nil},
		{"a helper", "trapped", reader, stranger, "/trap/a", nil},
		{"a prefetch", "trapped", chrome, stranger, "/trap/a", []detail{clicks, header("Sec-Purpose", "prefetch")}},
		{"a frame", "trapped", chrome, stranger, "/trap/a", []detail{clicks, header("Sec-Fetch-Dest", "iframe")}},
		{"a link on another site", "trapped", chrome, stranger, "/trap/a", []detail{clicks, header("Sec-Fetch-Site", "cross-site")}},
		{"a pasted link", "trapped", chrome, stranger, "/trap/a", []detail{clicks, header("Sec-Fetch-Site", "none")}},
		{"an image over plain HTTP", "trapped", chrome, stranger, "/trap/a", []detail{plainHTTP, header("Accept", "image/webp,*/*")}},
		{"another site over plain HTTP", "trapped", chrome, stranger, "/trap/a", []detail{plainHTTP, header("Referer", "http://other.test/")}},
		{"a crawler whose group allows the trap", "served", "PartnerBot/2", partner, "/trap/a", []detail{gets("image/png")}},
		{"a nameless bot", "unidentified", "C4BOT", stranger, "/", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, robots, quiet(withTrap))
			w.repeat(30, c.agent, c.from, c.target, c.details...)
			w.expect(c.want, c.agent, c.from, c.target, c.details...)
			w.expectBans(0)
		})
	}
}

func TestTraps(t *testing.T) {
	w := newWorld(t, robots, policy.Options{Traps: []string{"/trap/*", "/open-trap"}})
	w.expect("served", polite, stranger, "/open-trap")
	w.expect("trapped", polite, stranger, "/%74rap/a?x=1", header("Sec-Fetch-Site", "cross-site"))
	w.expect("banned", polite, stranger, "/")
	w.expect("trapped", chrome, "203.0.113.8", "/trap/a", clicks)
	w.expect("banned", chrome, "203.0.113.8", "/", clicks)

	w.configure(policy.Options{Traps: []string{"/trap/*"}, Ban: &policy.BanOptions{Off: true}})
	w.expect("served", polite, stranger, "/")
	w.expect("trapped", polite, "203.0.113.9", "/trap/a")
	w.expectBans(2)
}

func TestObservedBansBindNothingNowOrLater(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{Observe: true}))
	w.repeat(9, polite, stranger, "/private/a")
	if v := w.expect("flagged disallowed", polite, stranger, "/private/a"); v.NewBan == nil || v.NewBan.Origin != ledger.Observed {
		t.Fatalf("the ban is %+v", v.NewBan)
	}
	w.expect("flagged banned", polite, stranger, "/")
	w.repeat(9, polite, "203.0.113.8", "/private/a")

	w.configure(quiet(policy.Options{}))
	w.expect("served", polite, stranger, "/")
	w.repeat(9, polite, "203.0.113.8", "/private/a")
	w.expect("served", polite, "203.0.113.8", "/")
	w.repeat(9, polite, stranger, "/private/a")
	if ban := w.send(polite, stranger, "/private/a").NewBan; ban == nil || ban.Count != 1 {
		t.Errorf("the first real ban is %+v", ban)
	}
}

func TestANewRuleHasADayOfGraceThroughLaterEdits(t *testing.T) {
	w := newWorld(t, "User-agent: *\nDisallow: /old/\nAllow: /old/kept\n", quiet(withTrap))
	const edited = "User-agent: *\nDisallow: /old/\nDisallow: /new/\nDisallow: /trap/\n"
	w.edit(edited)
	for n := range 23 {
		w.wait(time.Hour)
		w.edit(fmt.Sprintf("%sDisallow: /edit-%d/\n", edited, n))
	}
	for _, target := range []string{"/new/a", "/old/kept", "/trap/a"} {
		w.repeat(30, polite, stranger, target)
	}
	w.expect("disallowed", polite, stranger, "/new/a")
	w.expect("flagged disallowed", googlebot, google, "/new/a")
	w.expect("disallowed", googlebot, google, "/old/a")
	w.expectBans(0)
	w.repeat(10, polite, "203.0.113.8", "/old/a")
	w.expectBans(1)

	// Merged versions may lengthen the grace by a few hours, and never shorten it.
	w.wait(6 * time.Hour)
	w.expect("disallowed", googlebot, google, "/new/a")
	w.repeat(10, polite, stranger, "/new/a")
	w.expect("banned", polite, stranger, "/")
}

func TestGraceEndsAfterADay(t *testing.T) {
	w := newWorld(t, "User-agent: HeronBot\nAllow: /\n\nUser-agent: *\nDisallow: /\n", quiet(policy.Options{}))
	w.edit("User-agent: *\nDisallow: /\n")
	w.wait(site.Grace - time.Second)
	if w.expect("disallowed", polite, stranger, "/a").Strike {
		t.Error("a strike within a day of losing its group")
	}
	w.wait(time.Second)
	if !w.expect("disallowed", polite, stranger, "/a").Strike {
		t.Error("no strike after a day")
	}
}

func TestOneScraperCannotFillTheRecord(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	first := w.send("C4BOT", "203.0.113.8", "/").ID
	w.repeat(3*ledger.MaxRefusals, "C4BOT", stranger, "/")
	kept := w.ledger.Refusals(func(*ledger.Refusal) bool { return true })
	if len(kept) != 13 || kept[0].ID != first.String() {
		t.Errorf("%d refusals are kept, and the first is %s; want 13 and %s", len(kept), kept[0].ID, first)
	}
}

func TestAFloodIsRecordedOnlyAsFastAsItCanBeRead(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	recorded := 0
	for n := range 3 * ledger.MaxRefusals {
		if w.expect("disallowed", polite, fmt.Sprintf("11.0.%d.%d", n/256, n%256), "/private/a").Recorded {
			recorded++
		}
	}
	if recorded != ledger.MaxRefusals {
		t.Errorf("%d were recorded, want %d", recorded, ledger.MaxRefusals)
	}
	if !w.expect("disallowed", googlebot, google, "/not-google/a").Recorded || !w.expect("unidentified", "C4BOT", stranger, "/").Recorded {
		t.Error("the flood kept a verified crawler, or another reason, off the record")
	}
	if w.wait(30 * time.Second); !w.expect("disallowed", polite, "203.0.113.8", "/private/a").Recorded {
		t.Error("nothing is recorded half a minute after the flood")
	}
}
