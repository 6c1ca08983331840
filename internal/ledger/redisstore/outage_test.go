package redisstore

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/filestore"
	lt "github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/ledgertest"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/redistest"
)

func TestKilledAndRestartedEmpty(t *testing.T) {
	f := newFleet(t)
	a, b := f.join(), f.join()
	f.writeEverything(a)
	f.Settle(a, b)

	f.redis.Kill()
	late := f.join()
	a.Ban(4)
	b.Unban(1)
	late.Ban(5)
	for _, s := range []*lt.Server{a, b, late, a, b, late} {
		s.WantSyncError(f.redis.Addr())
	}
	f.redis.Restart()
	f.recover(a, b, late)
	for _, s := range []*lt.Server{a, b, late, f.join()} {
		s.WantBans(2, 4, 5)
		want(t, "proof", s.Marked(ledger.Verified, lt.Key(1), f.Now()), true)
		want(t, "refusals", len(s.AllRefusals()), 2)
	}
	want(t, "strikes", strikes(b), 1)
	f.WantLogged("is unavailable", 3)
	f.WantLogged("available again", 3)
}

func TestAnOldSnapshotBringsNoBanBackAndLosesNone(t *testing.T) {
	f := newFleet(t)
	a, b := f.join(), f.join()
	a.Ban(1, 2)
	strike(a)
	f.Settle(a, b)
	f.do("SAVE")
	a.Unban(1)
	a.Ban(3)
	strike(a)
	f.Settle(a, b)

	f.redis.RestartFromSnapshot()
	late := f.join()
	f.recover(late, a, b)
	for _, s := range []*lt.Server{a, b, late, f.join()} {
		s.WantBans(2, 3)
	}
	want(t, "strikes", strikes(b), 2)
}

func banBatch(n int) *ledger.Changes {
	return &ledger.Changes{Bans: []*ledger.Ban{&lt.ManualBans(n, 1)[0]}}
}

func TestALogThatGrewBackToItsOldLengthIsStillAnotherLog(t *testing.T) {
	f := newFleet(t)
	a, b := f.store(), f.store()
	f.exchange(a, banBatch(1))
	f.do("SAVE")
	f.exchange(a, banBatch(2))
	f.redis.RestartFromSnapshot()
	f.exchange(b, banBatch(3))
	want(t, "Resend", f.exchange(a, new(ledger.Changes)).Resend, true)
}

func TestALostWriteIsNoticedByAServerThatIsBehind(t *testing.T) {
	f := newFleet(t)
	slow, busy := f.store(), f.store()
	f.exchange(slow, new(ledger.Changes))
	for range 10 {
		f.exchange(busy, &ledger.Changes{Counts: make([]ledger.Count, 16_384)})
	}
	f.do("SAVE")
	want(t, "More", f.exchange(slow, banBatch(1)).More, true)
	f.redis.RestartFromSnapshot()
	want(t, "Resend", f.exchange(slow, new(ledger.Changes)).Resend, true)
}

func TestAnEvictedKeyIsFilledAgain(t *testing.T) {
	f := newFleet(t)
	a := f.join()
	f.writeEverything(a)
	f.Advance(time.Hour)
	a.EarnBan(2)
	a.MustSync()
	for _, name := range f.keys() {
		f.do("DEL", name)
		f.Advance(refillEvery)
		a.MustSync()
		f.join().WantBans(1, 2)
	}
}

func TestABatchWhoseReplyWasLostCountsOnce(t *testing.T) {
	f := newFleet(t)
	writer, reader := f.store(), f.store()
	f.exchange(reader, new(ledger.Changes))
	// Notes go last, so their failure leaves the counts written and the batch unconfirmed.
	f.do("SET", key("notes:tally/size"), 0)
	f.do("SET", key("notes:tally"), "junk")
	out := &ledger.Changes{
		Counts: []ledger.Count{{N: 1}}, Charges: []ledger.Charge{{At: f.Now().UnixNano(), Cost: time.Second}},
		Notes: []ledger.Note{{Name: "tally/1"}},
	}
	heard := 0
	listen := func() {
		in := f.exchange(reader, new(ledger.Changes))
		heard += len(in.Counts) + len(in.Charges)
	}
	for range 2 {
		_, err := writer.Exchange(t.Context(), out)
		want(t, "the batch fails", err != nil, true)
		listen()
	}
	f.redis.Restart()
	listen()
	f.exchange(writer, out)
	listen()
	want(t, "counts and charges heard", heard, 2)
}

func TestARedisThatIsFullIsAnOutage(t *testing.T) {
	f := newFleet(t)
	a, b := f.join(), f.join()
	f.do("CONFIG", "SET", "maxmemory", 1)
	a.Ban(1)
	a.WantSyncError("OOM")
	f.do("CONFIG", "SET", "maxmemory", 0)
	f.Settle(a, b)
	b.WantBans(1)
}

