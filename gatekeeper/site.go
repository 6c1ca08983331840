package gatekeeper

import (
	"net/http"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/server"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// findSite sets v.Site, unless the server has. It asks for no rules, which most requests do not need.
func (g *Gate) findSite(v *visit.Visit) {
	if v.Site == nil {
		v.Site = g.parts.Sites.Get(v.Host, v.Time)
	}
}

// needRules asks for the site's robots.txt if that is due, and waits for it if it must. It may replace v.Site.
func (g *Gate) needRules(x server.Exchange, v *visit.Visit) (changed bool) {
	if g.parts.Sites == nil {
		return false
	}
	before := v.Site.Robots()
	v.Site = g.parts.Sites.Need(x.Context(), v.Site, demandOf(v), dueSource(x, v))
	return v.Site.Robots() != before
}

// wantRules is needRules for the sake of later requests, and does not wait.
func (g *Gate) wantRules(x server.Exchange, v *visit.Visit) {
	if g.parts.Sites != nil {
		g.parts.Sites.Want(v.Site, demandOf(v), dueSource(x, v))
	}
}

func demandOf(v *visit.Visit) site.Demand {
	return site.Demand{Time: v.Time, Client: v.Peer, Verified: v.Proof == verify.Verified}
}

// dueSource spares most requests the making of a source.
func dueSource(x server.Exchange, v *visit.Visit) site.Source {
	if !v.Site.Due(v.Time) {
		return nil
	}
	return sourceFor(x, v)
}

// sourceFor returns nil unless v may set off a fetch. An address with a ban or an allowance
// does not, nor does our own fetch when it comes back through a proxy.
func sourceFor(x server.Exchange, v *visit.Visit) site.Source {
	if v.Standing != (ledger.Standing{}) || v.UserAgent == site.FetchAgent && v.Target == site.Path {
		return nil
	}
	return x.Robots(v)
}

// next lets the site answer.
func (g *Gate) next(x server.Exchange, w http.ResponseWriter, v *visit.Visit) error {
	if url := visit.ParseURL(v.Target); !url.Robots() || !v.Reads() || g.parts.Sites == nil {
		return x.Next(w, x.Request(), v)
	}
	return g.serveRobots(x, w, v)
}

func (g *Gate) serveRobots(x server.Exchange, w http.ResponseWriter, v *visit.Visit) error {
	err := g.parts.Sites.Serve(w, v.Site, site.Read{
		Demand: demandOf(v), Request: x.Request(), Source: sourceFor(x, v),
		Next: func(w http.ResponseWriter, r *http.Request) (int, error) {
			err := x.Next(w, r, v)
			return v.Status, err
		},
	})
	if err == nil {
		v.Status = 0 // opt_out may have answered in place of an error
	}
	return err
}
