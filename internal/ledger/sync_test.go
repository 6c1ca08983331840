package ledger_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	lt "github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/ledgertest"
)

// fakeStore is a shared store that records what it takes, and tells what it is told to.
type fakeStore struct {
	ledger.Store
	private bool

	mu    sync.Mutex
	err   error
	hung  bool
	tell  []*ledger.Changes
	taken ledger.Changes
}

func (f *fakeStore) Exchange(ctx context.Context, out *ledger.Changes) (in *ledger.Changes, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hung {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if f.err != nil {
		return nil, f.err
	}
	f.taken.Bans, f.taken.Marks = append(f.taken.Bans, out.Bans...), append(f.taken.Marks, out.Marks...)
	f.taken.Counts, f.taken.Charges = append(f.taken.Counts, out.Counts...), append(f.taken.Charges, out.Charges...)
	if len(f.tell) > 0 {
		in, f.tell = f.tell[0], f.tell[1:]
	}
	return in, nil
}

func (f *fakeStore) Shared() bool { return !f.private }
func (f *fakeStore) Close() error { return nil }

func (f *fakeStore) set(err error, tell ...*ledger.Changes) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.err, f.tell = err, tell
}

func (f *fakeStore) take() (taken ledger.Changes) {
	f.mu.Lock()
	defer f.mu.Unlock()
	taken, f.taken = f.taken, ledger.Changes{}
	return taken
}

// inBubble runs a test on synctest's clock, where the ledger's ticker fires only if the test sleeps.
func inBubble(t *testing.T, store *fakeStore, test func(*testing.T, *lt.World, *lt.Server)) {
	synctest.Test(t, func(t *testing.T) {
		w := lt.NewWorld(t)
		test(t, w, w.Server(store))
	})
}

func TestABanIsSavedWithinOneTick(t *testing.T) {
	store := &fakeStore{private: true}
	inBubble(t, store, func(t *testing.T, _ *lt.World, s *lt.Server) {
		s.EarnBan(1)
		time.Sleep(ledger.SyncEvery)
		synctest.Wait()
		want(t, "bans saved", len(store.take().Bans), 1)
	})
}

func TestAHungStoreHoldsUpAReloadBriefly(t *testing.T) {
	inBubble(t, &fakeStore{hung: true}, func(t *testing.T, w *lt.World, s *lt.Server) {
		s.Ban(1)
		began := time.Now()
		next := &fakeStore{tell: []*ledger.Changes{{Resend: true}}}
		s.Use(next)
		want(t, "wait", time.Since(began), 3*time.Second)
		want(t, "bans sent to the next store", len(next.take().Bans) > 0, true)
		w.WantLogged("closed without the latest changes", 1)
	})
}

func TestAnOutageIsLoggedOnceAndItsQueueIsBounded(t *testing.T) {
	store := &fakeStore{}
	inBubble(t, store, func(t *testing.T, w *lt.World, s *lt.Server) {
		store.set(errors.New("down"))
		s.WantSyncError("down")
		for n := range 40_000 {
			s.Add(lt.Hourly(ledger.Offences, 1), lt.Who(n), 1, start)
			s.Mark(ledger.ReadRobots, lt.Key(n), start.Add(day))
		}
		s.Mark(ledger.Verified, lt.Key(1), start.Add(day))
		s.Ban(1)
		s.WantSyncError("down")
		store.set(nil)
		s.MustSync()
		taken := store.take()
		want(t, "bans", len(taken.Bans), 1)
		want(t, "counts", len(taken.Counts), 16_384)
		want(t, "marks", len(taken.Marks), 2048+1)
		w.WantLogged("is unavailable", 1)
		w.WantLogged("available again", 1)
	})
}

