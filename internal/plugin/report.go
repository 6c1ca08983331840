package plugin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
)

// Report sends the traffic report on a schedule, to a folder, a webhook or both.
type Report struct {
	// How often. Default: 24h.
	Every policy.Duration `json:"every,omitempty"`

	// The folder to write it to.
	To string `json:"to,omitempty"`

	// The URL to post it to.
	Webhook string `json:"webhook,omitempty"`

	// What to post: "json", the whole report with a summary that Slack, Teams
	// and Discord show; or "text", the summary alone, as for ntfy. Default: json.
	WebhookFormat report.WebhookFormat `json:"webhook_format,omitempty"`
}

// Check says what is wrong with the settings, short of their placeholders' values.
func (r Report) Check() error {
	switch {
	case r.To == "" && r.Webhook == "":
		return errors.New("report has nowhere to go; accepted: to DIR, webhook URL, or both")
	case r.Every != 0 && time.Duration(r.Every) < time.Second:
		return errors.New("report: every is too short; accepted: 1s or more")
	case r.Webhook != "" && !hasPlaceholder(r.Webhook) && !policy.IsWebURL(r.Webhook):
		// The URL is left out, as a webhook's is often a secret.
		return errors.New("report: bad webhook; accepted: an http:// or https:// URL")
	case r.WebhookFormat != "" && r.WebhookFormat != report.JSON && r.WebhookFormat != report.Text:
		return fmt.Errorf("report: unknown webhook format %q; accepted: json, text", r.WebhookFormat)
	case r.WebhookFormat != "" && r.Webhook == "":
		return errors.New("report: a webhook format needs a webhook")
	case policy.IsWebURL(r.To):
		return errors.New("report: to takes a folder, not a URL; for that, write: webhook URL")
	case mailAddress.MatchString(r.To):
		return fmt.Errorf("report: to takes a folder, and %q is a mail address; no mail is sent, so use a webhook, or write ./%[1]s for a folder of that name", r.To)
	}
	return nil
}

var mailAddress = regexp.MustCompile(`^[^/\\]+@[^/\\]+$`)

func (r *Report) resolve() (resolved Report, err error) {
	if r == nil {
		return resolved, nil
	}
	resolved = *r
	if resolved.To, err = expand("report to", r.To); err != nil {
		return resolved, err
	}
	if resolved.Webhook, err = expand("report webhook", r.Webhook); err != nil {
		return resolved, err
	}
	return resolved, resolved.Check()
}

// scheduleState belongs to the process, so that a reload neither repeats nor skips a report.
var scheduleState = report.NewScheduleState()

func (a *App) reportSource() *report.Source {
	return &report.Source{
		Tally: a.process.tally, Ledger: a.process.ledger, ReverseDNS: a.admin.ReverseDNS, Robots: a.robotsOf,
		Findings: func(ctx context.Context, site string) []finding.Finding { return a.findings(ctx, site, false) },
	}
}

func (a *App) reportSchedule() *report.Schedule {
	return &report.Schedule{
		Every: a.schedule.Every.Or(24 * time.Hour), Dir: a.schedule.To, Webhook: report.Webhook{URL: a.schedule.Webhook, Format: a.schedule.WebhookFormat},
		State: scheduleState, Source: a.reportSource(), Now: time.Now, Logger: a.log.sampled, Board: a.board,
	}
}

func (a *App) sendReports(ctx context.Context) {
	schedule := a.reportSchedule()
	if schedule.Webhook.URL != "" {
		a.background.Go(func() { a.sendAlerts(ctx, schedule.Webhook) })
	}
	schedule.Run(ctx)
}

func (a *App) adminReport(r *http.Request, site string) (*report.Report, error) {
	q, err := reportQuery(r, site)
	if err != nil {
		return nil, err
	}
	return a.reportSource().Report(r.Context(), q)
}

func (a *App) adminSendReport(r *http.Request, site string) (report.Sent, error) {
	if a.Report == nil {
		return report.Sent{}, errors.New("the running config has no report to send; add to the global gatekeeper block: report { webhook URL }")
	}
	q, err := reportQuery(r, site)
	if err != nil {
		return report.Sent{}, err
	}
	return a.reportSchedule().SendNow(r.Context(), q)
}

func reportQuery(r *http.Request, site string) (q report.Query, err error) {
	q = report.Query{Site: site, Now: time.Now()}
	query := r.URL.Query()
	if query.Has("since") {
		if q.Since, err = report.ParseSince(query.Get("since"), q.Now); err != nil {
			return q, err
		}
	}
	if query.Has("rows") {
		q.Rows, err = report.ParseRows(query.Get("rows"))
	}
	return q, err
}
