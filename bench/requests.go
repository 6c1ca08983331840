package main

import (
	"errors"
	"fmt"
	"os/exec"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/load"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/rig"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

// contest is one row: two servers that get the same requests.
type contest struct {
	name, work   string
	goal         float64 // zero for none
	source       traffic.Source
	ours, beside rig.Config // default: bare Caddy
	serves       rig.Handler
	tls          bool
	turn         int               // requests; default: turnLength
	warmUp       int               // requests; default: usualWarmUp
	prepare      func(*side) error // for each side that has the gate
}

func contests(redisAddr string) []contest {
	const untilTablesAreFull = 300_000
	const reader, googlebot = "Chrome follows links, from 8,191 addresses of readers", "the same site; verified by DNS, and cached"
	gated, regulars := rig.Config{Gated: true}, (*side).meetRegulars
	unwatched := rig.Config{Gated: true, Site: "on overloaded off"}
	with := func(global string) rig.Config { return rig.Config{Gated: true, Global: global} }
	return []contest{
		{name: "control", work: "bare Caddy on both sides", source: traffic.Person},
		{name: "floor", work: "Googlebot's requests, with `vars` setting one value in the gate's place", source: traffic.Googlebot, ours: rig.Config{Instead: "vars a b"}},
		{name: "proxy-reader", work: "`reverse_proxy` over TLS; " + reader, goal: 0.92, source: traffic.Person, ours: gated, prepare: regulars, serves: rig.Proxy, tls: true},
		{name: "proxy-googlebot", work: googlebot, goal: 0.89, source: traffic.Googlebot, ours: gated, prepare: regulars, serves: rig.Proxy, tls: true},
		{name: "files-reader", work: "`file_server`; " + reader, source: traffic.Person, ours: gated, prepare: regulars, serves: rig.Files},
		{name: "files-googlebot", work: googlebot, source: traffic.Googlebot, ours: gated, prepare: regulars, serves: rig.Files},
		{name: "respond-reader", work: "`respond ok`, as are the rest; " + reader, source: traffic.Person, ours: gated, prepare: regulars},
		{name: "respond-googlebot", work: googlebot, source: traffic.Googlebot, ours: gated, prepare: regulars},
		{
			name: "new-connection", work: "a full TLS handshake, and one reader's request",
			source: traffic.Source(traffic.Person).Closing(), ours: gated, prepare: regulars, tls: true, turn: load.Connections, warmUp: 5000,
		},
		{
			name: "disallowed", work: "403 to a GPTBot that is verified by address, and so never banned",
			source: traffic.VerifiedGPTBot, ours: with("crawler GPTBot {\naddresses " + traffic.GPTBotRange + "\n}"),
		},
		{
			name: "banned", work: "403 to a GPTBot without proof, banned after ten strikes",
			source: traffic.BannedGPTBot, ours: gated, prepare: regulars,
		},
		{
			name: "newcomers", work: "a new address and User-Agent each time; half are bots, and most of all are refused", goal: 0.75,
			source: traffic.Newcomers, ours: gated, prepare: (*side).floodUntilDecided, warmUp: untilTablesAreFull,
		},
		{
			name: "newcomers-served", work: "the same under `swarm off`, which refuses only the bots that break a rule",
			source: traffic.Newcomers, ours: rig.Config{Gated: true, Site: "swarm off"}, warmUp: untilTablesAreFull,
		},
		{name: "swarm-open", work: "403 and the continue page to Chrome, from a new address each time", goal: 0.5, source: traffic.SwarmOnOpenPages, ours: gated, prepare: (*side).startSwarm},
		{name: "swarm-disallowed", work: "the same, on disallowed pages", goal: 0.5, source: traffic.SwarmOnDisallowedPages, ours: gated, prepare: (*side).startSwarm},
		{
			name: "calm-proxy", work: "the bare directive beside `on overloaded off`; `reverse_proxy` over TLS, and readers", goal: 0.99,
			source: traffic.Person, ours: gated, beside: unwatched, prepare: regulars, serves: rig.Proxy, tls: true,
		},
		{name: "calm-respond", work: "the same, with `respond ok`", goal: 0.99, source: traffic.Person, ours: gated, beside: unwatched, prepare: regulars},
		{
			name: "redis", work: "Redis store beside memory store; half people, a quarter paced bots", goal: 0.95,
			source: traffic.Everyday, ours: with("store redis redis://" + redisAddr), beside: with("store memory"), prepare: regulars,
		},
	}
}

func (b *bench) requests() (failures error) {
	if b.pin {
		undo, err := b.Pin()
		if err != nil {
			return err
		}
		defer undo()
	}
	redisAddr := ""
	if redis, err := b.StartRedis(); err == nil {
		defer redis.Stop()
		redisAddr = redis.Addr
	} else if !errors.Is(err, exec.ErrNotFound) {
		return err
	}
	heading("Requests", fmt.Sprintf("Requests per CPU second of the server, as a share of what the same binary does without the gate. Both collect garbage at 256 MiB. "+
		"%d rounds of %v, in each of which the two take turns of %d requests over %d connections. "+
		"\"Overall\" is the ratio of the totals, so it includes costs that are too rare to move the median.",
		b.rounds, b.round, turnLength, load.Connections))
	columns("case", "work", "goal", "median", "quartiles", "overall", "result")
	var details [][]string
	for _, c := range contests(redisAddr) {
		if !b.only.MatchString(c.name) {
			continue
		}
		if c.name == "redis" && redisAddr == "" {
			row(c.name, c.work, "", "", "", "", "skipped: redis-server is not installed")
			continue
		}
		ours, beside, err := b.hold(c)
		if err != nil {
			row(c.name, c.work, "", "", "", "", "**failed**")
			failures = errors.Join(failures, within(c.name, err))
			continue
		}
		ratios := beside.microseconds.Over(ours.microseconds)
		goal, result := "", "for scale"
		if c.goal > 0 {
			goal, result = fmt.Sprintf("%.2f", c.goal), verdict(ratios.Median() >= c.goal)
		}
		row(c.name, c.work, goal, fmt.Sprintf("%.3f", ratios.Median()), quartiles("%.3f", ratios),
			fmt.Sprintf("%.3f", beside.microseconds.Sum()/ours.microseconds.Sum()), result)
		details = append(details, []string{
			c.name,
			fmt.Sprintf("%.1f%% / %.1f%%", 100*ours.refused, 100*beside.refused),
			fmt.Sprintf("%.0f / %.0f", 1e6/ours.microseconds.Median(), 1e6/beside.microseconds.Median()),
			fmt.Sprintf("%.0f / %.0f", ours.bytes, beside.bytes),
			fmt.Sprintf("%.0f / %.0f", ours.collections, beside.collections),
			fmt.Sprintf("%.0f / %.0f", ours.rss, beside.rss),
		})
	}
	fmt.Println("\nOur side / the other side.")
	columns("case", "refused", "requests per CPU second", "bytes allocated per request", "collections per million requests", "RSS, MB")
	for _, cells := range details {
		row(cells...)
	}
	return failures
}
