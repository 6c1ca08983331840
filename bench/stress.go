package main

import (
	"errors"
	"fmt"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

// slack is how far a figure may pass "flat" or "in proportion" before that is more than noise.
const slack = 1.25

func (b *bench) stress() (failures error) {
	heading("Stress", fmt.Sprintf("The servers have every core here. \"Levels off\" and \"in proportion\" allow a factor of %v for noise.", slack))
	columns("case", "measure", "measured", "goal", "result")
	for _, c := range []struct {
		name string
		run  func(*bench, *findings) error
	}{
		{"addresses", (*bench).manyAddresses},
		{"swarm-open", func(b *bench, f *findings) error { return b.swarm(f, traffic.SwarmOnOpenPages) }},
		{"swarm-disallowed", func(b *bench, f *findings) error { return b.swarm(f, traffic.SwarmOnDisallowedPages) }},
		{"hosts", (*bench).manyHosts},
		{"invented-hosts", (*bench).inventedHosts},
		{"one-network", (*bench).oneNetwork},
		{"sites", (*bench).manySites},
		{"wildcards", (*bench).manyWildcards},
		{"silent-resolver", (*bench).silentResolver},
		{"reloads", (*bench).reloads},
	} {
		if !b.only.MatchString(c.name) {
			continue
		}
		f := &findings{name: c.name}
		err := c.run(b, f)
		if err != nil {
			row(c.name, "", "", "", "**failed**")
		}
		failures = errors.Join(failures, within(c.name, errors.Join(err, f.faults)))
	}
	return failures
}

// findings are the rows of one case.
type findings struct {
	name   string
	faults error
}

func (f *findings) note(measure, measured string) { row(f.name, measure, measured, "", "") }

// aim is a goal of speed or memory.
func (f *findings) aim(measure, measured, goal string, met bool) {
	row(f.name, measure, measured, goal, verdict(met))
}

// require is a goal of correctness, which fails the command if it is missed.
func (f *findings) require(measure, measured, goal string, met bool) {
	f.aim(measure, measured, goal, met)
	if !met {
		f.faults = errors.Join(f.faults, fmt.Errorf("%s: %s; the goal is: %s", measure, measured, goal))
	}
}
