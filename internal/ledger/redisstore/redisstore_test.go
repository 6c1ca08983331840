package redisstore

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	lt "github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/ledgertest"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/redistest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// fleet is a Redis server, and the world of the ledgers that use it.
type fleet struct {
	*lt.World
	t      testing.TB
	redis  *redistest.Server
	client *redis.Client
	url    string
}

func newFleet(t testing.TB, config ...string) *fleet {
	server := redistest.StartWith(t, config...)
	return &fleet{lt.NewWorld(t), t, server, server.Client(), server.URL()}
}

func (f *fleet) store() *Store {
	store, err := New(f.url, f.Now, f.Logger())
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, store.Close()) })
	return store
}

func (f *fleet) join() *lt.Server { return f.Server(f.store()) }

func (f *fleet) do(command ...any) any {
	f.t.Helper()
	reply, err := f.client.Do(f.t.Context(), command...).Result()
	must(f.t, err)
	return reply
}

func (f *fleet) keys() []string {
	keys, err := f.client.Keys(f.t.Context(), "*").Result()
	must(f.t, err)
	slices.Sort(keys)
	return keys
}

func (f *fleet) exchange(s *Store, out *ledger.Changes) *ledger.Changes {
	f.t.Helper()
	in, err := s.Exchange(f.t.Context(), out)
	must(f.t, err)
	return in
}

// recover waits until each server has reached Redis again, then settles them.
func (f *fleet) recover(servers ...*lt.Server) {
	f.t.Helper()
	for _, s := range servers {
		redistest.Await(f.t, func() error { return s.Sync(f.t.Context()) })
	}
	f.Settle(servers...)
}

func key(name string) string { return "{gatekeeper}:1:" + name }

func strike(s *lt.Server) int {
	return s.Add(lt.Hourly(ledger.Offences, 1), lt.Who(1), 1, lt.Start).Count
}
func strikes(s *lt.Server) int { return s.Count(lt.Hourly(ledger.Offences, 0), 1, lt.Start) }

// writeEverything leaves a record of every kind, and addresses 1 and 2 banned.
func (f *fleet) writeEverything(s *lt.Server) {
	s.Ban(1, 3)
	s.EarnBan(2)
	s.Unban(3)
	strike(s)
	s.Charge(lt.Key(1), time.Minute, f.Now())
	for fact := range ledger.Fact(ledger.FactKinds) {
		s.Mark(fact, lt.Key(1), f.Now().Add(time.Hour))
	}
	s.Refuse("plain", false)
	s.Refuse("doubtful", true)
	s.PutNote(ledger.Note{Name: "tally/1", Value: []byte("x"), Expires: f.Now().Add(time.Hour)})
	s.MustSync()
	_, err := s.Claim(f.t.Context(), "report", time.Hour)
	must(f.t, err)
}

func TestSuite(t *testing.T) {
	lt.Run(t, func(t *testing.T, w *lt.World) func() ledger.Store {
		f := newFleet(t)
		f.World = w
		return func() ledger.Store { return f.store() }
	})
}

func TestServersActAsOne(t *testing.T) {
	f := newFleet(t)
	a, b, c := f.join(), f.join(), f.join()
	f.writeEverything(a)
	// One sync each is all that a ban needs, and the ledger syncs five times a second.
	b.MustSync()
	b.WantBans(1, 2)
	b.Unban(1)
	b.Unmark(ledger.Verified, lt.Key(1))
	b.Charge(lt.Key(1), time.Minute, f.Now())
	strike(b)
	strike(c)
	f.Settle(a, b, c)
	for _, s := range []*lt.Server{a, b, c} {
		s.WantBans(2)
		want(t, "strikes", strikes(s), 3)
		want(t, "debt", s.Debt(lt.Key(1), f.Now()), 2*time.Minute)
		want(t, "void pass", s.Marked(ledger.VoidPass, lt.Key(1), f.Now()), true)
		want(t, "withdrawn proof", s.Marked(ledger.Verified, lt.Key(1), f.Now()), false)
		want(t, "refusals", len(s.AllRefusals()), 2)
		first, err := s.Claim(t.Context(), "report", time.Hour)
		want(t, "a later claim", first || err != nil, false)
	}
	f.WantLogged("level=", 0)
}

