package cli

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/plugin"
)

func doctorCommand() *cobra.Command {
	return newCommand(spec{
		use:   "doctor",
		short: "Says what in the running server's set-up keeps the gate from working",
		long: "It judges by what the server has seen, and tries the store and the resolver.\n" +
			"It exits with 0 if all is sound, 1 if it has findings, and 2 on an error.",
		run: func(c *call) error {
			diagnosis, err := ask[plugin.Diagnosis](c.server, http.MethodGet, "doctor", nil, nil)
			if err != nil {
				return err
			}
			return findingIf(len(diagnosis.Findings) > 0, show(c, diagnosis, func() { printDiagnosis(c, diagnosis) }))
		},
		site: "Only what bears on this site",
	})
}

func printDiagnosis(c *call, diagnosis plugin.Diagnosis) {
	if len(diagnosis.Findings) == 0 {
		c.line("No findings. A site's rules and its proxies are judged only once requests have come since the last reload.")
	}
	for i, f := range diagnosis.Findings {
		if i > 0 {
			c.line("")
		}
		c.line("%s (%s): %s", cmp.Or(f.Site, "This server"), f.Code, f.Problem)
		for line := range strings.SplitSeq(f.Fix, "\n") {
			c.line("  %s", strings.ReplaceAll(line, "\t", "    "))
		}
	}
}
