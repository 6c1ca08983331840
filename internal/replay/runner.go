// Package replay runs requests through the gate's own code with no server, for
// the check and replay commands. It keeps everything in memory, and touches no live state.
package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/gate"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/optout"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/plugin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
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
	gate.Parts // those that its gates share

	app      plugin.App
	networks *network.DB
	servers  []*node // nil for the default gate
	guards   []*guard
	hosts    []string
	proxies  []netip.Prefix // that any of the servers trusts
	modules  caddy.Context  // of the matchers
	unload   context.CancelFunc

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
func New(opts Options) (_ *Runner, err error) {
	r := &Runner{logger: opts.Logger, unload: func() {}}
	if opts.Robots != nil {
		r.robots = site.NewRobots(opts.Robots)
	}
	var c config
	if opts.Config != nil {
		if err := json.Unmarshal(opts.Config, &c); err != nil {
			return nil, err
		}
	}
	if c.Apps.Gatekeeper != nil {
		if err := caddy.StrictUnmarshalJSON(c.Apps.Gatekeeper, &r.app); err != nil {
			return nil, fmt.Errorf("the gatekeeper app: %w", err)
		}
	}
	if r.networks, err = r.app.OpenNetworks(); err != nil {
		return nil, err
	}
	if r.Directory, err = r.app.NewDirectory(verify.Options{Offline: !opts.Online, Logger: opts.Logger}); err != nil {
		return nil, err
	}
	sites := site.CacheOptions{Now: time.Now}
	if opts.Config != nil {
		err = r.loadServers(c.Apps.HTTP.Servers)
		sites.Wildcard = func(host string) string { return site.WildcardFor(host, slices.Values(r.hosts)) }
	} else {
		r.guards = []*guard{{handler: new(plugin.Handler)}}
		r.guards[0].policy, err = policy.New(policy.Options{})
	}
	if err != nil {
		r.guards = nil // none has a cache yet
		r.Close()
		return nil, err
	}
	for _, g := range r.guards {
		sites.Amend = optout.For(r.Directory.Catalog, g.policy.OptOut)
		g.policy.Anonymize, g.sites = r.app.Anonymize, site.NewCache(sites)
	}
	r.forget()
	return r, nil
}

// forget starts every client's conduct afresh.
func (r *Runner) forget() {
	r.Ledger, r.Monitor = ledger.New(cmp.Or(r.app.MaxClients, ledger.DefaultMaxClients), r.logger), gate.NewMonitor()
	for _, g := range r.guards {
		parts := r.Parts
		parts.Policy = g.policy
		g.gate = gate.New(parts)
	}
}

// Close ends the look-ups in flight.
func (r *Runner) Close() {
	r.unload()
	r.Directory.Verifier.Close()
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

// Judge completes a visit that has its Request, all but the site, and its Response.
// It returns the policy that was applied, or nil if no gate guards the request.
func (r *Runner) Judge(ctx context.Context, v *visit.Visit) (_ *policy.Policy, err error) {
	g := r.guards[0]
	var req *http.Request
	if r.servers != nil {
		// Matchers that come before the gate must know the client too.
		v.Site = nowhere
		g.gate.Claim(v)
		req = request(ctx, v, site.Canonical(v.Host))
		if _, g, err = r.serverFor(req); g == nil {
			return nil, err
		}
	}
	v.Site, err = g.sites.Fixed(v.Host, v.Time, func(name string) (*site.Robots, error) { return r.robotsFor(ctx, g, name, v.HTTPS) })
	if err != nil {
		return nil, err
	}
	return g.policy, g.gate.Judge(ctx, v, func(v *visit.Visit) (gate.Matched, error) { return g.handler.Match(req, v) })
}

var nowhere = site.New("", nil)
