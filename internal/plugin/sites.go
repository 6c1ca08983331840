package plugin

import (
	"slices"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/optout"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
)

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
