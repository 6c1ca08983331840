package site

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

const closed = "User-agent: *\nDisallow: /\n"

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
	quiet := slog.New(slog.DiscardHandler)
	if l == nil {
		l = ledger.New(100, quiet)
	}
	c := NewCache(CacheOptions{Refresh: time.Minute, Ledger: l, Now: time.Now, Logger: quiet})
	t.Cleanup(c.Close)
	return c
}

func serving(body string) Source {
	return func(context.Context) (Answer, error) { return Answer{Body: []byte(body)}, nil }
}

func failing(context.Context) (Answer, error) { return Answer{}, errors.New("503") }

func hanging(ctx context.Context) (Answer, error) {
	<-ctx.Done()
	return Answer{}, ctx.Err()
}

func load(c *Cache, name string, source Source) *Site {
	s := c.Get(name, time.Now())
	c.Refresh(s, time.Now(), source)
	s.Await(context.Background(), FirstWait)
	return s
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

// In these tests time.Sleep moves synctest's fake clock, and takes no time.

func TestTheLastGoodCopyStaysInForce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, nil)
		s := load(c, "a.test", serving(closed))
		load(c, "a.test", serving(""))
		if !isClosed(s) || inGrace(s) || c.Due(s, time.Now()) {
			t.Fatalf("first copy: closed %v, in grace %v, due %v", isClosed(s), inGrace(s), c.Due(s, time.Now()))
		}
		time.Sleep(time.Minute)
		if !c.Due(s, time.Now()) || !isClosed(load(c, "a.test", failing)) {
			t.Error("a failed refresh dropped the rules, or none was due")
		}
		time.Sleep(retryAfter)
		if !c.Due(s, time.Now()) || isClosed(load(c, "a.test", serving(""))) {
			t.Error("the rules outlived the file, or no retry was due")
		}
	})
}

func TestASiteThatHangsDelaysOnlyTheFirstTwoSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, start := newCache(t, nil), time.Now()
		s := load(c, "a.test", hanging)
		s.Await(context.Background(), FirstWait)
		if waited := time.Since(start); waited != FirstWait || !s.Settled() {
			t.Errorf("waited %v, settled %v", waited, s.Settled())
		}
		for n := range 2 * maxFetches {
			c.Refresh(c.Get(fmt.Sprint(n), start), start, hanging)
		}
		if c.inFlight != maxFetches {
			t.Errorf("%d fetches are in flight, want %d", c.inFlight, maxFetches)
		}
	})
}

func TestHistoryOutlivesTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := ledger.New(100, slog.New(slog.DiscardHandler))
		load(newCache(t, l), "a.test", serving(""))
		if s := load(newCache(t, l), "a.test", serving(closed)); !isClosed(s) || !inGrace(s) {
			t.Fatal("an edit made while the gate was down has no grace")
		}
		time.Sleep(Grace - time.Second)
		s := load(newCache(t, l), "a.test", failing)
		if !isClosed(s) || !inGrace(s) {
			t.Error("the stored copy or its grace was lost")
		}
		time.Sleep(time.Second)
		if inGrace(s) {
			t.Error("the grace outlasts a day")
		}
	})
}

func TestTwoDirectivesForOneHostKeepTheirOwnHistories(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := ledger.New(100, slog.New(slog.DiscardHandler))
		from := func(origin string) *Cache {
			c := newCache(t, l)
			c.opts.Origin = origin
			return c
		}
		for range 2 {
			plain, secure := from(":80"), from(":443")
			load(plain, "a.test", serving(""))
			if inGrace(load(secure, "a.test", serving(closed))) {
				t.Error("another directive's file made the rules look new")
			}
			time.Sleep(time.Minute)
		}
		load(from(":80"), "b.test", serving(closed))
		time.Sleep(time.Minute)
		start := time.Now()
		if !isClosed(load(from(":8080"), "b.test", hanging)) || time.Since(start) != restoredWait {
			t.Errorf("after a move to another port: no stored copy, or a wait of %v", time.Since(start))
		}
	})
}

func TestACommentIsNoEdit(t *testing.T) {
	r := NewRobots([]byte(closed)).Next([]byte("# made at noon\r\n"+strings.ReplaceAll(closed, "\n", " \r\n")), time.Now())
	if len(r.earlier) != 0 {
		t.Errorf("%d earlier versions, want none", len(r.earlier))
	}
}

func TestAFloodOfHostsPushesOutOnlyItself(t *testing.T) {
	c, now := newCache(t, nil), time.Now()
	genuine := load(c, "real.test", serving(closed))
	c.Get("real.test", now)
	for n := range 3 * maxCacheBytes / siteBytes {
		c.Get(fmt.Sprint(n, ".test"), now.Add(time.Hour))
	}
	held := 0
	for range c.sites.Range {
		held++
	}
	if held > maxCacheBytes/siteBytes || c.Get("real.test", now) != genuine {
		t.Errorf("%d sites are held, and the real one was dropped: %v", held, c.Get("real.test", now) != genuine)
	}
}

// storedV1 is what format 1 wrote for a site that closed itself at noon. It must always open.
const storedV1 = `{"format":1,"body":"VXNlci1hZ2VudDogKgpEaXNhbGxvdzogLwo=","earlier":[{"body":"","replaced_at":"2030-01-01T12:00:00Z"}]}`

func TestStoredFormats(t *testing.T) {
	r, err := decodeRobots([]byte(storedV1))
	if err != nil || r.File.Allowed("bot", "/a") || len(r.earlier) != 1 || r.earlier[0].at.Hour() != 12 {
		t.Errorf("format 1: %+v, %v", r, err)
	}
	if _, err := decodeRobots([]byte(`{"format":2}`)); err == nil {
		t.Error("a newer format was read")
	}
}

func FuzzDecodeRobots(f *testing.F) {
	f.Add([]byte(storedV1))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := decodeRobots(data)
		if err != nil {
			return
		}
		again, err := r.encode()
		if err != nil {
			return
		}
		if back, err := decodeRobots(again); err != nil || string(back.body) != string(r.body) || len(back.earlier) != len(r.earlier) {
			t.Errorf("%q does not survive a round trip: %v", data, err)
		}
	})
}
