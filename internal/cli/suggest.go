package cli

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
)

func suggestCommand() *cobra.Command {
	f, server := new(replayFlags), new(serverFlags)
	cmd := newCommand(spec{
		use:   "suggest [--site HOST] [--robots FILE | --config FILE] [LOG...]",
		short: "Prints the robots.txt lines that would close the URLs where bots cost most",
		long: "It goes by the running server's last week, or by access logs as replay reads them (- is standard input).\n" +
			"It changes nothing. All that it prints can be pasted at the end of robots.txt.",
		maxArgs: math.MaxInt,
		run: func(c *call) error {
			server.configFlags, server.site = f.configFlags, f.site
			r, err := f.traffic(c, server)
			if err != nil {
				return err
			}
			if c.warn(r.Notes...); c.format == jsonFormat {
				return printJSON(c, struct {
					Suggestions []report.Suggestion `json:"suggestions"`
					TooLittle   bool                `json:"too_little_traffic"`
				}{r.Suggestions, r.TooLittle})
			}
			_, err = fmt.Fprintln(c.out, strings.Join(r.SuggestedLines(), "\n"))
			return err
		},
	})
	f.addAll(cmd)
	cmd.Flags().StringVar(&server.address, "address", "", "The admin endpoint's address, if it is not the default")
	return cmd
}

// traffic is that of the logs, or without any that of the running server.
func (f *replayFlags) traffic(c *call, server *serverFlags) (*report.Report, error) {
	if len(c.args) == 0 {
		if f.robots != "" || f.verify || f.logFormat != "" {
			return nil, errors.New("--robots, --verify and --log-format are for logs; name some, or - for standard input")
		}
		return ask[*report.Report](server, http.MethodGet, "report", nil, nil)
	}
	unknown := f.robots == "" && f.config == ""
	if unknown {
		f.robots = os.DevNull
	}
	r, err := f.replayed(c)
	if err != nil {
		return nil, err
	}
	for i := range r.Suggestions {
		r.Suggestions[i].NoRobots = unknown
	}
	return r, nil
}