func TestAnOutageDoesNotBillAPoliteCrawlerAtOnce(t *testing.T) {
	store := &fakeStore{}
	inBubble(t, store, func(t *testing.T, w *lt.World, s *lt.Server) {
		for range 360 {
			w.Advance(10 * time.Second)
			s.Charge(lt.Key(1), 8*time.Second, w.Now())
		}
		s.MustSync()
		want(t, "the charge", store.take().Charges[0], ledger.Charge{Key: lt.Key(1), At: w.Now().UnixNano(), Cost: 8 * time.Second})
	})
}

func TestAReaderIsSharedOnlyWhenBusyAndEachPageOnce(t *testing.T) {
	store := &fakeStore{}
	inBubble(t, store, func(t *testing.T, w *lt.World, s *lt.Server) {
		read := func(pages int) (shared int) {
			for range pages {
				s.Add(lt.Hourly(ledger.Pages, 5), lt.Who(1), 1, w.Now())
			}
			s.MustSync()
			for _, count := range store.take().Counts {
				shared += count.N
			}
			return shared
		}
		want(t, "below the threshold", read(2), 0)
		w.Advance(5 * time.Minute)
		want(t, "at the threshold", read(3), 5)
		w.Advance(5 * time.Minute)
		want(t, "at the threshold again", read(2), 2)
		w.Advance(time.Hour)
		want(t, "on a later visit", read(4), 0)
	})
}

func TestOnlyWhatTheStoreLacksIsSentAgain(t *testing.T) {
	store := &fakeStore{}
	inBubble(t, store, func(t *testing.T, _ *lt.World, s *lt.Server) {
		s.Ban(1, 2, 3)
		stale := s.LastBan(lt.BanKey(3, ledger.Manual))
		s.Unban(3)
		s.MustSync()
		store.take()
		store.set(nil,
			&ledger.Changes{Resend: true, More: true, Bans: []*ledger.Ban{stale}},
			&ledger.Changes{Bans: []*ledger.Ban{s.LastBan(lt.BanKey(1, ledger.Manual))}})
		s.MustSync()
		want(t, "records sent", len(store.take().Bans), 2)
		s.WantBans(1, 2)
	})
}

// Out of order, each batch would rewrite as many pages as it has bans.
func TestAFileIsFilledInOrder(t *testing.T) {
	inBubble(t, &fakeStore{}, func(t *testing.T, _ *lt.World, s *lt.Server) {
		s.BanMany(0, 2000)
		file := &fakeStore{private: true, tell: []*ledger.Changes{{Resend: true}}}
		s.Use(file)
		bans := file.take().Bans
		want(t, "bans", len(bans), 2000)
		want(t, "in order", slices.IsSortedFunc(bans, func(a, b *ledger.Ban) int { return a.Prefix.Compare(b.Prefix) }), true)
	})
}

func TestJunkFromAStoreIsBounded(t *testing.T) {
	store := &fakeStore{}
	inBubble(t, store, func(t *testing.T, _ *lt.World, s *lt.Server) {
		huge := strings.Repeat("o", 50_000)
		junk := &ledger.Changes{
			Bans:     []*ledger.Ban{nil, {}, {BanKey: lt.BanKey(1, ledger.Origin(huge))}},
			Marks:    []ledger.Mark{{Fact: 200, Until: 1}},
			Counts:   []ledger.Count{{Table: 200, N: 1}, {N: -1}},
			Charges:  []ledger.Charge{{Key: lt.Key(1), At: start.UnixNano(), Cost: -time.Hour}},
			Refusals: []*ledger.Refusal{nil, {URL: huge}},
			Resend:   true,
		}
		for n := range 3 * ledger.MaxAutomaticBans {
			junk.Bans = append(junk.Bans, &ledger.Ban{BanKey: lt.BanKey(n, ledger.Automatic), Name: huge[:n%2*600]})
		}
		s.Ban(-5)
		store.set(nil, junk)
		s.MustSync()
		s.WantBanCount(2*ledger.MaxAutomaticBans + 1)
		want(t, "a ban's name", len(s.LastBan(lt.BanKey(1, ledger.Automatic)).Name), 512)
		want(t, "a refusal's URL", len(s.AllRefusals()[0].URL), 512)
	})
}
