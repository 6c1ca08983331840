package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/directory"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/gate"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/optout"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
)

// Handler makes a site's robots.txt binding. It needs no options.
type Handler struct {
	GateOptions

	app        *App
	server     *caddyhttp.Server
	policy     *policy.Policy
	gate       *gate.Gate
	sites      *site.Cache
	proxyWatch proxyWatch

	allow, deny, challenge, noExemptions caddyhttp.MatcherSets
}

// CaddyModule returns the Caddy module information.
func (*Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.gatekeeper", New: func() caddy.Module { return new(Handler) }}
}

// Provision checks the options. It fetches nothing: the site's routes do not exist yet.
func (h *Handler) Provision(ctx caddy.Context) (err error) {
	if h.app, err = appOf(ctx); err != nil {
		return err
	}
	if h.policy, err = h.Prepare(ctx, h.app.Defaults); err != nil {
		return err
	}
	h.policy.Anonymize = h.app.Anonymize
	if h.RobotsFile != "" {
		if _, err := site.ReadFile(h.RobotsFile); err != nil {
			return fmt.Errorf("robots_file: %w", err)
		}
	}
	if h.server, _ = ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); h.server != nil {
		watchHandshakes(h.server)
		h.app.watchRoutes(h.server)
	}
	h.sites = h.newSites()
	h.gate = gate.New(h.app.parts(h.policy, h.sites))
	return nil
}

func (a *App) parts(p *policy.Policy, sites *site.Cache) gate.Parts {
	return gate.Parts{
		Policy: p, Sites: sites, Directory: a.directory, Ledger: a.process.ledger, Monitor: a.process.monitor, Tally: a.process.tally,
		Episodes: a.announceEpisode, PassKey: a.passKey, VerifyTimeout: a.VerifyTimeout.Or(defaultVerifyTimeout),
	}
}

type dryRunKey struct{}

// WithSources makes the matchers that ctx loads take their bots, lists and networks from these, for a dry run.
func WithSources(ctx caddy.Context, d *directory.Directory, networks *network.DB) caddy.Context {
	return ctx.WithValue(dryRunKey{}, &App{directory: d, networks: networks, process: new(process), trusted: newTrustTable()})
}

func appOf(ctx caddy.Context) (*App, error) {
	if app, ok := ctx.Value(dryRunKey{}).(*App); ok {
		return app, nil
	}
	app, err := ctx.App("gatekeeper")
	if err != nil {
		return nil, err
	}
	return app.(*App), nil
}

// Prepare is the part of Provision that a dry run needs too: it loads the matchers and returns the policy.
func (h *Handler) Prepare(ctx caddy.Context, defaults GateOptions) (*policy.Policy, error) {
	h.GateOptions = h.over(defaults)
	p, err := policy.New(h.Options)
	if err := cmp.Or(err, expand("robots_file", &h.RobotsFile), h.loadMatchers(ctx)); err != nil {
		return nil, err
	}
	p.HasAllow = len(h.allow) > 0
	return p, nil
}

// Cleanup ends the fetches of robots.txt.
func (h *Handler) Cleanup() error {
	if h.sites != nil {
		h.sites.Close()
	}
	return nil
}

// newSites returns the cache of the hosts that this directive guards.
func (h *Handler) newSites() *site.Cache {
	opts := site.CacheOptions{
		Refresh: h.RobotsRefresh.Or(site.DefaultRefresh), File: h.RobotsFile, Origin: h.RobotsFile,
		Amend: optout.For(h.app.directory.Catalog, h.policy.OptOut), IgnoredTraps: h.policy.IgnoredTraps,
		Ledger: h.app.process.ledger, Board: h.app.board, Now: time.Now, Logger: h.app.log.sampled,
	}
	if h.server != nil {
		opts.Origin += " " + strings.Join(h.server.Listen, " ")
		opts.Wildcard = func(host string) string { return site.WildcardFor(host, slices.Values(h.app.routes().hosts[h.server])) }
	}
	return site.NewCache(opts)
}

var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddy.CleanerUpper          = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
