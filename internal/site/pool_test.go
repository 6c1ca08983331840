package site

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

func TestWildcardFor(t *testing.T) {
	patterns := slices.Values([]string{"*.A.test", "x.a.test", "::1"})
	for host, want := range map[string]string{
		"x.a.test": "", "[::1]": "", "y.a.test": "*.a.test", "*.a.test": "*.a.test", "z.y.a.test": AnyHost, "a.test": AnyHost,
	} {
		if got := WildcardFor(host, patterns); got != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
}

func tenant(n int) string { return fmt.Sprintf("t%d.pool.test", n) }

func ownRules(n int) Source { return serving(fmt.Sprintf("%sAllow: /t%d\n", closed, n)) }

func late(source Source) Source {
	return func(ctx context.Context, first bool) Answer {
		time.Sleep(300 * time.Millisecond)
		return source(ctx, first)
	}
}

func TestInventedHostsGainNothing(t *testing.T) {
	// One more is for the first host to have the file.
	for addresses, most := range map[int]int32{1: networkFetches + 1, 1000: budgetFetches + 1} {
		synctest.Test(t, func(t *testing.T) {
			l, store := stored(t.TempDir()+"/store", 0)
			defer l.Close()
			c := newCache(t, l)
			var calls atomic.Int32
			var clients sync.WaitGroup
			for n := range 1000 {
				clients.Go(func() {
					file := closed + "Sitemap: https://" + tenant(n) + "/map.xml\n"
					s := need(c, tenant(n), n%addresses, counted(&calls, late(serving(file))))
					if isClosed(s) == s.RulesUnavailable() || s.Scope != ledger.ScopeOf("*.pool.test") {
						t.Errorf("%s: closed %v, unavailable %v, or a scope of its own", s.Name, isClosed(s), s.RulesUnavailable())
					}
				})
			}
			clients.Wait()
			reads := store.reads.Load()
			notes, _ := l.Notes(t.Context(), folder, time.Now())
			if calls.Load() > most || reads != 1 || len(notes) > int(most) {
				t.Errorf("from %d addresses: %d fetches, %d reads of the store, %d notes", addresses, calls.Load(), reads, len(notes))
			}
		})
	}
}

func TestBrowsersThatInventHostsStarveNoRealOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, nil)
		var calls atomic.Int32
		want := func(name string, from int) *Site {
			s := c.Get(name, time.Now())
			c.Want(s, Demand{Time: time.Now(), Client: client(from)}, given(counted(&calls, serving(closed))))
			synctest.Wait()
			return s
		}
		for n := range 2000 {
			want(tenant(n), n)
		}
		if calls.Load() != budgetFetches+1 || isClosed(want("real.pool.test", 1)) {
			t.Errorf("%d fetches, or a host has rules that it did not give", calls.Load())
		}
		if !isClosed(want("a.test", 1)) || !isClosed(load(c, "crawled.pool.test", serving(closed))) {
			t.Error("a host that the config names, or that a crawler asks for, has no rules")
		}
		if time.Sleep(soon); !isClosed(want("real.pool.test", 1)) {
			t.Error("a host that readers keep asking for has no rules")
		}
	})
}

func TestEveryHostGetsRobotsFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, probes := newCache(t, nil), 0
		c.opts.File = "robots.txt"
		for n := range 200 {
			if !isClosed(load(c, tenant(n), func(_ context.Context, probe bool) Answer {
				if probe {
					probes++
				}
				return Served([]byte(closed))
			})) {
				t.Fatalf("%s has no rules", tenant(n))
			}
		}
		if probes != networkFetches+1 {
			t.Errorf("%d requests to the site", probes)
		}
	})
}

func TestTenantsKeepTheirOwnRulesAndScopesDuringAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, nil)
		for n := range 300 {
			need(c, fmt.Sprint("made-up", n, ".pool.test"), 1+n%2, serving(open))
		}
		for n := range 300 {
			if s := load(c, tenant(n), ownRules(n)); !isClosed(s) || s.Scope != s.HostScope {
				t.Fatalf("%s: closed %v, or a shared scope", s.Name, isClosed(s))
			}
		}
		for n := range 3 * maxCacheBytes / siteBytes {
			c.Get(fmt.Sprint(n/2, ".pool.test"), time.Now().Add(time.Hour))
		}
		if c.bytes > maxCacheBytes || !isClosed(c.Get(tenant(0), time.Now())) {
			t.Errorf("%d bytes are held, or a tenant was dropped", c.bytes)
		}
	})
}

