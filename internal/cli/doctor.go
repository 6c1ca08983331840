package cli

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/plugin"
)

func doctor(c *call) error {
	diagnosis, err := ask[plugin.Diagnosis](c, http.MethodGet, "doctor", nil, nil)
	if err != nil {
		return err
	}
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
	return findingIf(len(diagnosis.Findings) > 0, c.json(diagnosis))
}
