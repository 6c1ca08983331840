package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/rig"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/stats"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

// growthFactor is the full input over the small one. Quadratic cost would show as 16.
const growthFactor = 4

const growthRuns = 3

// input is one size of a case.
type input struct {
	label  string
	config rig.Config
	source traffic.Source
	first  int // the requests after which every robots.txt is loaded
}

type footprint struct {
	start, first, request stats.Sample // nanoseconds of CPU, for each run
	heap                  stats.Sample // megabytes
}

func (b *bench) manyHosts(f *findings) error {
	return b.grow(f, 10_000, func(n int) input {
		return input{fmt.Sprint(n, " hosts"), rig.Config{Gated: true, Hosts: []string{"*.example.test"}}, traffic.OnHosts(n), n}
	})
}

func (b *bench) manySites(f *findings) error {
	return b.grow(f, 200, func(n int) input {
		config := rig.Config{Gated: true}
		for i := range n {
			config.Hosts = append(config.Hosts, traffic.NumberedHost(i))
		}
		return input{fmt.Sprint(n, " sites"), config, traffic.OnHosts(n), n}
	})
}

func (b *bench) manyWildcards(f *findings) error {
	const fileSize, urlSize = 500 << 10, 8 << 10
	return b.grow(f, fileSize, func(size int) input {
		url := urlSize * size / fileSize
		return input{
			fmt.Sprintf("%d KiB against %d KiB", size>>10, url>>10),
			rig.Config{Gated: true, Robots: traffic.WildcardRobots(size)}, traffic.LongURLs(url), 2,
		}
	})
}

func (b *bench) grow(f *findings, full int, inputOf func(size int) input) error {
	smallInput, largeInput, bareInput := inputOf(full/growthFactor), inputOf(full), inputOf(full)
	bareInput.config = bareInput.config.Bare()
	var small, large, bare footprint
	for run := range growthRuns {
		profile := ""
		if run == 0 {
			profile = f.name
		}
		if err := errors.Join(b.weigh(&small, smallInput, ""), b.weigh(&large, largeInput, profile), b.weigh(&bare, bareInput, "")); err != nil {
			return err
		}
	}
	f.note(fmt.Sprintf("input; medians of %d runs follow", growthRuns), smallInput.label+", then "+largeInput.label)
	compare := func(measure string, show func(float64) string, small, large, bare stats.Sample) {
		growth := large.Median() / small.Median()
		f.aim(measure, fmt.Sprintf("%s, then %s: %.1f times (bare: %s)", show(small.Median()), show(large.Median()), growth, show(bare.Median())),
			fmt.Sprintf("in proportion: at most %d times", growthFactor), growth <= growthFactor*slack)
	}
	compare("CPU to start", nanoseconds, small.start, large.start, bare.start)
	compare("CPU to load every robots.txt", nanoseconds, small.first, large.first, bare.first)
	compare("CPU per request after that", nanoseconds, small.request, large.request, bare.request)
	compare("live heap", func(n float64) string { return fmt.Sprintf("%.1f MB", n) }, small.heap, large.heap, bare.heap)
	return nil
}

// weigh adds one run to p. Unless profile is empty, it names a profile to take.
func (b *bench) weigh(p *footprint, in input, profile string) error {
	s, err := b.startSide(in.config, in.source)
	if err != nil {
		return err
	}
	defer s.close()
	start, errStart := s.CPU()
	first, errFirst := s.cost(in.first)
	// Taken before the addresses pile up, since a faster server gets more of them.
	heap, errHeap := s.LiveHeap()
	if err := errors.Join(errStart, errFirst, errHeap); err != nil {
		return err
	}
	const batch = 100
	var cpu time.Duration
	requests := 0
	for end := time.Now().Add(b.round / 4); requests == 0 || time.Now().Before(end); requests += batch {
		cost, err := s.cost(batch)
		if err != nil {
			return err
		}
		cpu += cost
	}
	p.start, p.first = append(p.start, float64(start)), append(p.first, float64(first))
	p.request, p.heap = append(p.request, float64(cpu)/float64(requests)), append(p.heap, float64(heap))
	if profile == "" {
		return nil
	}
	return b.profile(profile, s.Caddy, func() error { return s.send(batch) })
}
