package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/load"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/rig"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

var acrossReloads = traffic.Mix(traffic.Person, traffic.PrivilegedGooglebot, traffic.BannedGPTBot, traffic.BannedByHand, traffic.PacedBot)

// upheaval is what a run of reloads did to one server.
type upheaval struct {
	load.Outcome
	before, after census
}

type census struct {
	goroutines, bans int
	heap             rig.Megabytes
}

func (b *bench) reloads(f *findings) error {
	n := b.scaled(100)
	gated, errGated := b.reloadUnderLoad(rig.Config{Gated: true}, n)
	bare, errBare := b.reloadUnderLoad(rig.Config{}, n)
	if err := errors.Join(errGated, errBare); err != nil {
		return err
	}
	f.require(fmt.Sprintf("wrong answers in %d reloads", n), fmt.Sprintf("%d of %d", gated.Wrong, len(gated.Nanoseconds)), "none", gated.Wrong == 0)

	// Caddy itself drops the odd connection that reaches a listener as it closes.
	// Only clearly more of those are the gate's fault.
	judge := f.aim
	if gated.Dropped > 2*bare.Dropped+10 {
		judge = f.require
	}
	judge("requests dropped on a new connection", fmt.Sprintf("%d (bare: %d of %d)", gated.Dropped, bare.Dropped, len(bare.Nanoseconds)),
		"none", gated.Dropped == 0)
	if gated.FirstDrop != nil {
		f.note("the first of those", gated.FirstDrop.Error())
	}

	f.require("bans, earned and by hand", fmt.Sprintf("%d, then %d", gated.before.bans, gated.after.bans), "none lost", gated.after.bans >= gated.before.bans)
	f.require("goroutines at rest", fmt.Sprintf("%d, then %d (bare: %d, then %d)",
		gated.before.goroutines, gated.after.goroutines, bare.before.goroutines, bare.after.goroutines), "none leaked",
		gated.after.goroutines-gated.before.goroutines <= max(0, bare.after.goroutines-bare.before.goroutines))
	f.note("live heap", fmt.Sprintf("%.1f MB, then %.1f MB (bare: %.1f, then %.1f)", gated.before.heap, gated.after.heap, bare.before.heap, bare.after.heap))
	return gated.FirstWrong
}

func (b *bench) reloadUnderLoad(config rig.Config, reloads int) (u upheaval, err error) {
	s, err := b.startSide(config, acrossReloads)
	if err != nil {
		return u, err
	}
	defer s.close()
	if config.Gated {
		err = s.meetRegulars()
		for i := 0; err == nil && i < traffic.Crawlers; i++ {
			err = s.Ban(traffic.BannedByHand(i).Address)
		}
	}
	if err != nil {
		return u, err
	}
	if u.before, err = takeCensus(s.Caddy, config.Gated); err != nil {
		return u, err
	}
	stop := load.Crowd(s.Addr, s.source, load.Connections, time.Millisecond)
	for i := 0; err == nil && i < reloads; i++ {
		time.Sleep(50 * time.Millisecond)
		err = s.Reload()
	}
	if u.Outcome = stop(); err == nil {
		u.after, err = takeCensus(s.Caddy, config.Gated)
	}
	if err == nil && config.Gated && b.profiles != "" {
		err = b.saveProfile("reloads.heap", s.Caddy, "heap?gc=1")
	}
	return u, err
}

// takeCensus takes the lowest of several counts of goroutines, since those that are ending are no leak.
func takeCensus(server *rig.Caddy, gated bool) (c census, err error) {
	for i := range 10 {
		time.Sleep(150 * time.Millisecond)
		n, err := server.Goroutines()
		if err != nil {
			return c, err
		}
		if i == 0 || n < c.goroutines {
			c.goroutines = n
		}
	}
	if c.heap, err = server.LiveHeap(); err == nil && gated {
		c.bans, err = server.Bans()
	}
	return c, err
}
