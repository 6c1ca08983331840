// Package replay runs requests through the gate's own code with no server, for
// the check and replay commands. It keeps everything in memory, and touches no live state.
package replay

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/gate"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/optout"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/plugin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// Options say what to judge by. At least one of Robots and Config must be set.
type Options struct {
	Robots []byte // for every site, whatever Config says; an empty file is not nil
	Config []byte // Caddy's JSON; without it, the default gate guards everything
	Online bool   // claims are checked over the network
	Logger *slog.Logger
}

// Runner judges visits one at a time.
type Runner struct {
	Ledger    *ledger.Ledger
	monitor   *gate.Monitor
	Anonymize bool
	// Tally, if set before Forget is called, counts every request that a gate guards.
	Tally *tally.Tally
	// Episodes is likewise told of swarms.
	Episodes episode.Listener

	config
	robots *site.Robots
	logger *slog.Logger
}

// guard is one gatekeeper directive.
type guard struct {
	handler *plugin.Handler
	policy  *policy.Policy
	gate    *gate.Gate
	sites   *site.Cache
}

// New returns a runner, which the caller must close.
func New(opts Options) (*Runner, error) {
	r := &Runner{logger: opts.Logger}
	if opts.Robots != nil {
		r.robots = site.NewRobots(opts.Robots)
	}
	if err := r.load(opts.Config, verify.Options{Offline: !opts.Online, Logger: opts.Logger}); err != nil {
		r.close()
		return nil, err
	}
	r.Anonymize = r.app.Anonymize
	for _, g := range r.guards {
		sites := site.CacheOptions{Now: time.Now, Amend: optout.For(r.Directory.Catalog, g.policy.OptOut)}
		if r.servers != nil {
			sites.Wildcard = func(host string) string { return site.WildcardFor(host, slices.Values(r.hosts)) }
		}
		g.policy.Anonymize, g.sites = r.Anonymize, site.NewCache(sites)
	}
	r.Forget()
	return r, nil
}

// Forget starts every client's conduct afresh.
func (r *Runner) Forget() {
	r.Ledger, r.monitor = ledger.New(cmp.Or(r.app.MaxClients, ledger.DefaultMaxClients), r.logger), gate.NewMonitor()
	for _, g := range r.guards {
		g.gate = gate.New(gate.Parts{Policy: g.policy, Directory: r.Directory, Ledger: r.Ledger, Monitor: r.monitor, Tally: r.Tally, Episodes: r.Episodes})
	}
}

// Close ends the look-ups in flight.
func (r *Runner) Close() {
	r.close()
	for _, g := range r.guards {
		g.sites.Close()
	}
}

// Hosts lists the hosts that the config's gates guard by name.
func (r *Runner) Hosts() []string { return r.hosts }

// robotsOf returns the rules that a host was judged by, or nil.
func (r *Runner) robotsOf(host string) *rules.File {
	for _, g := range r.guards {
		if s := g.sites.Known(host); s != nil && s.HasRules() {
			return s.Robots().File
		}
	}
	return nil
}

// Judge completes a visit that has its Request, all but the site, and its
// Response. signer names the bot whose signature the live gate accepted, if any.
// It returns the policy that was applied, or nil if no gate guards the request.
func (r *Runner) Judge(ctx context.Context, v *visit.Visit, host, signer string) (_ *policy.Policy, err error) {
	g := r.guards[0]
	v.Host, v.LoggedSigner = host, signer
	var request *http.Request
	if r.servers != nil {
		// Matchers that come before the gate must know the client too.
		v.Site = nowhere
		g.gate.Claim(v)
		request = r.request(ctx, v, site.Canonical(host))
		if _, g, err = r.serverFor(request); g == nil {
			return nil, err
		}
	}
	v.Site, err = g.sites.Fixed(host, v.Time, func(name string) (*site.Robots, error) {
		if r.robots != nil {
			return r.robots, nil
		}
		return r.robotsFor(ctx, g, name, v.HTTPS)
	})
	if err != nil {
		return nil, err
	}
	return g.policy, g.gate.Judge(ctx, v, func(v *visit.Visit) (gate.Matched, error) { return g.handler.Match(request, v) })
}

var nowhere = site.New("", nil)
