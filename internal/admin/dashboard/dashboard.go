// Package dashboard serves the live report, with the owner's controls beside it.
package dashboard

import (
	"bytes"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

const maxQuery = 256

// Dashboard is the report as a page that can search, ban and let in. It does not
// ask who is there: the caller must. It is safe for concurrent use.
type Dashboard struct {
	Source *report.Source
	Admin  *admin.Service
	// AllSites lets it show and act on every site, not only the one that it is asked through.
	AllSites bool
}

// Serve answers a request that was made to site, from the owner's address if that is known.
// The page may be mounted at any path, so every link, form and redirect holds only a query.
func (d *Dashboard) Serve(w http.ResponseWriter, r *http.Request, site string, owner netip.Addr) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("Content-Security-Policy", report.ContentSecurityPolicy()+"; frame-ancestors 'none'")
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	// With no-referrer, forms would send "Origin: null", and over plain HTTP look cross-site.
	header.Set("Referrer-Policy", "same-origin")

	if d.AllSites {
		site = r.URL.Query().Get("site")
	}
	// The empty name stands for every site.
	if site = admin.SiteName(site); site == "" && !d.AllSites {
		http.Error(w, "The request names no site.", http.StatusBadRequest)
		return
	}
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		controls := report.Controls{Notice: d.outcome(r.URL.Query(), site)}
		d.search(&controls, r.URL.Query().Get("q"), site)
		d.show(w, r, site, http.StatusOK, controls)
	case http.MethodPost:
		d.act(w, r, site, owner)
	default:
		header.Set("Allow", "GET, HEAD, POST")
		http.Error(w, "The dashboard takes GET, HEAD and POST.", http.StatusMethodNotAllowed)
	}
}

func (d *Dashboard) search(controls *report.Controls, query, site string) {
	if strings.TrimSpace(query) == "" {
		return
	}
	answer := d.Admin.Why(text.Clip(query, maxQuery), site)
	answer.Query = text.Printable(answer.Query)
	for i, ban := range answer.Bans {
		answer.Bans[i] = d.Source.Tally.Shown(ban)
	}
	controls.Answer = &answer
	if len(answer.Refusals) == 0 || len(answer.Allowances) > 0 {
		return
	}
	first := answer.Refusals[0]
	alike := !slices.ContainsFunc(answer.Refusals, func(r *ledger.Refusal) bool { return r.From != first.From || !ledger.SameSite(r.Site, first.Site) })
	// A truncated address would let in the neighbours too.
	if prefix := clientip.Prefix(first.From.Addr()); alike && first.From.IsSingleIP() {
		controls.ToLetIn, controls.OnSite = clientip.String(prefix), text.Printable(first.Site)
	}
}

func (d *Dashboard) show(w http.ResponseWriter, r *http.Request, site string, status int, controls report.Controls) {
	controls.AllSites = d.AllSites
	// This comes from the page's own links. Anything else gives the usual page.
	controls.Rows, _ = report.ParseRows(r.URL.Query().Get("rows"))
	var page bytes.Buffer
	live, err := d.Source.Report(r.Context(), report.Query{Site: site, Now: d.Admin.Now(), Rows: controls.Rows})
	if err == nil {
		err = live.WriteDashboard(&page, &controls)
	}
	if err != nil {
		http.Error(w, "The report could not be made: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	// A failed write means that the owner has gone, and there is nobody to tell.
	_, _ = page.WriteTo(w)
}
