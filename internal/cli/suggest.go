package cli

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
)

func suggest(c *call) error {
	r, err := c.traffic()
	if err != nil {
		return err
	}
	c.warn(r.Notes...)
	_, err = fmt.Fprintln(c.text, strings.Join(r.SuggestedLines(), "\n"))
	return errors.Join(err, c.json(struct {
		Suggestions []report.Suggestion `json:"suggestions"`
		TooLittle   bool                `json:"too_little_traffic"`
	}{r.Suggestions, r.TooLittle}))
}

// traffic is that of the logs, or without any that of the running server.
func (c *call) traffic() (*report.Report, error) {
	if len(c.args) == 0 {
		if c.robots != "" || c.verify || c.logFormat != "" {
			return nil, errors.New("--robots, --verify and --log-format are for logs; name some, or - for standard input")
		}
		return ask[*report.Report](c, http.MethodGet, "report", nil, nil)
	}
	unknown := c.robots == "" && c.config == ""
	if unknown {
		c.robots = os.DevNull
	}
	r, err := c.replayed()
	if err != nil {
		return nil, err
	}
	for i := range r.Suggestions {
		r.Suggestions[i].NoRobots = unknown
	}
	return r, nil
}