func TestAVerifiedCrawlerHasItsHostAskedWhateverTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, nil)
		for n := range 100 {
			need(c, tenant(n), n, serving(open))
		}
		if !isClosed(c.Need(t.Context(), c.Get(tenant(100), time.Now()), Demand{Time: time.Now(), Verified: true}, given(serving(closed)))) {
			t.Error("it has not")
		}
	})
}

func TestWWWSharesItsSitesScope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, nil)
		first := load(c, "first.example", ownRules(0))
		apex, www := load(c, "shop.example", ownRules(1)), load(c, "www.shop.example", ownRules(1))
		if apex.Scope != www.Scope || apex.Scope == first.Scope || New("www.a.test", nil).Scope != New("a.test", nil).Scope {
			t.Error("www and apex differ, or two sites are one")
		}
	})
}

func TestStoredCopiesDoNotWaitBehindFetches(t *testing.T) {
	for name, source := range map[string]func(int) Source{"own": ownRules, "shared": func(int) Source { return serving(closed) }} {
		synctest.Test(t, func(t *testing.T) {
			l := ledger.New(100, quiet)
			c := newCache(t, l)
			for n := range 300 {
				load(c, tenant(n), source(n))
				time.Sleep(soon)
			}
			c = newCache(t, l)
			var clients sync.WaitGroup
			for n := range 300 {
				clients.Go(func() {
					if !isClosed(need(c, tenant(n), 0, hanging)) {
						t.Errorf("%s rules: %s has none", name, tenant(n))
					}
				})
			}
			clients.Wait()
		})
	}
}

func TestAFileThatHostsShareCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, large := ledger.New(100, quiet), serving(closed+strings.Repeat("# filler\n", 1200))
		for range 2 {
			c := newCache(t, l)
			c.opts.Wildcard = nil
			for n := range 400 {
				load(c, tenant(n), large)
			}
			if want := 400*siteBytes + compiledFactor*len(large(t.Context(), true).body); c.bytes != want {
				t.Errorf("%d bytes are counted, want %d", c.bytes, want)
			}
		}
	})
}

func TestLargeFilesStayWithinTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, filler := newCache(t, nil), strings.Repeat("# filler\n", 50_000)
		for n := range 30 {
			load(c, tenant(n), serving(fmt.Sprintf("%sAllow: /t%d\n%s", closed, n, filler)))
			held := 0
			for range c.sites.Range {
				held += compiledFactor * len(filler)
			}
			if held > maxCacheBytes || c.Known(tenant(n)) == nil {
				t.Fatalf("after %d hosts, %d bytes are held, or the newest was dropped", n+1, held)
			}
		}
	})
}

func TestReadersOfAHostPastTheBudgetDoNotEachTryAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, made := newCache(t, nil), 0
		want := func(name string) {
			c.Want(c.Get(name, time.Now()), Demand{Time: time.Now(), Client: client(1)}, func() Source {
				made++
				return serving(closed)
			})
			synctest.Wait()
		}
		for n := range 2 * networkFetches {
			want(tenant(n))
		}
		made = 0
		for range 100 {
			want("busy.pool.test")
		}
		if made != 1 {
			t.Errorf("%d tries, each under the lock of the whole pool", made)
		}
	})
}

func TestAClientThatMaySetOffNoFetchTakesNoLock(t *testing.T) {
	c := newCache(t, nil)
	s := c.Get("a.test", time.Now())
	s.mu.Lock()
	defer s.mu.Unlock()
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.Want(s, Demand{Time: time.Now()}, given(nil))
	}()
	select {
	case <-done:
	case <-time.After(10 * time.Second):
		t.Error("it waits for the site's mutex")
	}
}
