package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
)

const maxForm = 8 << 10

var crossOrigin http.CrossOriginProtection

// The actions of the page's forms.
const (
	ban    = "ban"
	unban  = "unban"
	allow  = "allow"
	revoke = "revoke"
)

// origins says which kind of record each action is about.
var origins = map[string]ledger.Origin{ban: ledger.Manual, unban: ledger.Manual, allow: ledger.Allowed, revoke: ledger.Allowed}

// change is what a form asks for.
type change struct {
	admin.BanRequest
	action, length string
	since          string // the start of the listed record that is meant
}

func (d *Dashboard) act(w http.ResponseWriter, r *http.Request, site string, owner netip.Addr) {
	if crossOrigin.Check(r) != nil {
		http.Error(w, "This form was sent from another site, so nothing was changed.", http.StatusForbidden)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	if r.ParseForm() != nil {
		http.Error(w, "The form could not be read.", http.StatusBadRequest)
		return
	}
	form := r.PostForm
	c := change{action: form.Get("action"), length: strings.TrimSpace(form.Get("for")), since: form.Get("since")}
	c.Address, c.Site, c.Reason = strings.TrimSpace(form.Get("address")), within(site, form.Get("on")), form.Get("reason")
	if d.AllSites && c.since != "" {
		c.Site = admin.SiteName(form.Get("on")) // a site's page lists the whole server's bans too
	}
	if question, concerns := d.question(c, owner.Unmap()); len(concerns) > 0 && !form.Has("confirmed") {
		notice := &report.Notice{Tone: report.Caution, Title: question + " Nothing has been changed yet.", Lines: concerns, Confirm: form}
		d.show(w, r, site, http.StatusOK, report.Controls{Notice: notice})
		return
	}
	address, err := d.apply(r.Context(), c)
	if err != nil && !errors.Is(err, admin.ErrNotSaved) {
		controls := report.Controls{Notice: &report.Notice{Tone: report.Bad, Title: "Nothing was changed: " + err.Error()}}
		if c.action == ban || c.action == allow {
			controls.Draft.Address, controls.Draft.For, controls.Draft.Reason = c.Address, c.length, c.Reason
		}
		d.show(w, r, site, http.StatusBadRequest, controls)
		return
	}
	next := url.Values{"done": {c.action}, "address": {address}, "on": {c.Site}}
	if err != nil {
		next.Set("unsaved", "1")
	}
	if d.AllSites && site != "" {
		next.Set("site", site)
	}
	// http.Redirect would add the path, which may have lost its prefix.
	w.Header().Set("Location", "?"+next.Encode())
	w.WriteHeader(http.StatusSeeOther)
}

// within returns the site that a form or a link names, if the page's site has it in its charge, and else the page's.
func within(page, named string) string {
	if named = admin.SiteName(named); page == "" || ledger.SameSite(page, named) {
		return named
	}
	return page
}

// question gives the concerns that hold back a change until the owner has confirmed it.
func (d *Dashboard) question(c change, owner netip.Addr) (question string, concerns []string) {
	switch prefix, err := clientip.ParseRange(c.Address); {
	case err != nil:
	case c.action == allow:
		return "Let in " + c.Address + "?", admin.Concerns(c.Address)
	case c.action == ban:
		if concerns = admin.Concerns(c.Address); prefix.Contains(owner) {
			concerns = append(concerns, fmt.Sprintf("%s covers your own address, %s, so it locks you out of the site and of this dashboard, and must be ended on the server. %s",
				c.Address, owner, admin.HowToEnd(&ledger.Ban{BanKey: ledger.BanKey{Prefix: prefix, Site: c.Site}})))
		}
		return "Ban " + c.Address + "?", concerns
	case c.action == unban && c.since == "":
		lifts := d.Admin.Within(ledger.Manual, prefix, c.Site)
		if len(lifts) > 1 || len(lifts) == 1 && (lifts[0].Prefix != prefix || !ledger.SameSite(lifts[0].Site, c.Site)) {
			return "Lift all of these?", d.titles(lifts, c.Site)
		}
	}
	return "", nil
}

// apply returns the address that it changed, as the page may show it.
func (d *Dashboard) apply(ctx context.Context, c change) (address string, err error) {
	switch {
	case c.action == ban || c.action == allow:
		return d.add(ctx, c)
	case c.action == revoke || c.action == unban && c.since != "":
		err = d.endListed(ctx, c)
	case c.action == unban:
		_, err = d.Admin.EndWithin(ctx, ledger.Manual, c.Address, c.Site)
	default:
		err = errors.New("unknown action; accepted: ban, unban, allow, revoke")
	}
	return c.Address, err
}

func (d *Dashboard) add(ctx context.Context, c change) (address string, err error) {
	if c.length != "" && c.length != "ever" {
		if err := c.For.UnmarshalText([]byte(c.length)); err != nil {
			return "", err
		}
	}
	made, err := d.Admin.Add(ctx, origins[c.action], c.BanRequest)
	if made.Ban == nil {
		return "", err
	}
	return made.Prefix.String(), err
}

// endListed ends one ban or allowance, known by what the page showed of it and by its
// start. The page may hold only a truncated address, and lifting that would free the neighbours.
func (d *Dashboard) endListed(ctx context.Context, c change) error {
	prefix, err := clientip.ParseRange(c.Address)
	if err != nil {
		return err
	}
	for _, listed := range d.Admin.Within(origins[c.action], prefix, c.Site) {
		shown := clientip.String(d.Source.Tally.Shown(listed).Prefix)
		if listed.Site == c.Site && fmt.Sprint(listed.Since.UnixNano()) == c.since && shown == c.Address {
			_, err := d.Admin.End(ctx, listed)
			return err
		}
	}
	return nil // it has ended already, as on the second click of two, and the next page tells what holds
}
