package dashboard

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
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

// change is what a form asks for.
type change struct {
	action, address, site string
	length, note          string
	since                 string // the start of the listed ban that is meant
	confirmed             bool
	owner                 netip.Addr
}

// questionError holds back a change until the owner has confirmed it.
type questionError struct {
	question string
	concerns []string
}

func (q *questionError) Error() string { return q.question }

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
	c := change{
		action: form.Get("action"), address: strings.TrimSpace(form.Get("address")), site: within(site, form.Get("on")),
		length: strings.TrimSpace(form.Get("for")), note: form.Get("reason"), since: form.Get("since"), confirmed: form.Has("confirmed"), owner: owner,
	}
	if d.AllSites && c.since != "" {
		c.site = admin.SiteName(form.Get("on")) // a site's page lists the whole server's bans too
	}
	changed, err := d.apply(r.Context(), c)
	if q, ok := errors.AsType[*questionError](err); ok {
		d.show(w, r, site, http.StatusOK, report.Controls{Notice: &report.Notice{Tone: report.Caution, Title: q.question, Lines: q.concerns, Confirm: form}})
		return
	}
	if err != nil && !errors.Is(err, admin.ErrNotSaved) {
		controls := report.Controls{Notice: &report.Notice{Tone: report.Bad, Title: "Nothing was changed: " + err.Error() + "."}}
		if c.action == ban || c.action == allow {
			controls.Draft.Address, controls.Draft.For, controls.Draft.Reason = c.address, c.length, c.note
		}
		d.show(w, r, site, http.StatusBadRequest, controls)
		return
	}
	next := url.Values{"done": {c.action}, "address": {clientip.String(changed.Prefix)}, "on": {changed.Site}}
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

// apply returns what it changed, as the page may show it.
func (d *Dashboard) apply(ctx context.Context, c change) (ledger.BanKey, error) {
	switch {
	case c.action == ban || c.action == allow:
		return d.add(ctx, c)
	case c.action == revoke || c.action == unban && c.since != "":
		return d.liftListed(ctx, c)
	case c.action == unban:
		return d.liftRange(ctx, c)
	}
	return ledger.BanKey{}, errors.New("unknown action; accepted: ban, unban, allow, revoke")
}

func (d *Dashboard) add(ctx context.Context, c change) (key ledger.BanKey, err error) {
	request := admin.BanRequest{Address: c.address, Site: c.site, Reason: c.note}
	if c.length != "" && c.length != "ever" {
		if err := request.For.UnmarshalText([]byte(c.length)); err != nil {
			return key, err
		}
	}
	verb, origin := "Ban ", ledger.Manual
	if c.action == allow {
		// Letting oneself in does no harm.
		verb, origin, c.owner = "Let in ", ledger.Allowed, netip.Addr{}
	}
	if concerns := d.Admin.Concerns(request, c.owner); len(concerns) > 0 && !c.confirmed {
		return key, &questionError{verb + c.address + "? Nothing has been changed yet.", concerns}
	}
	made, err := d.Admin.Add(ctx, origin, request)
	if made.Ban != nil {
		key = made.BanKey
	}
	return key, err
}

// liftListed ends one ban or allowance, known by what the page showed of it and by its
// start. The page may hold only a truncated address, and lifting that would free the neighbours.
func (d *Dashboard) liftListed(ctx context.Context, c change) (ledger.BanKey, error) {
	for _, listed := range d.inForce(c.action, c.site) {
		shown := d.Source.Tally.Shown(listed).BanKey
		if listed.Site == c.site && strconv.FormatInt(listed.Since.UnixNano(), 10) == c.since && clientip.String(shown.Prefix) == c.address {
			if err := d.Admin.Lift(ctx, listed.BanKey); !errors.Is(err, admin.ErrNotBanned) {
				return shown, err
			}
		}
	}
	// It has ended already, as on the second click of two. The next page tells what holds.
	prefix, err := clientip.ParseRange(c.address)
	return ledger.BanKey{Prefix: prefix, Site: c.site}, err
}

func (d *Dashboard) inForce(action, site string) []*ledger.Ban {
	if action == revoke {
		return d.Admin.Allowances(site)
	}
	return d.Admin.Bans(site)
}

func (d *Dashboard) liftRange(ctx context.Context, c change) (ledger.BanKey, error) {
	prefix, err := clientip.ParseRange(c.address)
	if err != nil {
		return ledger.BanKey{}, err
	}
	lifts := d.Admin.WouldLift(c.address, c.site)
	others := len(lifts) > 1 || len(lifts) == 1 && (lifts[0].Prefix != prefix || !ledger.SameSite(lifts[0].Site, c.site))
	if others && !c.confirmed {
		return ledger.BanKey{}, &questionError{"Lift all of these? Nothing has been changed yet.", d.titles(lifts, c.site)}
	}
	_, err = d.Admin.Unban(ctx, c.address, c.site)
	return ledger.BanKey{Prefix: prefix, Site: c.site}, err
}
