package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/load"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/rig"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/stats"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

// The forgers send at most 2,000 requests a second. A flood that took all the CPU
// would slow people down whatever the gate did.
const (
	forgers     = 1000
	forgerPause = 500 * time.Millisecond
)

func (b *bench) silentResolver(f *findings) error {
	s, err := b.startSide(rig.Config{Gated: true}, traffic.Person)
	if err != nil {
		return err
	}
	defer s.close()
	if err := errors.Join(s.meetRegulars(), s.send(b.scaled(usualWarmUp))); err != nil {
		return err
	}
	s.pool.Close()
	interval := time.Duration(b.scaled(int(2 * time.Second)))
	stopPeople := load.Crowd(s.Addr, traffic.Person, 1, time.Millisecond)
	time.Sleep(2 * interval)
	before := stopPeople()

	b.Resolver.Silent.Store(true)
	defer b.Resolver.Silent.Store(false)
	queriesBefore := b.Resolver.Queries.Load()
	stopForgers := load.Crowd(s.Addr, traffic.ForgedGooglebot, forgers, forgerPause)
	stopGoogle := load.Crowd(s.Addr, traffic.PrivilegedGooglebot, 1, 10*time.Millisecond)
	stopPeople = load.Crowd(s.Addr, traffic.Person, 1, time.Millisecond)
	goroutines, sockets, err := watchResources(s.Caddy, interval)
	during, google, forged := stopPeople(), stopGoogle(), stopForgers()
	if err != nil {
		return err
	}

	f.note("flood", fmt.Sprintf("%d forgeries over %d connections, %d DNS queries; median wait %s, longest %s",
		len(forged.Nanoseconds), forgers, b.Resolver.Queries.Load()-queriesBefore,
		nanoseconds(forged.Nanoseconds.Median()), nanoseconds(forged.Nanoseconds.Max())))
	for _, percentile := range []float64{50, 99} {
		was, is := before.Nanoseconds.Quantile(percentile/100), during.Nanoseconds.Quantile(percentile/100)
		f.aim(fmt.Sprintf("people's latency before and during, percentile %v", percentile), nanoseconds(was)+", then "+nanoseconds(is),
			"does not move: within 1 ms", is <= was+float64(time.Millisecond))
	}
	bounded := func(what string, counts stats.Sample) {
		half := len(counts) / 2
		f.aim(fmt.Sprintf("%s, every %v, the connections' own included", what, interval), series(counts), "levels off",
			counts[half:].Max() <= counts[:half].Max()*slack)
	}
	bounded("goroutines", goroutines)
	bounded("sockets", sockets)
	f.allAnswered("people", during)
	f.allAnswered("the Googlebot verified earlier, on a page that needs proof", google)
	f.allAnswered("forgers", forged)
	return errors.Join(before.FirstWrong, during.FirstWrong, google.FirstWrong, forged.FirstWrong)
}

func watchResources(server *rig.Caddy, interval time.Duration) (goroutines, sockets stats.Sample, err error) {
	for range 8 {
		time.Sleep(interval)
		running, errRunning := server.Goroutines()
		open, errOpen := server.Sockets()
		if err := errors.Join(errRunning, errOpen); err != nil {
			return nil, nil, err
		}
		goroutines, sockets = append(goroutines, float64(running)), append(sockets, float64(open))
	}
	return goroutines, sockets, nil
}

func (f *findings) allAnswered(who string, o load.Outcome) {
	failed := o.Wrong + o.Dropped
	f.require("failed requests of "+who, fmt.Sprintf("%d of %d", failed, len(o.Nanoseconds)), "none", failed == 0)
}
