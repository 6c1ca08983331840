package gate

import (
	"net/http"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// needRules asks for the site's robots.txt if that is due, and waits for it if it must. It may replace v.Site.
func (g *Gate) needRules(x Exchange, v *visit.Visit) (changed bool) {
	if g.Sites == nil {
		return false
	}
	before := v.Site.Robots()
	v.Site = g.Sites.Need(x.Context(), v.Site, demandOf(v), dueSource(x, v))
	return v.Site.Robots() != before
}

// wantRules is needRules for the sake of later requests, and does not wait.
func (g *Gate) wantRules(x Exchange, v *visit.Visit) {
	if g.Sites != nil {
		g.Sites.Want(v.Site, demandOf(v), dueSource(x, v))
	}
}

func demandOf(v *visit.Visit) site.Demand {
	return site.Demand{Time: v.Time, Client: v.Peer, Verified: v.Proof == verify.Verified}
}

// dueSource spares most requests the making of a source.
func dueSource(x Exchange, v *visit.Visit) site.Source {
	if !v.Site.Due(v.Time) {
		return nil
	}
	return sourceFor(x, v)
}

// sourceFor returns nil unless v may set off a fetch. An address with a ban or an allowance
// does not, nor does our own fetch when it comes back through a proxy.
func sourceFor(x Exchange, v *visit.Visit) site.Source {
	if v.Standing != (ledger.Standing{}) || v.UserAgent == site.FetchAgent && v.Target == site.Path {
		return nil
	}
	return x.Robots(v)
}

// serveRobots lets the site answer a request for robots.txt, with what opt_out adds.
func (g *Gate) serveRobots(x Exchange, w http.ResponseWriter, v *visit.Visit) error {
	err := g.Sites.Serve(w, v.Site, site.Read{
		Demand: demandOf(v), Request: x.Request(), Source: sourceFor(x, v),
		Next: func(w http.ResponseWriter, r *http.Request) (int, error) {
			if err := x.Next(w, r, v); err != nil {
				return v.Status, err
			}
			return 0, nil
		},
	})
	if err == nil {
		v.Status = 0 // opt_out may have answered in place of an error
	}
	return err
}
