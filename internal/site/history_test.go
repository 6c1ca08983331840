package site

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/filestore"
)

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
	r := NewRobots([]byte(closed)).Next(NewRobots([]byte("# made at noon\r\n"+strings.ReplaceAll(closed, "\n", " \r\n"))), time.Now())
	if len(r.earlier) != 0 {
		t.Errorf("%d earlier versions, want none", len(r.earlier))
	}
}

func TestReloadsDoNotKeepRulesThatAreGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := ledger.New(100, quiet)
		load(newCache(t, l), "a.test", serving(closed))
		for minutes := 0; minutes <= 10; minutes += 5 {
			if got := isClosed(load(newCache(t, l), "a.test", notFound)); got != (minutes < 10) {
				t.Errorf("after %d minutes: closed %v", minutes, got)
			}
			time.Sleep(5 * time.Minute)
		}
	})
}

// slowStore is a real store whose notes are late, or cannot be had.
type slowStore struct {
	ledger.Store
	delay   time.Duration
	failing atomic.Bool
	reads   atomic.Int32
}

func (s *slowStore) Notes(ctx context.Context, prefix string) ([]ledger.Note, error) {
	s.reads.Add(1)
	time.Sleep(s.delay)
	if s.failing.Load() {
		return nil, errors.New("no connection")
	}
	return s.Store.Notes(ctx, prefix)
}

func stored(path string, delay time.Duration) (*ledger.Ledger, *slowStore) {
	l, store := ledger.New(100, quiet), &slowStore{Store: filestore.New(path, time.Now, quiet), delay: delay}
	l.Use(store)
	return l, store
}

func TestASlowOrFailingStoreLosesNoHistory(t *testing.T) {
	for _, fails := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			path := t.TempDir() + "/store"
			l, _ := stored(path, 0)
			load(newCache(t, l), "a.test", serving(open))
			l.Close()

			l, store := stored(path, 3*time.Second)
			store.failing.Store(fails)
			c, start := newCache(t, l), time.Now()
			if s := load(c, "a.test", serving(closed)); !isClosed(s) || time.Since(start) > overdueWait {
				t.Errorf("the store held up the site's own answer for %v", time.Since(start))
			}
			time.Sleep(time.Minute)
			store.failing.Store(false)
			load(c, "a.test", serving(closed))
			time.Sleep(time.Minute)
			l.Close()

			l, _ = stored(path, 0)
			defer l.Close()
			if s := load(newCache(t, l), "a.test", failing); !isClosed(s) || !inGrace(s) {
				t.Errorf("a store that fails (%v): closed %v, in grace %v", fails, isClosed(s), inGrace(s))
			}
		})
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
	f.Add([]byte(`{"format":1,"body":"VXNlci1hZ2VudDogKgo=","own":"","missing_since":"2030-01-01T12:00:00Z"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := decodeRobots(data)
		if err != nil {
			return
		}
		again, err := r.encode()
		if err != nil {
			return
		}
		if back, err := decodeRobots(again); err != nil || string(back.body) != string(r.body) || back.own != r.own || len(back.earlier) != len(r.earlier) {
			t.Errorf("%q does not survive a round trip: %v", data, err)
		}
	})
}
