package redisstore

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	lt "github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/ledgertest"
)

func TestRanksSortAsBansSupersede(t *testing.T) {
	var bans []*ledger.Ban
	moments := []time.Time{{}, time.Unix(-5, 0), lt.Start, lt.Start.Add(1), lt.Start.AddDate(7000, 0, 0)}
	for _, changed := range moments {
		for _, until := range moments {
			bans = append(bans, &ledger.Ban{Changed: changed, Until: until}, &ledger.Ban{Changed: changed, Until: until, Lifted: true})
		}
	}
	for _, a := range bans {
		want(t, "size", len(appendRank(nil, a)), rankSize)
		for _, b := range bans {
			if higher := bytes.Compare(appendRank(nil, a), appendRank(nil, b)) > 0; higher != a.Supersedes(b) {
				t.Fatalf("%+v ranks above %+v: %v", a, b, higher)
			}
		}
	}
}

func sampleEntry() []byte {
	k := ledger.Key{Scope: 1, Who: 2}
	return entryOf(&ledger.Changes{
		Bans:     []*ledger.Ban{{BanKey: lt.BanKey(1, ledger.Manual), Since: lt.Start, Changed: lt.Start}},
		Marks:    []ledger.Mark{{Fact: ledger.Verified, Key: k, Until: lt.Start.Unix() + 1}},
		Refusals: []*ledger.Refusal{{ID: "id", Time: lt.Start, Doubtful: true}},
		Counts:   []ledger.Count{{Table: 2, Key: k, Slot: 3, N: 4}},
		Charges:  []ledger.Charge{{Key: k, At: lt.Start.UnixNano(), Cost: 5}},
	})
}

func entryOf(changes *ledger.Changes) (entry []byte) {
	for _, record := range encode(changes, lt.Start) {
		raw := record.([]byte)
		entry = fmt.Appendf(entry, "%c%d:%s", raw[0], len(raw)-1, raw[1:])
	}
	return entry
}

// Servers of two releases share a layout, so its records cannot change without its version.
func TestLayout1NeverChanges(t *testing.T) {
	golden, err := os.ReadFile("testdata/v1-entry.txt")
	must(t, err)
	want(t, "entry", hex.Dump(sampleEntry()), string(golden))
}

func TestAChargeThatAnOutageHeldUpIsDropped(t *testing.T) {
	for delay, charges := range map[time.Duration]int{time.Second: 1, time.Minute: 0} {
		d := decoder{in: new(ledger.Changes), now: lt.Start.Add(delay)}
		d.entry(string(sampleEntry()), false)
		want(t, "charges", len(d.in.Charges), charges)
		want(t, "junk", d.junk, 0)
	}
}

// fixedStore is a store that has one thing to tell.
type fixedStore struct {
	ledger.Store
	in *ledger.Changes
}

func (s fixedStore) Exchange(context.Context, *ledger.Changes) (*ledger.Changes, error) {
	return s.in, nil
}
func (fixedStore) Shared() bool { return true }
func (fixedStore) Close() error { return nil }

func FuzzEntry(f *testing.F) {
	f.Add(sampleEntry())
	f.Add([]byte("b-1:r99999999999999999999:"))
	// Whatever a ledger takes in from an entry, it can pass on whole to another server.
	f.Fuzz(func(t *testing.T, entry []byte) {
		d := decoder{in: new(ledger.Changes), now: lt.Start}
		d.entry(string(entry), false)
		l := ledger.New(8, slog.Default())
		l.Use(fixedStore{in: d.in})
		l.Close()
		held := &ledger.Changes{Bans: l.Bans("", lt.Start), Refusals: l.Refusals(func(*ledger.Refusal) bool { return true })}
		peer := decoder{in: new(ledger.Changes), now: lt.Start}
		peer.entry(string(entryOf(held)), false)
		want(t, "junk", peer.junk, 0)
		want(t, "passed on", string(entryOf(peer.in)), string(entryOf(held)))
		if note, ok := decodeNote(string(entry)); ok {
			want(t, "a note's size", len(note.Name)+1+expirySize+len(note.Value), len(entry))
		}
	})
}
