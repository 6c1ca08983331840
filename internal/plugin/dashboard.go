package plugin

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin/dashboard"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
)

// Dashboard serves the site's traffic report as a live page, with a search box and buttons to ban and let in.
type Dashboard struct {
	// Shows every site of this server, not only the one that the page is on.
	AllSites bool `json:"all_sites,omitempty"`

	// Serves the page although no Caddy authentication handler ran first. The owner
	// must then protect it some other way, such as with forward_auth.
	NoAuth bool `json:"no_auth,omitempty"`

	ctx    caddy.Context
	app    *App
	guards caddyhttp.RouteList // set with the app's route table
	page   *dashboard.Dashboard
}

// CaddyModule returns the Caddy module information.
func (*Dashboard) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.gatekeeper_dashboard", New: func() caddy.Module { return new(Dashboard) }}
}

// Provision implements caddy.Provisioner.
func (d *Dashboard) Provision(ctx caddy.Context) (err error) {
	if d.app, err = appOf(ctx); err != nil {
		return err
	}
	d.ctx = ctx
	if server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); ok {
		d.app.watchRoutes(server)
	}
	d.page = &dashboard.Dashboard{Source: d.app.reportSource(), Admin: d.app.admin, AllSites: d.AllSites}
	return nil
}

// ServeHTTP implements caddyhttp.MiddlewareHandler. It ends the request.
func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	d.app.started.Do(d.app.start)
	d.app.routes()
	return d.guards.Compile(caddyhttp.HandlerFunc(d.serve)).ServeHTTP(w, r)
}

func (d *Dashboard) serve(w http.ResponseWriter, r *http.Request) error {
	if in := inboundOf(r, nil); in.ownFetch() != nil {
		return caddyhttp.Error(http.StatusNotFound, nil)
	}
	w.Header().Set("Cache-Control", "no-store")
	repl := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	if user, _ := repl.GetString("http.auth.user.id"); user == "" && !d.NoAuth {
		http.Error(w, "The dashboard is closed, because no authentication ran before it.\n"+
			"Put basic_auth in front of gatekeeper_dashboard, or add no_auth if something else protects it.", http.StatusForbidden)
		return nil
	}
	name := admin.SiteName(site.Canonical(r.Host))
	if !d.AllSites && d.belongsElsewhere(name) {
		http.Error(w, "Another site block guards this host, so this dashboard does not show it. Use that block's own, or one with all_sites.", http.StatusForbidden)
		return nil
	}
	laterOf(r).uncounted = true
	clientIP, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string)
	owner, _ := netip.ParseAddr(clientIP) // missing on a Unix socket
	d.page.Serve(w, r, name, owner.Unmap())
	return nil
}

// belongsElsewhere reports whether a gate's route names the site more closely than this
// dashboard's does. Caddy routes by the Host as sent, while a final dot, www. and the
// port make no new site, so a catch-all can be asked under another block's name.
func (d *Dashboard) belongsElsewhere(name string) bool {
	own, gate, apex := anyHost, anyHost, ledger.SiteOf(name)
	for _, path := range d.app.routes().paths {
		if len(handlersOf[*Handler](path)) > 0 {
			gate = max(gate, path.match(apex), path.match("www."+apex))
		}
		if slices.Contains(handlersOf[*Dashboard](path), d) {
			own = max(own, path.match(apex), path.match("www."+apex))
		}
	}
	return gate > own
}

var (
	_ caddy.Provisioner           = (*Dashboard)(nil)
	_ caddyhttp.MiddlewareHandler = (*Dashboard)(nil)
)
