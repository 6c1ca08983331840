package ledger

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

func TestAFloodPushesOutOnlyItsOwnRefusals(t *testing.T) {
	l, now := New(64, slog.New(slog.DiscardHandler)), time.Unix(1e9, 0)
	refuse := func(id, site string, why reason.Reason) {
		now = now.Add(time.Second)
		l.Record(&Refusal{ID: id, Time: now, Site: site, Reason: why.Name(), Doubtful: true})
	}
	refuse("customer", "shop.example", reason.Swarm)
	refuse("customer", "forge.example", reason.Banned)
	for n := range 3 * MaxRefusals {
		refuse(fmt.Sprint(n), "forge.example", reason.Swarm)
	}
	all := l.Refusals(func(*Refusal) bool { return true })
	got := fmt.Sprintln(len(all), all[0].ID, all[1].ID, all[2].ID)
	if want := fmt.Sprintln(MaxRefusals, "customer", "customer", 2*MaxRefusals+2); got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestASearchHoldsUpNoRequest(t *testing.T) {
	l := New(64, slog.New(slog.DiscardHandler))
	l.Record(new(Refusal))
	l.Refusals(func(*Refusal) bool {
		if !l.refusals.mu.TryLock() {
			t.Fatal("a request would wait for the search")
		}
		l.refusals.mu.Unlock()
		return true
	})
}
