package site

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// In this package's tests time.Sleep moves synctest's fake clock, and takes no time.

const (
	closed = "User-agent: *\nDisallow: /\n"
	open   = "User-agent: *\nDisallow:\n"
)

var quiet = slog.New(slog.DiscardHandler)

func TestCanonical(t *testing.T) {
	for host, want := range map[string]string{
		"Example.COM": "example.com", "example.com:8443": "example.com", "example.com.:1": "example.com",
		"[2001:DB8::1]:80": "[2001:db8::1]", "[::1]": "[::1]", "::1": "::1", "": "-", ":80": "-",
	} {
		if got := Canonical(host); got != want {
			t.Errorf("Canonical(%q) = %q, want %q", host, got, want)
		}
	}
}

func newCache(t *testing.T, l *ledger.Ledger) *Cache {
	if l == nil {
		l = ledger.New(10_000, quiet)
	}
	c := NewCache(CacheOptions{
		Refresh: time.Minute, Ledger: l, Board: finding.NewBoard(quiet), Now: time.Now, Logger: quiet,
		Wildcard: func(host string) string {
			return WildcardFor(host, slices.Values([]string{"a.test", "b.test", "*.pool.test"}))
		},
	})
	t.Cleanup(c.Close)
	return c
}

func answering(a Answer) Source  { return func(context.Context, bool) Answer { return a } }
func serving(body string) Source { return answering(Served([]byte(body))) }

var (
	failing   = answering(Failed(errors.New("503")))
	notFound  = answering(none(missing, "404"))
	forbidden = answering(none(refused, "403"))
)

func hanging(ctx context.Context, _ bool) Answer {
	<-ctx.Done()
	return Failed(ctx.Err())
}

func counted(calls *atomic.Int32, source Source) Source {
	return func(ctx context.Context, first bool) Answer {
		calls.Add(1)
		return source(ctx, first)
	}
}

func client(n int) netip.Addr { return netip.AddrFrom4([4]byte{203, 0, byte(n >> 8), byte(n)}) }

func given(source Source) func() Source { return func() Source { return source } }

func need(c *Cache, name string, from int, source Source) *Site {
	return c.Need(context.Background(), c.Get(name, time.Now()), Demand{Time: time.Now(), Client: client(from)}, given(source))
}

// load is a bot's request, and whatever it sets off that takes no time.
func load(c *Cache, name string, source Source) *Site {
	s := need(c, name, 0, source)
	synctest.Wait()
	return s.current.Load()
}

// read is a client's request for the robots.txt of a.test. It gets body, and the gate's own request what source gives.
func read(c *Cache, body string, source Source) {
	_ = c.Serve(httptest.NewRecorder(), c.Get("a.test", time.Now()), Read{
		Demand: Demand{Time: time.Now(), Client: client(1)}, Source: given(source),
		Request: httptest.NewRequest(http.MethodGet, "http://a.test/robots.txt", nil),
		Next: func(w http.ResponseWriter, _ *http.Request) (int, error) {
			fmt.Fprint(w, body)
			return 0, nil
		},
	})
	synctest.Wait()
}

func isClosed(s *Site) bool { return !s.Robots().File.Allowed("bot", "/a") }

func inGrace(s *Site) bool {
	for _, file := range s.Robots().Cached(time.Now()) {
		if file.Allowed("bot", "/a") {
			return true
		}
	}
	return false
}

func expectFindings(t *testing.T, c *Cache, want ...finding.Code) {
	t.Helper()
	var got []finding.Code
	for _, f := range c.opts.Board.List("") {
		got = append(got, f.Code)
	}
	if !slices.Equal(got, want) {
		t.Errorf("findings: %v, want %v", got, want)
	}
}

func TestAFailedFetchIsTriedAgainSoonAndThenLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, nil)
		var at []int
		for second := range 200 {
			s := load(c, "a.test", func(ctx context.Context, probe bool) Answer {
				at = append(at, second)
				return failing(ctx, probe)
			})
			if s.RulesUnavailable() {
				t.Fatal("a site that has no robots.txt to give keeps crawlers waiting")
			}
			time.Sleep(time.Second)
		}
		if want := []int{0, 5, 15, 35, 75, 135, 195}; !slices.Equal(at, want) {
			t.Errorf("asked after %v seconds, want %v", at, want)
		}
		expectFindings(t, c, finding.NoRules)
		if time.Sleep(time.Minute); !isClosed(load(c, "a.test", serving(closed))) {
			t.Error("no rules once it is repaired")
		}
		expectFindings(t, c)
	})
}

