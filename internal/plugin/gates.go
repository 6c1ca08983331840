package plugin

import (
	"slices"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

// gatesOn tells how the gates are set that a request for a site may meet, or all of them for the empty name.
func (a *App) gatesOn(site string) (gates []admin.Gate) {
	// A site's records bind it under both of its names, but its own gate comes first.
	for _, host := range []string{site, ledger.SiteOf(site), "www." + site} {
		blocks := map[*caddyhttp.Server]*caddyhttp.Route{} // the site block that ends the host's routing
		for _, path := range a.routes().paths {
			top := path.routes[0]
			if block := blocks[path.server]; site != "" && (block != nil && block != top || path.match(host) == otherHost) {
				continue
			}
			if top.Terminal && !slices.ContainsFunc(top.MatcherSets, matchesMoreThanHost) {
				blocks[path.server] = top
			}
			for _, gate := range handlersOf[*Handler](path) {
				gates = append(gates, gate.settings())
			}
		}
		if len(gates) > 0 {
			break
		}
	}
	return gates
}

// robotsOf returns the rules in force for a host, or nil if no gate knows them yet. It asks nobody.
func (a *App) robotsOf(host string) *rules.File {
	for _, path := range a.routes().paths {
		for _, gate := range handlersOf[*Handler](path) {
			if s := gate.sites.Known(host); s != nil && s.HasRules() {
				return s.Robots().File
			}
		}
	}
	return nil
}

// warnOfDoubleGate relies on the Caddyfile's adapter, which puts directives with the same matcher into one route.
func (a *App) warnOfDoubleGate(path routePath) {
	if len(handlersOf[*Handler](path)) < 2 {
		return
	}
	f := finding.Finding{
		Code:    finding.DoubleGate,
		Problem: "two gatekeeper directives guard the same requests, so each must pass both, and an allow line in one does not hold in the other",
		Fix:     "put their options into one gatekeeper block; for those that several sites share, use `defaults` in the global gatekeeper block",
	}
	if hosts := HostsOf(path.routes[0].MatcherSets...); len(hosts) > 0 {
		f.Site = hosts[0]
	}
	a.board.Raise(f)
}

func matchesMoreThanHost(set caddyhttp.MatcherSet) bool {
	return slices.ContainsFunc(set, func(matcher any) bool {
		_, ok := matcher.(*caddyhttp.MatchHost)
		return !ok
	})
}

func (h *Handler) settings() admin.Gate {
	gate := admin.Gate{Observe: h.policy.Observe, Actions: map[reason.Name]reason.Action{}}
	for why := range reason.Every.All() {
		gate.Actions[why.Name()] = h.policy.Action(why)
		if h.policy.Decision.Explicit.Has(why) {
			gate.Named = append(gate.Named, why.Name())
		}
	}
	return gate
}