func TestABusyReadersPagesAddUpExactly(t *testing.T) {
	f := newFleet(t)
	servers := []*lt.Server{f.join(), f.join(), f.join()}
	for page := range 30 {
		servers[page%3].Add(lt.Hourly(ledger.Pages, 5), lt.Who(1), 1, f.Now())
		if f.Settle(servers...); page == 11 {
			want(t, "logged while no server has seen five pages", f.do("LLEN", key("log")), any(int64(0)))
		}
	}
	for _, s := range servers {
		want(t, "pages", s.Count(lt.Hourly(ledger.Pages, 0), 1, f.Now()), 30)
	}
}

func TestEveryKeyButPermanentBansExpires(t *testing.T) {
	f := newFleet(t)
	f.writeEverything(f.join())
	var names []string
	for _, name := range f.keys() {
		ttl := f.do("TTL", name).(int64)
		want(t, name+" expires", ttl > 0, name != key("bans:permanent"))
		names = append(names, strings.TrimPrefix(name, key("")))
	}
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "marks:") && name != "marks:0" })
	want(t, "the keys that layout.go lists", strings.Join(names, " "),
		"bans:expiry bans:permanent bans:timed claim:report head log marks:0 "+
			"notes:tally notes:tally/expiry notes:tally/size refusals:doubtful refusals:plain {gatekeeper}:layout")
}

func TestExpiredRecordsAreSweptFromKeysThatLiveOn(t *testing.T) {
	f := newFleet(t)
	s := f.join()
	f.writeEverything(s)
	f.Advance(40 * 24 * time.Hour)
	s.EarnBan(9)
	s.Mark(ledger.ReadRobots, lt.Key(9), f.Now().Add(time.Hour))
	s.PutNote(ledger.Note{Name: "tally/9", Expires: f.Now().Add(time.Hour)})
	s.MustSync()
	for _, name := range []string{"bans:permanent", "bans:timed", "bans:expiry", "marks:0", "notes:tally", "notes:tally/expiry"} {
		want(t, name, f.do("ZCARD", key(name)), any(int64(1)))
	}
}

func TestAnIdleServerWritesNothing(t *testing.T) {
	f := newFleet(t)
	a, b := f.join(), f.join()
	f.writeEverything(a)
	changes := func() string {
		return f.client.InfoMap(t.Context(), "persistence").Item("Persistence", "rdb_changes_since_last_save")
	}
	before := changes()
	f.Settle(a, b, f.join())
	want(t, "changes to Redis", changes(), before)
}

func TestPrefixesAndDatabasesKeepFleetsApart(t *testing.T) {
	f := newFleet(t)
	var servers []*lt.Server
	for n, suffix := range []string{"", "?prefix=staging", "/3"} {
		f.url = f.redis.URL() + suffix
		servers = append(servers, f.join())
		servers[n].Ban(n)
	}
	f.Settle(servers...)
	for n, s := range servers {
		s.WantBans(n)
	}
}

func TestANewerLayoutIsLeftAlone(t *testing.T) {
	f := newFleet(t)
	f.do("SET", "{gatekeeper}:layout", "3")
	s := f.join()
	s.Ban(1)
	s.WantSyncError("layout 3, from a newer gatekeeper")
	_, err := s.Claim(t.Context(), "report", time.Hour)
	want(t, "a claim fails", err != nil, true)
	want(t, "keys", len(f.keys()), 1)
	want(t, "layout", f.do("GET", "{gatekeeper}:layout"), "3")
	s.WantBans(1)
}

func TestRedisMemoryIsBoundedUnderAFlood(t *testing.T) {
	f := newFleet(t)
	store, laggard := f.store(), f.store()
	f.exchange(laggard, new(ledger.Changes))
	for round := range 36 {
		out := &ledger.Changes{Counts: make([]ledger.Count, 16_384)}
		for i := range 4000 {
			out.Marks = append(out.Marks, ledger.Mark{Key: lt.Key(round*4000 + i), Until: f.Now().Unix() + 3600 + int64(round)})
		}
		for i := range 100 {
			out.Refusals = append(out.Refusals, &ledger.Refusal{ID: fmt.Sprint(round, "-", i), Time: f.Now()})
		}
		out.Notes = []ledger.Note{{Name: "robots/" + strconv.Itoa(round), Value: make([]byte, 1<<20), Expires: f.Now().Add(time.Hour)}}
		f.exchange(store, out)
	}
	want(t, "marks", f.do("ZCARD", key("marks:0")), any(int64(125_000)))
	want(t, "refusals", f.do("ZCARD", key("refusals:plain")), any(int64(ledger.MaxRefusals)))
	want(t, "notes", f.do("ZCARD", key("notes:robots")), any(int64(31)))
	bytes, err := f.client.HGet(t.Context(), key("head"), "bytes").Int()
	want(t, "the log is within 16 MiB", err == nil && bytes <= 16<<20, true)
	want(t, "a server that missed the trimmed part starts over", f.exchange(laggard, new(ledger.Changes)).Resend, true)
}

