package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/rig"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/stats"
)

// turnLength keeps a turn near 10 ms, so that a slow spell of the machine hits both
// sides. The ratio is taken over a whole round of turns: most single turns hold
// no collection, and their median would leave the collector out.
const turnLength = 400

// score is how one side did.
type score struct {
	microseconds stats.Sample // of CPU per request, for each round
	bytes        float64      // allocated per request
	collections  float64      // per million requests
	refused      float64      // share of the requests
	rss          rig.Megabytes
}

type contestant struct {
	*side
	score
	heapAtStart   rig.Heap
	servedAtStart int
	cpuAtLap      time.Duration
}

func (b *bench) hold(c contest) (ours, beside score, err error) {
	var pair [2]contestant
	for i, config := range []rig.Config{c.ours, c.beside} {
		// Otherwise the gate's larger live heap would make Go collect less often, and flatter it.
		config.Env = []string{"GOGC=off", "GOMEMLIMIT=256MiB"}
		config.Serves, config.TLS = c.serves, c.tls
		if pair[i].side, err = b.startSide(config, c.source); err != nil {
			return ours, beside, err
		}
		defer pair[i].close()
		if config.Gated && c.prepare != nil {
			err = c.prepare(pair[i].side)
		}
		if err != nil {
			return ours, beside, err
		}
		if err := pair[i].send(b.scaled(cmp.Or(c.warmUp, usualWarmUp))); err != nil {
			return ours, beside, err
		}
	}
	if err := b.playRounds(&pair[0], &pair[1], cmp.Or(c.turn, turnLength)); err != nil {
		return ours, beside, err
	}
	return pair[0].score, pair[1].score, b.profile(c.name, pair[0].Caddy, func() error { return pair[0].send(turnLength) })
}

func (b *bench) playRounds(x, y *contestant, turn int) error {
	if err := errors.Join(x.begin(), y.begin()); err != nil {
		return err
	}
	total := 0
	for range b.rounds {
		requests := 0
		for end := time.Now().Add(b.round); requests == 0 || time.Now().Before(end); requests += turn {
			if err := errors.Join(x.send(turn), y.send(turn)); err != nil {
				return err
			}
		}
		if err := errors.Join(x.lap(requests), y.lap(requests)); err != nil {
			return err
		}
		total += requests
	}
	return errors.Join(x.finish(total), y.finish(total))
}

func (c *contestant) begin() (err error) {
	c.servedAtStart = c.pool.Served()
	if c.heapAtStart, err = c.Heap(); err == nil {
		c.cpuAtLap, err = c.CPU()
	}
	return err
}

// lap leaves no gap between rounds, so what a server does in the background during the other's turn counts too.
func (c *contestant) lap(requests int) error {
	cpu, err := c.CPU()
	c.microseconds = append(c.microseconds, (cpu-c.cpuAtLap).Seconds()*1e6/float64(requests))
	c.cpuAtLap = cpu
	return err
}

func (c *contestant) finish(requests int) error {
	heap, err := c.Heap()
	if err != nil {
		return err
	}
	c.refused = 1 - float64(c.pool.Served()-c.servedAtStart)/float64(requests)
	c.bytes = (heap.TotalAlloc - c.heapAtStart.TotalAlloc) / float64(requests)
	c.collections = (heap.NumGC - c.heapAtStart.NumGC) * 1e6 / float64(requests)
	c.rss, err = c.RSS()
	return err
}
