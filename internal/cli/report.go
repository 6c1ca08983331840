package cli

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
)

func reportCommand() *cobra.Command {
	var send bool
	cmd := newCommand(spec{
		use:        "report [--site HOST] [--since TIME_OR_DURATION] [--rows N] [--send]",
		short:      "Prints the running server's traffic report",
		long:       "It covers today and the seven days before, unless --since says otherwise.",
		alsoFormat: htmlFormat,
		run: func(c *call) error {
			defer c.warn(admin.WildcardNotes(c.server.site, "counts no request")...)
			query := url.Values{}
			for _, name := range []string{"since", "rows"} {
				if flag := c.Flags().Lookup(name); flag.Changed {
					query.Set(name, flag.Value.String())
				}
			}
			if send {
				return sendReport(c, query)
			}
			result, err := ask[*report.Report](c.server, http.MethodGet, "report", query, nil)
			if err != nil {
				return err
			}
			return c.printReport(result)
		},
		site: "Only this site's traffic",
	})
	cmd.Flags().String("since", "", `Begin at a time ("2030-03-04 12:00", in UTC), or that long ago (6h, 2d)`)
	cmd.Flags().Int("rows", 0, "Show this many rows of each list")
	cmd.Flags().BoolVar(&send, "send", false, "Deliver the scheduled report now, instead of printing")
	return cmd
}

func sendReport(c *call, query url.Values) error {
	if c.format == htmlFormat {
		return errors.New("--send prints no report, so it takes no --format html")
	}
	sent, err := ask[report.Sent](c.server, http.MethodPost, "report/send", query, nil)
	switch {
	case err != nil:
		return err
	case c.format == jsonFormat:
		return printJSON(c, sent)
	}
	if sent.Dir != "" {
		c.line("The report was written to %s.", sent.Dir)
	}
	if sent.Webhook {
		c.line("The report was sent to the webhook.")
	}
	return nil
}
