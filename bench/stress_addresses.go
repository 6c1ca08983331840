package main

import (
	"errors"
	"fmt"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/rig"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/stats"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

const (
	memoryGoal = rig.Megabytes(128)
	floodSteps = 10
)

// fillsAll serves HTML, even to a swarm, since an address that is refused leaves less behind.
var fillsAll = rig.Config{Gated: true, Serves: rig.Proxy, Site: "on swarm flag\ntrap " + traffic.Trap}

// watchMemory returns the process's RSS after each step.
func watchMemory(process rig.PID, step func() error) (rss stats.Sample, err error) {
	for range floodSteps {
		if err := step(); err != nil {
			return nil, err
		}
		now, err := process.RSS()
		if err != nil {
			return nil, err
		}
		rss = append(rss, float64(now))
	}
	return rss, nil
}

func (f *findings) levelsOff(addresses int, rss stats.Sample) {
	f.aim(fmt.Sprintf("RSS after each tenth of %d addresses, MB", addresses), series(rss), "levels off",
		rss[floodSteps/2:].Max() <= rss[:floodSteps/2].Max()*slack)
}

func (f *findings) withinMemoryGoal(measure string, extra rig.Megabytes) {
	f.aim(measure, fmt.Sprintf("%.0f MB", extra), fmt.Sprintf("at most %.0f MB", memoryGoal), extra <= memoryGoal)
}

func (b *bench) manyAddresses(f *findings) error {
	return b.flood(f, fillsAll, traffic.Flood, func(*side) error { return nil })
}

func (b *bench) swarm(f *findings, source traffic.Source) error {
	return b.flood(f, rig.Config{Gated: true}, source, (*side).startSwarm)
}

// flood measures the memory that a million addresses add.
func (b *bench) flood(f *findings, config rig.Config, source traffic.Source, prepare func(*side) error) error {
	step := b.scaled(1_000_000 / floodSteps)
	bare, err := b.startSide(config.Bare(), source)
	if err != nil {
		return err
	}
	defer bare.close()
	gated, err := b.startSide(config, source)
	if err != nil {
		return err
	}
	defer gated.close()
	if err := prepare(gated); err != nil {
		return err
	}

	// Bare Caddy remembers nobody, so it has settled after a fraction of the flood.
	bareRSS, err := watchMemory(bare.PID, func() error { return bare.send(step / 4) })
	if err != nil {
		return err
	}
	rss, err := watchMemory(gated.PID, func() error { return gated.send(step) })
	if err != nil {
		return err
	}
	barePeak, errBare := bare.PeakRSS()
	peak, errPeak := gated.PeakRSS()
	heap, errHeap := gated.LiveHeap()
	bans, errBans := gated.Bans()
	if err := errors.Join(errBare, errPeak, errHeap, errBans); err != nil {
		return err
	}
	f.levelsOff(step*floodSteps, rss)
	f.note("bare Caddy's, over the first quarter of them, MB", series(bareRSS))
	f.withinMemoryGoal("peak RSS above bare Caddy's", peak-barePeak)
	f.note("at the end", fmt.Sprintf("%.0f MB of live heap, %d bans", heap, bans))
	return b.profile(f.name, gated.Caddy, func() error { return gated.send(turnLength) })
}
