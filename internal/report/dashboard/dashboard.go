// Package dashboard serves the live report, with the owner's desk beside it.
package dashboard

import (
	"net/http"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/desk"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
)

// Dashboard is the page.
type Dashboard struct {
	Tally    *report.Tally
	Desk     *desk.Desk
	AllSites bool
}

// Serve answers a request that was made to site.
func (d *Dashboard) Serve(http.ResponseWriter, *http.Request, string) {}