func TestJunkIsPassedOver(t *testing.T) {
	f := newFleet(t)
	a := f.join()
	f.writeEverything(a)
	for _, set := range sortedSets {
		for _, junk := range []string{"", "x", strings.Repeat("\xff", 200_000), strings.Repeat("0", banHeader) + "null"} {
			f.do("ZADD", key(set), 0, junk)
		}
	}
	f.do("ZADD", key("notes:tally"), 0, "tally/", 0, "tally/2\x00soon")
	f.do("RPUSH", key("log"), "junk")
	f.do("HSET", key("head"), "last", "1e99")
	b := f.join()
	b.Ban(4)
	f.Settle(a, b)
	a.WantBans(1, 2, 4)
	b.WantBans(1, 2, 4)
	notes, err := b.Notes(t.Context(), "tally/", f.Now())
	must(t, err)
	want(t, "notes", len(notes), 1)
	f.WantLogged("cannot be read", 2)
}

func TestAKeyOfTheWrongTypeIsAnOutage(t *testing.T) {
	f := newFleet(t)
	a, b := f.join(), f.join()
	a.Ban(1)
	f.Settle(a, b)
	f.do("SET", key("marks:0"), "junk")
	a.Mark(ledger.ReadRobots, lt.Key(1), f.Now().Add(time.Hour))
	a.Unban(1)
	a.WantSyncError("WRONGTYPE")
	f.do("DEL", key("marks:0"))
	f.recover(a, b)
	b.WantBans()
}

// BenchmarkExchange gives the time in Redis and the traffic that docs/fleet.md quotes.
func BenchmarkExchange(b *testing.B) {
	for _, counts := range []int{0, 20} {
		b.Run(fmt.Sprintf("100 servers, %d counts each", counts), func(b *testing.B) {
			f := newFleet(b)
			var stores []*Store
			for range 100 {
				stores = append(stores, f.store())
				f.exchange(stores[len(stores)-1], new(ledger.Changes))
			}
			f.do("CONFIG", "RESETSTAT")
			for i := 0; b.Loop(); i++ {
				f.exchange(stores[i%len(stores)], &ledger.Changes{Counts: make([]ledger.Count, counts)})
			}
			info := f.client.InfoMap(b.Context(), "all")
			for unit, total := range map[string]string{
				"B-in/op":     info.Item("Stats", "total_net_input_bytes"),
				"B-out/op":    info.Item("Stats", "total_net_output_bytes"),
				"redis-µs/op": strings.TrimPrefix(strings.Split(info.Item("Commandstats", "cmdstat_evalsha"), ",")[1], "usec="),
			} {
				n, err := strconv.ParseFloat(total, 64)
				must(b, err)
				b.ReportMetric(n/float64(b.N), unit)
			}
		})
	}
}

// BenchmarkRecord gives the memory in Redis that docs/fleet.md quotes.
func BenchmarkRecord(b *testing.B) {
	const records = 2000
	for name, write := range map[string]func(*lt.Server, int){
		"manual ban":    func(s *lt.Server, n int) { s.Ban(n) },
		"automatic ban": func(s *lt.Server, n int) { s.EarnBan(n) },
		"mark":          func(s *lt.Server, n int) { s.Mark(ledger.Verified, lt.Key(n), lt.Start.Add(time.Hour)) },
		"refusal":       func(s *lt.Server, n int) { s.Refuse(strconv.Itoa(n), false) },
	} {
		b.Run(name, func(b *testing.B) {
			f := newFleet(b)
			s := f.join()
			for b.Loop() {
				for n := range records {
					write(s, n)
				}
				s.MustSync()
			}
			f.do("DEL", key("log"))
			var bytes int64
			for _, name := range f.keys() {
				bytes += f.do("MEMORY", "USAGE", name, "SAMPLES", 0).(int64)
			}
			b.ReportMetric(float64(bytes)/records, "B/record")
		})
	}
}
