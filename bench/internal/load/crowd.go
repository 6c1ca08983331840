package load

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/stats"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

// Outcome is what a crowd met with.
type Outcome struct {
	Nanoseconds    stats.Sample // the latency of each request
	Wrong, Dropped int
	FirstWrong     error
	FirstDrop      error
}

// Crowd starts clients that do not wait for each other, and go on after a failure.
// Each pauses between its requests. stop may be called more than once.
func Crowd(addr string, source traffic.Source, clients int, pause time.Duration) (stop func() Outcome) {
	ctx, cancel := context.WithCancel(context.Background())
	var (
		running sync.WaitGroup
		next    atomic.Int64
		mu      sync.Mutex
		outcome Outcome
	)
	for i := range clients {
		running.Go(func() {
			conn := Conn{Addr: addr}
			defer conn.Close()
			// Staggered, so that they do not come in waves.
			time.Sleep(pause * time.Duration(i) / time.Duration(clients))
			for ; ctx.Err() == nil; time.Sleep(pause) {
				start := time.Now()
				err := conn.Do(source(int(next.Add(1))))
				took := time.Since(start)
				mu.Lock()
				outcome.add(took, err)
				mu.Unlock()
			}
		})
	}
	return func() Outcome {
		cancel()
		running.Wait()
		return outcome
	}
}

func (o *Outcome) add(took time.Duration, err error) {
	o.Nanoseconds = append(o.Nanoseconds, float64(took))
	if errors.Is(err, ErrWrongAnswer) {
		o.Wrong++
		o.FirstWrong = cmp.Or(o.FirstWrong, err)
	} else if err != nil {
		o.Dropped++
		o.FirstDrop = cmp.Or(o.FirstDrop, err)
	}
}
