package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/replay/accesslog"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

func replayLogs(c *call) error { return c.printReport(c.replayed()) }

func (c *call) replayed() (_ *report.Report, err error) {
	paths := c.args
	if len(paths) == 0 {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			return nil, c.usageError()
		}
		paths = []string{"-"}
	}
	if isURL(c.robots) && !c.verify {
		return nil, errors.New("replay makes no network request without --verify; save the robots.txt to a file, or add --verify")
	}
	opts := accesslog.Options{Stdin: c.InOrStdin()}
	if c.Flags().Changed("log-format") {
		if opts.Format, err = accesslog.ParseFormat(c.logFormat); err != nil {
			return nil, fmt.Errorf("--log-format: %w", err)
		}
	}
	runner, err := c.runner(c.verify)
	if err != nil {
		return nil, err
	}
	defer runner.Close()
	if term.IsTerminal(int(os.Stderr.Fd())) {
		const clearLine = "\r\x1b[K"
		defer c.PrintErr(clearLine)
		opts.Progress = func(requests int, reached time.Time) {
			c.PrintErrf("%sReplayed %d requests, up to %s", clearLine, requests, text.Moment(reached))
		}
	}
	return runner.Replay(c.Context(), paths, admin.SiteName(c.site), opts)
}