func TestARedisThatEvictsIsNotRefilledWithoutEnd(t *testing.T) {
	f := newFleet(t, "maxmemory-policy allkeys-lru")
	a, b := f.join(), f.join()
	a.BanMany(0, 5000)
	f.Settle(a, b)
	info := func(section, name string) int {
		n, err := strconv.Atoi(f.client.InfoMap(t.Context(), section).Item(section, name))
		must(t, err)
		return n
	}
	f.do("DEL", key("log"))
	f.do("CONFIG", "SET", "maxmemory", info("Memory", "used_memory")-1<<20)
	redistest.Await(t, func() error {
		for _, s := range []*lt.Server{a, b} {
			if err := s.Sync(t.Context()); err == nil || !strings.Contains(err.Error(), "noeviction") {
				return fmt.Errorf("Sync returned %w", err)
			}
		}
		return nil
	})
	before := info("Stats", "total_net_input_bytes")
	for range 20 {
		a.WantSyncError("noeviction")
		b.WantSyncError("noeviction")
	}
	want(t, "less than one batch of bans was sent", info("Stats", "total_net_input_bytes")-before < 100_000, true)
	want(t, "the store's error is kept", a.StoreError() != nil, true)

	f.do("CONFIG", "SET", "maxmemory", 0)
	f.Advance(freeRefills * refillEvery)
	f.recover(a, b)
	f.join().WantBanCount(5000)
	want(t, "the store's error", a.StoreError(), nil)
}

type countingLogger struct{ lines atomic.Int64 }

func (l *countingLogger) Printf(context.Context, string, ...any) { l.lines.Add(1) }

func TestFailedDialsDoNotReachTheLibrarysOwnLog(t *testing.T) {
	stderr := new(countingLogger)
	redis.SetLogger(stderr)
	f := newFleet(t)
	f.redis.Kill()
	f.join().WantSyncError("connection refused")
	want(t, "lines", stderr.lines.Load(), 0)
}

func TestAHungServerIsGivenUpOn(t *testing.T) {
	// The kernel completes the handshake, and nobody ever answers.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	f := &fleet{World: lt.NewWorld(t), t: t, url: "redis://" + listener.Addr().String()}
	store := f.store()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = store.Exchange(ctx, banBatch(1))
	want(t, "Exchange fails", err != nil, true)
	_, err = store.Notes(t.Context(), "robots/")
	want(t, "Notes does not try", err != nil && strings.Contains(err.Error(), "it is unavailable"), true)
}

func TestASlowServerCatchesUp(t *testing.T) {
	f := newFleet(t)
	a, b := f.join(), f.join()
	f.do("CLIENT", "PAUSE", time.Hour.Milliseconds(), "WRITE")
	a.Ban(1)
	strike(a)
	a.WantSyncError("timeout")
	a.WantBans(1)
	f.do("CLIENT", "UNPAUSE")
	f.recover(a, b)
	b.WantBans(1)
	want(t, "strikes", strikes(b), 1)
}

var fullTable = flag.Bool("full-table", false, "move as many bans as a ledger holds, to time it")

func TestAFullTableMovesFromAFileAndSurvivesARestart(t *testing.T) {
	bans := 5000
	if *fullTable {
		bans = ledger.MaxManualBans
	}
	f := newFleet(t)
	a := f.Server(filestore.New(filepath.Join(t.TempDir(), "gatekeeper.db"), f.Now, f.Logger()))
	a.BanMany(0, bans)
	step := func(name string, do func()) {
		began := time.Now()
		do()
		t.Logf("%s: %v", name, time.Since(began).Round(time.Millisecond))
	}
	step("to the file", a.MustSync)
	step("to Redis", func() { a.Use(f.store()); a.MustSync() })
	var b *lt.Server
	step("a second server joins", func() { b = f.join(); b.MustSync() })
	b.WantBanCount(bans)
	f.WantLogged("level=ERROR", 0)
	f.redis.Restart()
	step("both refill an empty Redis", func() { f.recover(a, b) })
	want(t, "bans in Redis", f.do("ZCARD", key("bans:permanent")), any(int64(bans)))
}

func TestServersAgreeAfterAnyHistory(t *testing.T) {
	for seed := range uint64(4) {
		random, f := rand.New(rand.NewPCG(seed, 0)), newFleet(t)
		servers, banned := []*lt.Server{f.join(), f.join(), f.join()}, map[int]bool{}
		for range 150 {
			f.Advance(time.Second)
			s, n := servers[random.IntN(len(servers))], random.IntN(8)
			switch roll := random.IntN(30); {
			case roll == 0:
				f.redis.Restart()
			case roll == 1:
				f.redis.RestartFromSnapshot()
			case roll < 5:
				f.do("SAVE")
			case roll < 15:
				// A failure is one more event in the history.
				_ = s.Sync(t.Context())
			case s.Banned(n):
				s.Unban(n)
				banned[n] = false
			default:
				s.Ban(n)
				banned[n] = true
			}
		}
		f.Advance(freeRefills * refillEvery)
		f.recover(servers...)
		for _, s := range append(servers, f.join()) {
			for n, last := range banned {
				if s.Banned(n) != last {
					t.Errorf("seed %d: address %d is banned: %v", seed, n, !last)
				}
			}
			s.Close()
		}
	}
}
