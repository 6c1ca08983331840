package ledger

import (
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"
)

// plainWindow keeps every event's slot.
type plainWindow []int64

func (p plainWindow) total(newest int64) (n int) {
	for _, slot := range p {
		if newest-slots < slot {
			n++
		}
	}
	return n
}

func TestWindowMatchesItsPlainTwin(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		// The stamp wraps around at the later starts.
		newest := []int64{0, -40, 1<<30 - 40, 1<<31 - 40, 1<<32 - 40}[seed%5]
		var w window
		var plain plainWindow
		for step := range 200 {
			slot := newest + []int64{0, 0, 0, 1, 1, 3, 9, 10, 25, -1, -4, -9, -10, -30}[random.IntN(14)]
			if step == 0 || slot > newest {
				newest = slot
			}
			n := 1 + random.IntN(3)
			w.add(slot, n)
			for range n {
				plain = append(plain, slot)
			}
			if random.IntN(4) == 0 {
				w.stamp |= sharedBit
			}
			if got, want := w.total(), plain.total(newest); got != want {
				t.Fatalf("seed %d, step %d: total is %d, want %d", seed, step, got, want)
			}
		}
	}
}

func TestWaitEndsExactlyWhenTheCountFalls(t *testing.T) {
	const span = 10 * time.Minute
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		l, now := New(8, slog.Default()), time.Unix(1_700_000_000, 0)
		limit, who := &Limit{Table: Pages, Max: 1 + random.IntN(25), Span: span}, new(Who)
		for range 30 {
			now = now.Add(time.Duration(random.Int64N(int64(time.Minute))))
			l.Add(limit, who, 1, now)
		}
		wait := l.Usage(limit, who, nil, now).Wait
		if l.Usage(limit, who, nil, now.Add(wait)).Reached || wait > 0 && !l.Usage(limit, who, nil, now.Add(wait-1)).Reached {
			t.Fatalf("seed %d: the count does not fall below %d after exactly %v", seed, limit.Max, wait)
		}
	}
}

func TestWindowSaturates(t *testing.T) {
	var w window
	w.add(5, MaxCount)
	if w.add(5, 2); w.total() != MaxCount {
		t.Errorf("total is %d", w.total())
	}
}
