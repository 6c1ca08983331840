package gate

import (
	"net/http"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// needRules asks for the site's robots.txt if that is due, and waits for it if it must. It may replace v.Site.
func (g *Gate) needRules(r *request) (changed bool) {
	if g.Sites == nil {
		return false
	}
	before := r.Site.Robots()
	r.Site = g.Sites.Need(r.ctx, r.Site, demandOf(r.Visit), sourceFor(r.server, r.Visit))
	return r.Site.Robots() != before
}

// wantRules is needRules for the sake of later requests, and does not wait.
func (g *Gate) wantRules(r *request) {
	if g.Sites != nil {
		g.Sites.Want(r.Site, demandOf(r.Visit), sourceFor(r.server, r.Visit))
	}
}

func demandOf(v *visit.Visit) site.Demand {
	return site.Demand{Time: v.Time, Client: v.Peer, Verified: v.Proof == verify.Verified}
}

// sourceFor gives nil unless v may set off a fetch. An address with a ban or an allowance
// does not, nor does our own fetch when it comes back through a proxy.
func sourceFor(x Server, v *visit.Visit) func() site.Source {
	return func() site.Source {
		if v.Standing != (ledger.Standing{}) || v.UserAgent == site.FetchAgent && v.Target == site.Path {
			return nil
		}
		return x.Robots(v)
	}
}

// serveRobots lets the site answer a request for robots.txt, with what opt_out adds.
func (g *Gate) serveRobots(r *request) error {
	x, v := r.server, r.Visit
	err := g.Sites.Serve(r.writer, v.Site, site.Read{
		Demand: demandOf(v), Request: r.received, Source: sourceFor(x, v),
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
