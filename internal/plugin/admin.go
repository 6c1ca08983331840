package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
)

const maxAdminBody = 64 << 20

// Admin serves the routes under /gatekeeper/ on Caddy's admin endpoint.
type Admin struct{}

// CaddyModule returns the Caddy module information.
func (Admin) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "admin.api.gatekeeper", New: func() caddy.Module { return new(Admin) }}
}

// Routes implements caddy.AdminRouter.
func (Admin) Routes() []caddy.AdminRoute {
	return []caddy.AdminRoute{{Pattern: "/gatekeeper/", Handler: caddy.AdminHandlerFunc(serveAdmin)}}
}

// serveAdmin looks the app up for each request, since this module outlives a failed reload.
func serveAdmin(w http.ResponseWriter, r *http.Request) error {
	app := runningApp.Load()
	if app == nil {
		return caddy.APIError{HTTPStatus: http.StatusNotFound, Err: errors.New("the running config has no gatekeeper")}
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxAdminBody)
	answer, err := app.answerAdmin(r)
	if err != nil {
		return caddy.APIError{HTTPStatus: statusOf(err), Err: err}
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(answer)
}

var errNoRoute = errors.New("no such route")

func (a *App) answerAdmin(r *http.Request) (answer any, err error) {
	ctx, query := r.Context(), r.URL.Query()
	site := admin.SiteName(query.Get("site"))
	switch r.Method + " " + r.URL.Path {
	case "GET /gatekeeper/bans":
		err := a.admin.Loaded(ctx)
		return append([]*ledger.Ban{}, a.admin.List(ledger.Manual, site)...), err
	case "POST /gatekeeper/bans":
		return a.adminAdd(r, ledger.Manual, site)
	case "DELETE /gatekeeper/bans":
		return a.admin.EndWithin(ctx, ledger.Manual, query.Get("address"), site)
	case "POST /gatekeeper/bans/import":
		return a.adminImport(r, ledger.Manual, site)
	case "GET /gatekeeper/allowed":
		err := a.admin.Loaded(ctx)
		return append([]*ledger.Ban{}, a.admin.List(ledger.Allowed, site)...), err
	case "POST /gatekeeper/allowed":
		return a.adminAdd(r, ledger.Allowed, site)
	case "DELETE /gatekeeper/allowed":
		return a.admin.EndWithin(ctx, ledger.Allowed, query.Get("address"), site)
	case "POST /gatekeeper/allowed/import":
		return a.adminImport(r, ledger.Allowed, site)
	case "GET /gatekeeper/why":
		err := a.admin.Loaded(ctx)
		why := a.admin.Why(query.Get("q"), site)
		if len(why.Refusals)+len(why.Flags)+len(why.Bans)+len(why.Allowances) == 0 {
			return why, err
		}
		return why, nil
	case "GET /gatekeeper/doctor":
		if site != "" && len(a.gatesOn(site)) == 0 {
			return nil, fmt.Errorf("no gate of this server guards %s", site)
		}
		return Diagnosis{append([]finding.Finding{}, a.findings(ctx, site, true)...)}, nil
	case "GET /gatekeeper/report":
		return adminReport(r, site, a.reportSource().Report)
	case "POST /gatekeeper/report/send":
		if a.Report == (Report{}) {
			return nil, errors.New("the running config has no report to send; add to the global gatekeeper block: report { webhook URL }")
		}
		return adminReport(r, site, a.reportSchedule().SendNow)
	}
	return nil, fmt.Errorf("%w; accepted, under /gatekeeper/: GET, POST and DELETE bans and allowed; "+
		"POST bans/import, allowed/import and report/send; GET why, doctor and report", errNoRoute)
}

func (a *App) adminAdd(r *http.Request, origin ledger.Origin, site string) (admin.Outcome, error) {
	var request admin.BanRequest
	body := json.NewDecoder(r.Body)
	body.DisallowUnknownFields()
	if err := body.Decode(&request); err != nil {
		return admin.Outcome{}, fmt.Errorf(`reading the request: %w; accepted: {"address", "site", "for", "reason"}`, err)
	}
	request.Site = cmp.Or(request.Site, site)
	return a.admin.Add(r.Context(), origin, request)
}

func (a *App) adminImport(r *http.Request, origin ledger.Origin, site string) (admin.Imported, error) {
	query := r.URL.Query()
	terms := admin.BanRequest{Site: site, Reason: query.Get("reason")}
	if query.Has("for") {
		if err := terms.For.UnmarshalText([]byte(query.Get("for"))); err != nil {
			return admin.Imported{}, fmt.Errorf("for: %w", err)
		}
	}
	result, err := a.admin.Import(r.Context(), origin, r.Body, terms)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		err = fmt.Errorf("the file is larger than the limit of %d MiB; nothing was imported", maxAdminBody>>20)
	}
	return result, err
}

// adminReport hands the report that r asks for to answer.
func adminReport[T any](r *http.Request, site string, answer func(context.Context, report.Query) (T, error)) (none T, err error) {
	q, query := report.Query{Site: site, Now: time.Now()}, r.URL.Query()
	if query.Has("since") {
		q.Since, err = report.ParseSince(query.Get("since"), q.Now)
	}
	if err == nil && query.Has("rows") {
		q.Rows, err = report.ParseRows(query.Get("rows"))
	}
	if err != nil {
		return none, err
	}
	return answer(r.Context(), q)
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, errNoRoute), errors.Is(err, admin.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, admin.ErrNotSaved), errors.Is(err, admin.ErrNotLoaded):
		return http.StatusServiceUnavailable
	case errors.Is(err, ledger.ErrTooManyBans):
		return http.StatusConflict
	}
	return http.StatusBadRequest
}

var _ caddy.AdminRouter = Admin{}
