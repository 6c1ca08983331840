package cli

import (
	"errors"
	"net/http"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
)

func liveReport(c *call) error {
	defer c.warn(admin.WildcardNotes(c.site, "counts no request")...)
	if c.send {
		return sendReport(c)
	}
	return c.printReport(ask[*report.Report](c, http.MethodGet, "report", nil, nil))
}

func (c *call) printReport(r *report.Report, err error) error {
	switch {
	case err != nil:
		return err
	case c.format == jsonFormat:
		return r.WriteJSON(c.OutOrStdout())
	case c.format == htmlFormat:
		return r.WriteHTML(c.OutOrStdout())
	}
	return r.WriteText(c.text)
}

func sendReport(c *call) error {
	if c.format == htmlFormat {
		return errors.New("--send prints no report, so it takes no --format html")
	}
	sent, err := ask[report.Sent](c, http.MethodPost, "report/send", nil, nil)
	if err != nil {
		return err
	}
	if sent.Dir != "" {
		c.line("The report was written to %s.", sent.Dir)
	}
	if sent.Webhook {
		c.line("The report was sent to the webhook.")
	}
	return c.json(sent)
}
