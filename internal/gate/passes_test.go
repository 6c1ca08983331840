package gate_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/pass"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

func TestOnlyTheSitesOwnLinkToATrapVoidsAPass(t *testing.T) {
	w := newWorld(t, robots, policy.Options{Traps: []string{"/trap/*"}, Swarm: policy.SwarmLimit{Always: true}})
	for _, way := range []detail{
		header("Sec-Purpose", "prefetch"), header("Sec-Fetch-Site", "cross-site"), header("Sec-Fetch-Site", "same-site"), types, loads("image"),
	} {
		w.expect("trapped", chrome, stranger, "/trap/a", clicks, way, holding(1))
		w.expect("served", chrome, stranger, "/private/a", clicks, holding(1))
	}
	w.expect("trapped", chrome, stranger, "/trap/a", clicks, holding(1))
	w.expect("banned", chrome, stranger, "/", clicks, holding(1))
	w.expect("served", chrome, stranger, "/", clicks, holding(2))
	w.expect("banned", polite, stranger, "/", holding(2))
}

func TestAPassHasItsOwnHeavyLimitOnlyIfThatBlocksEverybody(t *testing.T) {
	for action, want := range map[reason.Action]string{reason.Flag: "served", reason.Block: "heavy"} {
		w := newWorld(t, robots, policy.Options{Heavy: policy.Limit{Count: 5, Span: time.Minute}, On: map[reason.Reason]reason.Action{reason.Heavy: action}})
		w.repeat(5, chrome, stranger, "/a", clicks, holding(1))
		w.expect(want, chrome, stranger, "/a", clicks, holding(1))
		w.expect("served", chrome, stranger, "/a", clicks, holding(2))
	}
}

var always = policy.Options{Swarm: policy.SwarmLimit{Always: true}}

func TestAnyNumberOfReadersAtOneAddressGetIn(t *testing.T) {
	w := newWorld(t, robots, always)
	waited := 0
	for id := pass.ID(1); id <= 10_100; id++ {
		v := w.send(chrome, stranger, "/private/a", clicks, holding(id))
		if v.Outcome == reason.Served {
			continue
		}
		waited++
		seconds, _ := strconv.Atoi(w.header.Get("Retry-After"))
		if v.Status != 429 || seconds < 1 || seconds > 2 || id <= 10_000 || !strings.Contains(string(w.sent), "data-wait") {
			t.Fatalf("reader %d got %d, and must wait %d s", id, v.Status, seconds)
		}
		// The page of the reader before still gets its parts.
		w.expect("served", chrome, stranger, "/private/rows", loads("empty"), holding(id-1))
		w.wait(time.Duration(seconds) * time.Second)
		w.expect("served", chrome, stranger, "/private/a", clicks, holding(id))
	}
	if waited != 100 {
		t.Errorf("%d readers were slowed, want 100", waited)
	}
}

// The bounds are those that docs/people.md states.
func TestAScraperThatKeepsPressingGainsABoundedAmount(t *testing.T) {
	for name, c := range map[string]struct {
		from func(pass.ID) string
		asks detail
		most int
	}{
		"for every page":             {func(pass.ID) string { return stranger }, clicks, 53_200},
		"asking as a script":         {func(pass.ID) string { return stranger }, loads("empty"), 21_000},
		"from each network of a /48": {func(id pass.ID) string { return fmt.Sprintf("2001:db8:1:%x::1", uint16(id)) }, clicks, 53_200},
	} {
		t.Run(name, func(t *testing.T) {
			w, served := newWorld(t, robots, always), 0
			for id := pass.ID(1); id <= 20*60*60; id++ {
				if w.send(chrome, c.from(id), fmt.Sprint("/private/", id), c.asks, holding(id)).Outcome != reason.Refused {
					served++
				}
				w.wait(time.Second)
			}
			if served > c.most || served < c.most/2 {
				t.Errorf("it got %d pages, want at most %d and over half of that", served, c.most)
			}
		})
	}
}

func TestThreeTrapsDoNotSlowALoneReader(t *testing.T) {
	w := newWorld(t, robots, withTrap)
	for id := pass.ID(1); id <= 3; id++ {
		w.expect("trapped", chrome, stranger, "/trap/a", clicks, holding(id))
	}
	v := w.expect("banned", chrome, stranger, "/", clicks, holding(3))
	if v.Automatic {
		t.Error("the page submits itself after a trap")
	}
	w.expectWalk(100, 100, chrome, stranger, "/%d", clicks, w.press(v))
}

func TestWithoutTheCookieAPressLetsThatBrowserInForTenMinutes(t *testing.T) {
	w := newWorld(t, robots, always)
	w.press(w.expect("swarm", chrome, stranger, "/private/a", types))
	w.expect("swarm", chrome, stranger, "/private/a", types)
	w.expect("served", chrome, stranger, "/private/a", clicks)
	w.wait(9 * time.Minute)
	w.expect("served", chrome, stranger, "/private/b", types)
	w.expect("swarm", firefox, stranger, "/private/b", clicks)
	w.expect("swarm", chrome, "203.0.113.8", "/private/b", clicks)
	w.wait(time.Minute)
	cookie := w.press(w.expect("swarm", chrome, stranger, "/private/b", clicks))

	// Where the cookie comes back, a neighbour with the same browser gains nothing.
	w.expect("served", chrome, stranger, "/private/b", clicks, cookie)
	w.expect("swarm", chrome, stranger, "/private/b", clicks)
}
