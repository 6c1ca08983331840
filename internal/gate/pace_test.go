package gate_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

const slow = "SlowBot/1.0"

func TestPaceAllowsABurstAndGivesATrueWait(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{}))
	w.repeat(50, slow, stranger, "/logo", gets("image/png"))
	w.repeat(4, slow, stranger, "/")
	w.expect("served", slow, stranger, "/")
	for range 3 {
		v := w.expect("too_fast", slow, stranger, "/")
		if v.Rule.Text != "Crawl-delay: 10" {
			t.Errorf("the rule is %q", v.Rule.Text)
		}
		w.wait(v.RetryAfter - time.Millisecond)
		w.expect("too_fast", slow, stranger, "/")
		w.wait(time.Millisecond)
		w.expect("served", slow, stranger, "/")
	}
	w.expectBans(0)
}

// Scrapy waits between half and one and a half times its delay.
func TestJitterIsNeverTooFast(t *testing.T) {
	w, random := newWorld(t, robots, quiet(policy.Options{})), rand.New(rand.NewPCG(3, 4))
	for n := range 50_000 {
		w.wait(5*time.Second + time.Duration(random.Int64N(int64(10*time.Second))))
		if got := outcome(w.send(slow, stranger, "/")); got != "served" {
			t.Fatalf("page %d: %s", n, got)
		}
	}
}

func TestTwiceThePaceIsTooFast(t *testing.T) {
	w, served := newWorld(t, robots, quiet(policy.Options{})), 0
	for range 200 {
		if w.wait(5 * time.Second); outcome(w.send(slow, stranger, "/")) == "served" {
			served++
		}
	}
	// A thousand seconds at four fifths of the delay, and the burst.
	if served != 129 {
		t.Errorf("%d of 200 pages were served, want 129", served)
	}
}

func TestWhoSharesABudget(t *testing.T) {
	t.Run("a verified crawler's addresses", func(t *testing.T) {
		w := newWorld(t, robots, quiet(policy.Options{}))
		for n := 1; n <= 5; n++ {
			w.expect("served", "PartnerBot/2", fmt.Sprint("192.0.2.", n), "/")
		}
		w.expect("too_fast", "PartnerBot/2", "192.0.2.6", "/")
	})
	t.Run("an address's names", func(t *testing.T) {
		w := newWorld(t, "User-agent: *\nCrawl-delay: 10\n", quiet(policy.Options{}))
		for n := range 5 {
			w.expect("served", fmt.Sprintf("Name%cBot/1 (+https://a.example)", 'A'+n), stranger, "/")
		}
		w.expect("too_fast", polite, stranger, "/")
		w.expect("served", reader, stranger, "/")
		w.expect("served", chrome, stranger, "/", clicks)
	})
	t.Run("a name's hasty addresses, but not its patient one", func(t *testing.T) {
		w := newWorld(t, robots, quiet(policy.Options{}))
		for round := range 20 {
			w.repeat(10, slow, fmt.Sprint("198.51.100.", round), "/")
			w.expect("served", slow, stranger, "/")
			w.wait(10 * time.Second)
		}
		w.repeat(2, slow, "198.51.100.200", "/")
		w.expect("too_fast", slow, "198.51.100.200", "/")
	})
}

func TestSearchEnginesAreSlowedOnlyOnRequest(t *testing.T) {
	const robots = "User-agent: *\nRequest-rate: 1/1m\n"
	w := newWorld(t, robots, quiet(policy.Options{Strict: true}))
	for _, from := range []string{google, outage} {
		w.repeat(5, googlebot, from, "/")
		w.expect("flagged too_fast", googlebot, from, "/")
	}
	w.configure(quiet(policy.Options{On: map[reason.Reason]reason.Action{reason.TooFast: reason.Block}}))
	w.expect("too_fast", googlebot, google, "/")
}

func TestARedirectAndItsPageAreOneFetch(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{}))
	for range 30 {
		w.expect("served", slow, stranger, "/a", func(v *visit.Visit) { v.Status = 301 })
		w.expect("served", slow, stranger, "/a/")
		w.wait(10 * time.Second)
	}
}