func TestABlipKeepsTheRulesAndGivesGraceOnlyIfItWasRead(t *testing.T) {
	for _, blip := range []string{"", "<!doctype html><p>Back soon", "Back soon"} {
		for _, wasRead := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				c := newCache(t, nil)
				load(c, "a.test", serving(closed))
				if time.Sleep(time.Minute); wasRead {
					read(c, blip, serving(blip))
				}
				for _, body := range []string{blip, closed} {
					if s := load(c, "a.test", serving(body)); !isClosed(s) || inGrace(s) != wasRead {
						t.Errorf("%q, read %v, at %q: closed %v, in grace %v", blip, wasRead, body, isClosed(s), inGrace(s))
					}
					time.Sleep(time.Minute)
				}
				expectFindings(t, c)
				if time.Sleep(Grace); inGrace(c.Get("a.test", time.Now())) {
					t.Error("the grace outlasts a day")
				}
			})
		}
	}
}

func TestALossThatLastsIsBelieved(t *testing.T) {
	const lasting = 10 * time.Minute
	for _, source := range []Source{notFound, forbidden} {
		synctest.Test(t, func(t *testing.T) {
			c := newCache(t, nil)
			load(c, "a.test", serving(closed))
			time.Sleep(time.Minute)
			start := time.Now()
			for isClosed(load(c, "a.test", source)) && time.Since(start) <= lasting {
				expectFindings(t, c, finding.StaleRules)
				time.Sleep(time.Minute)
			}
			if time.Since(start) != lasting {
				t.Errorf("the rules went after %v, want %v", time.Since(start), lasting)
			}
			expectFindings(t, c, finding.NoRules)
		})
	}
}

func TestWhatAClientIsServedBindsNobody(t *testing.T) {
	for _, source := range []Source{forbidden, failing, notFound, serving(open)} {
		synctest.Test(t, func(t *testing.T) {
			c := newCache(t, nil)
			for range 30 {
				if read(c, closed, source); isClosed(load(c, "a.test", source)) {
					t.Fatal("it does")
				}
				time.Sleep(time.Hour)
			}
		})
	}
}

func TestAReadHasTheSiteAskedAgainButNotEveryTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, nil)
		load(c, "a.test", serving(closed))
		time.Sleep(soon)
		var calls atomic.Int32
		for range 100 {
			read(c, open, counted(&calls, serving(open)))
		}
		if s := c.Get("a.test", time.Now()); isClosed(s) || calls.Load() != 1 {
			t.Errorf("the reader is judged by the file before (%v), or set off %d fetches", isClosed(s), calls.Load())
		}
	})
}

func TestASiteThatHangsDelaysOnlyTheFirstTwoSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, start := newCache(t, nil), time.Now()
		load(c, "a.test", hanging)
		load(c, "a.test", hanging)
		if waited := time.Since(start); waited != firstWait {
			t.Errorf("waited %v", waited)
		}
	})
}

func TestAKnownHostCostsNoAllocation(t *testing.T) {
	c, d := newCache(t, nil), Demand{Time: time.Now()}
	need(c, "a.test", 0, serving(closed))
	c.Close()
	allocations := testing.AllocsPerRun(100, func() {
		if s := c.Need(t.Context(), c.Get("a.test:443", d.Time), d, nil); s.Due(d.Time) || !s.HasRules() {
			t.Fatal("it is due, or has no rules")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestMetadataIsNotedOnceInTenMinutesForEachWayIn(t *testing.T) {
	s, start := New("a.test", nil), time.Now()
	for i, step := range []struct {
		at                    time.Duration
		proxied, sent, wanted bool
	}{
		{0, false, false, true},
		{0, false, true, true},
		{9 * time.Minute, false, true, false},
		{9 * time.Minute, true, true, true},
		{10 * time.Minute, false, true, true},
		{-time.Hour, false, true, true}, // the clock was set back
	} {
		called := false
		s.NoteMetadata(step.proxied, start.Add(step.at), func() bool {
			called = true
			return step.sent
		})
		if called != step.wanted {
			t.Errorf("step %d: called = %v", i, called)
		}
	}
}
