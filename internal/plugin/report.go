package plugin

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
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

// Check says what is wrong with the settings that are given, short of their placeholders' values.
func (r *Report) Check() error {
	switch {
	case r.Every != 0 && time.Duration(r.Every) < time.Second:
		return errors.New("report: every is too short; accepted: 1s or more")
	case r.Webhook != "" && !hasPlaceholder(r.Webhook) && !text.IsWebURL(r.Webhook):
		// The URL is left out, as a webhook's is often a secret.
		return errors.New("report: bad webhook; accepted: an http:// or https:// URL")
	case r.WebhookFormat != "" && r.WebhookFormat != report.JSON && r.WebhookFormat != report.Text:
		return fmt.Errorf("report: unknown webhook format %q; accepted: json, text", r.WebhookFormat)
	case r.WebhookFormat != "" && r.Webhook == "":
		return errors.New("report: a webhook format needs a webhook")
	case text.IsWebURL(r.To):
		return errors.New("report: to takes a folder, not a URL; for that, write: webhook URL")
	case mailAddress.MatchString(r.To):
		return fmt.Errorf("report: to takes a folder, and %q is a mail address; no mail is sent, so use a webhook, or write ./%[1]s for a folder of that name", r.To)
	}
	return nil
}

var mailAddress = regexp.MustCompile(`^[^/\\]+@[^/\\]+$`)

func (a *App) reportSource() *report.Source {
	return &report.Source{
		Tally: a.process.tally, Ledger: a.process.ledger, ReverseDNS: a.admin.HostName, Robots: a.robotsOf,
		Findings: func(ctx context.Context, site string) []finding.Finding { return a.findings(ctx, site, false) },
	}
}

func (a *App) reportSchedule() *report.Schedule {
	return &report.Schedule{
		Every: a.Report.Every.Or(24 * time.Hour), Dir: a.Report.To, Webhook: a.Report.webhook(),
		State: a.process.schedule, Source: a.reportSource(), Now: time.Now, Logger: a.log.sampled, Board: a.board,
	}
}

func (r *Report) webhook() report.Webhook {
	return report.Webhook{URL: r.Webhook, Format: r.WebhookFormat}
}
