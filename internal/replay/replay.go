package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/proxychain"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/replay/accesslog"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// A log's time must jump back by rewindAfter, for rewindLines in a row, to count
// as another log. One old line is only a long download, which is logged when it ends.
const (
	rewindAfter = time.Minute
	rewindLines = 4
)

const tickEvery = 30 * time.Second

// keptBans is far more than a report lists. Older ones are only counted.
const keptBans = 10_000

// Replay judges the logs' requests on their own clock. With a site, it takes only
// that site's lines, and those that name no host.
func (r *Runner) Replay(ctx context.Context, paths []string, siteName string, opts accesslog.Options) (*report.Report, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	p := player{Runner: r, ctx: ctx, stop: stop, only: siteName}
	r.Tally = tally.NewReplay()
	r.Tally.SetAnonymize(r.app.Anonymize)
	r.Tally.SetNetworks(r.networks)
	r.Episodes = func(_ episode.Stage, e episode.Episode) { r.Tally.NoteEpisode(e, p.clock) }
	r.forget()
	stats, err := accesslog.Read(ctx, paths, opts, p.play)
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	if err != nil {
		return nil, err
	}
	if stats.Entries > 0 && p.otherSites == stats.Entries {
		return nil, fmt.Errorf("no line of the logs is for %s", siteName)
	}
	return p.report(stats), nil
}

type player struct {
	*Runner
	ctx  context.Context
	stop context.CancelCauseFunc
	only string

	visit         visit.Visit
	chain         proxychain.Watch
	clock, latest time.Time
	ticked        time.Time // when the monitor last looked at its episodes
	late          int       // lines in a row from long before the clock

	// The ledger forgets bans that have ended, so those made are kept here, oldest first.
	bans        []*ledger.Ban
	droppedBans int

	gaps
}

func (p *player) play(e *accesslog.Entry) {
	host, err := p.hostOf(e)
	if err != nil {
		p.stop(err)
		return
	}
	if p.only != "" && site.Canonical(host) != p.only {
		p.otherSites++
		return
	}
	v := &p.visit
	v.Request, v.Response = e.Request, e.Response
	p.findClient(e, v)
	v.SetScheme(e.HTTPS)
	v.Host, v.Time = host, p.tick(e.Time)
	switch applied, err := p.Judge(p.ctx, v); {
	case err != nil:
		p.stop(err)
	case applied == nil:
		p.unguarded++
		v.Site, v.Verdict, v.Result = site.New(site.Canonical(host), nil), decide.Verdict{}, visit.Result{}
		p.Tally.Record(v)
	default:
		p.countGaps(v)
		p.chain.See(v, p.Directory, func([]netip.Addr) {})
		if v.NewBan != nil {
			p.bans = append(p.bans, v.NewBan)
		}
		if len(p.bans) > keptBans {
			p.bans, p.droppedBans = p.bans[1:], p.droppedBans+1
		}
	}
}

func (p *player) report(stats accesslog.Stats) *report.Report {
	p.Monitor.Tick(p.ticked.Add(tickEvery), p.Episodes)
	slices.Reverse(p.bans)
	result := report.Of(p.Tally, report.Query{Site: p.only, Now: p.latest, Robots: p.robotsOf}, p.bans)
	result.Bans.More += p.droppedBans
	result.Replay, result.Skipped = true, stats.Skipped
	p.explain(result, stats)
	return result
}

func (p *player) hostOf(e *accesslog.Entry) (string, error) {
	switch hosts := p.Hosts(); {
	case e.Host != "":
		return e.Host, nil
	case p.only != "":
		return p.only, nil
	case len(hosts) == 0:
		return visit.UnnamedSite, nil
	case len(p.guards) == 1:
		return strings.ReplaceAll(hosts[0], "*", "any"), nil
	}
	return "", errors.New("the log names no host, and the config guards several; say which with --site")
}

// tick keeps the gate's clock from running backwards.
func (p *player) tick(at time.Time) time.Time {
	if p.late++; p.clock.Sub(at) <= rewindAfter {
		p.late = 0
	}
	if p.late == rewindLines {
		p.rewinds++
		p.forget()
		p.clock, p.ticked, p.late = at, at, 0
	}
	if at.After(p.clock) {
		p.clock = at
	}
	if p.clock.After(p.latest) {
		p.latest = p.clock
	}
	// An episode must end in a gap of the log, not at the next line.
	for p.ticked = cmp.Or(p.ticked, p.clock); p.clock.Sub(p.ticked) >= tickEvery; {
		p.ticked = p.ticked.Add(tickEvery)
		p.Monitor.Tick(p.ticked, p.Episodes)
	}
	return p.clock
}
