package cli

import (
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/replay/accesslog"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
)

type replayFlags struct {
	gateFlags
	verify    bool
	site      string
	logFormat string
}

func replayCommand() *cobra.Command {
	f := new(replayFlags)
	cmd := newCommand(spec{
		use:   "replay (--robots FILE | --config FILE) [--verify] [--log-format FORMAT] LOG...",
		short: "Shows what the gate would have done with access logs",
		long: "It reads Caddy's logs, the combined format of Apache and nginx, nginx's main format, Nginx Proxy\n" +
			"Manager's, and the JSON of nginx, Traefik and Cloudflare; any other needs --log-format. They may be\n" +
			"plain, gzip or zstd, in Docker's json-file, and in any order. With - or no LOG it reads standard input.",
		maxArgs: math.MaxInt, alsoFormat: htmlFormat,
		run: func(c *call) error {
			result, err := f.replayed(c)
			if err != nil {
				return err
			}
			return c.printReport(result)
		},
	})
	f.addAll(cmd)
	return cmd
}

func (f *replayFlags) addAll(cmd *cobra.Command) {
	f.add(cmd)
	cmd.Flags().BoolVar(&f.verify, "verify", false, "Check crawlers' names over the network")
	cmd.Flags().StringVar(&f.site, "site", "", "Take only this site's lines, and those that name no host")
	cmd.Flags().StringVar(&f.logFormat, "log-format", "", "The server's log_format (nginx) or LogFormat (Apache), as its config has it")
}

func (f *replayFlags) replayed(c *call) (*report.Report, error) {
	paths := c.args
	if len(paths) == 0 {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			return nil, usageError(c.Command)
		}
		paths = []string{"-"}
	}
	if isURL(f.robots) && !f.verify {
		return nil, errors.New("replay makes no network request without --verify; save the robots.txt to a file, or add --verify")
	}
	opts := accesslog.Options{Stdin: c.InOrStdin()}
	if c.Flags().Changed("log-format") {
		var err error
		if opts.Format, err = accesslog.ParseFormat(f.logFormat); err != nil {
			return nil, fmt.Errorf("--log-format: %w", err)
		}
	}
	runner, err := f.runner(c, f.verify)
	if err != nil {
		return nil, err
	}
	defer runner.Close()
	if term.IsTerminal(int(os.Stderr.Fd())) {
		bar := progressbar.NewOptions64(-1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("Replaying"),
			progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
		// A bar that cannot be drawn is no reason to stop.
		defer func() { _ = bar.Finish() }()
		opts.Progress = func(done, total int64) {
			if total > 0 && total != bar.GetMax64() {
				bar.ChangeMax64(total)
			}
			_ = bar.Set64(done)
		}
	}
	return runner.Replay(c.Context(), paths, admin.SiteName(f.site), opts)
}

func (c *call) printReport(r *report.Report) error {
	switch c.format {
	case jsonFormat:
		return r.WriteJSON(c.out)
	case htmlFormat:
		return r.WriteHTML(c.out)
	default:
		return r.WriteText(c.out)
	}
}
