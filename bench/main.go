// Command bench measures the gate against its goals, and prints Markdown. It runs on Linux.
//
//	go -C bench run . [flags] [requests] [peers] [replay] [stress] [overload]
//
// It exits with 1 if the gate did something wrong or a measurement could not be
// made. A missed goal of speed or memory is only printed, as it depends on the machine.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/rig"
)

const dataVariable = "GATEKEEPER_TEST_DATA"

type options struct {
	rounds   int
	round    time.Duration
	scale    float64
	only     *regexp.Regexp
	profiles string
	caddy    string
	pin      bool
}

// bench is one run of the command.
type bench struct {
	options
	*rig.Rig
	data string // may be empty
}

type section struct {
	name string
	run  func(*bench) error
}

var sections = []section{
	{"requests", (*bench).requests}, {"peers", (*bench).peers}, {"replay", (*bench).replay}, {"stress", (*bench).stress},
	{"overload", (*bench).overload},
}

func main() {
	opts, chosen, err := parseArguments()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	if err := run(opts, chosen); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func parseArguments() (opts options, chosen []section, err error) {
	flag.IntVar(&opts.rounds, "rounds", 15, "rounds of each case of requests; peers takes a third as many, and replay a fifth")
	flag.DurationVar(&opts.round, "round", 2*time.Second, "length of a round, both sides together")
	flag.Float64Var(&opts.scale, "scale", 1, "shrinks warm-ups, logs, floods and the overload, to try the tool out; the verdicts then mean nothing")
	only := flag.String("only", "", "run only the cases of requests, replay and stress whose names match this `regexp`")
	flag.StringVar(&opts.profiles, "profile", "", "write the gated server's CPU and heap profiles for each case of sustained load to this `directory`; a relative one is under bench")
	flag.StringVar(&opts.caddy, "caddy", "", "measure this `binary` and build none")
	flag.BoolVar(&opts.pin, "pin", true, "in requests, keep the servers on one core and the load off it")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage: go -C bench run . [flags] [requests] [peers] [replay] [stress] [overload]\n"+
			"Real robots.txt files, User-Agents and a log are read from $%s.\n", dataVariable)
		flag.PrintDefaults()
	}
	// Parsing starts over after each section, so that flags may follow one.
	for flag.Parse(); flag.NArg() > 0; _ = flag.CommandLine.Parse(flag.Args()[1:]) {
		i := slices.IndexFunc(sections, func(s section) bool { return s.name == flag.Arg(0) })
		if i < 0 {
			return opts, nil, fmt.Errorf("unknown section %q; accepted: requests, peers, replay, stress, overload", flag.Arg(0))
		}
		chosen = append(chosen, sections[i])
	}
	if chosen == nil {
		chosen = sections
	}
	if opts.rounds < 1 || opts.round <= 0 || opts.scale <= 0 || opts.scale > 1 {
		return opts, nil, errors.New("-rounds and -round must be above 0, and -scale above 0 and at most 1")
	}
	opts.only, err = regexp.Compile(*only)
	return opts, chosen, err
}

func run(opts options, chosen []section) (err error) {
	b := &bench{options: opts, data: os.Getenv(dataVariable)}
	if b.Rig, err = rig.New(opts.caddy); err != nil {
		return err
	}
	interrupted, finished := make(chan os.Signal, 1), make(chan error, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	go func() {
		b.describeMachine()
		var failures error
		for _, s := range chosen {
			failures = errors.Join(failures, within(s.name, s.run(b)))
		}
		finished <- failures
	}()
	select {
	case err = <-finished:
	case <-interrupted:
		err = errors.New("interrupted")
	}
	return errors.Join(err, b.Close())
}

func within(name string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.scale)) }
