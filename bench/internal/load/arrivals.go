package load

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

// Visit is one request of Arrivals.
type Visit struct {
	Start, End time.Time
	Served     bool
	Err        error
}

// Arrivals sends requests at random times, at rate a second for as long as length, whether
// or not the earlier ones are answered. It returns when all are, or have waited for two minutes.
func Arrivals(addr string, source traffic.Source, rate float64, length time.Duration) []Visit {
	var (
		running sync.WaitGroup
		mu      sync.Mutex
		visits  []Visit
	)
	random, start := rand.New(rand.NewPCG(4, 4)), time.Now()
	for i, at := 0, time.Duration(0); at < length; i++ {
		time.Sleep(at - time.Since(start))
		running.Go(func() {
			conn := Conn{Addr: addr, Patience: 2 * time.Minute}
			defer conn.Close()
			v := Visit{Start: time.Now()}
			v.Err = conn.Do(source(i))
			v.End, v.Served = time.Now(), v.Err == nil && conn.Served > 0
			mu.Lock()
			defer mu.Unlock()
			visits = append(visits, v)
		})
		at += time.Duration(random.ExpFloat64() / rate * float64(time.Second))
	}
	running.Wait()
	return visits
}
