package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/replay"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

// errNoRobots is a site's answer that it has no robots.txt.
var errNoRobots = errors.New("the site has no robots.txt, and so no rules")

func isURL(source string) bool {
	lower := strings.ToLower(source)
	return strings.HasPrefix(lower, "http://") || strings.HasPrefix(lower, "https://")
}

// readRobots takes a file, a URL, or "-" for standard input.
func (c *call) readRobots(source string) ([]byte, error) {
	if isURL(source) {
		fetched, err := rules.Fetch(c.Context(), nil, source)
		switch {
		case err != nil:
			return nil, err
		case fetched.Status == http.StatusTooManyRequests:
			return nil, fmt.Errorf("%s answered %d", source, fetched.Status)
		case fetched.Status >= http.StatusMultipleChoices:
			return nil, fmt.Errorf("%s answered %d: %w", source, fetched.Status, errNoRobots)
		}
		return fetched.Body, nil
	}
	in := c.InOrStdin()
	if source != "-" {
		file, err := os.Open(source)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	// One byte past the limit is read, for the parser to warn of.
	return io.ReadAll(io.LimitReader(in, rules.MaxSize+1))
}

// configFlags name a Caddy config.
type configFlags struct{ config, adapter string }

func (f *configFlags) add(cmd *cobra.Command, purpose string) {
	cmd.Flags().StringVarP(&f.config, "config", "c", "", purpose)
	cmd.Flags().StringVarP(&f.adapter, "adapter", "a", "", "The config's adapter, as for caddy run")
}

// load returns the config as JSON, or nil if none was named.
func (f *configFlags) load() ([]byte, error) {
	if f.config == "" {
		return nil, nil
	}
	// This sets up Caddy's log, which would otherwise narrate the loading.
	quiet := &caddy.Logging{Logs: map[string]*caddy.CustomLog{"default": {BaseLog: caddy.BaseLog{Level: "ERROR"}}}}
	if _, err := caddy.ProvisionContext(&caddy.Config{Logging: quiet}); err != nil {
		return nil, err
	}
	config, _, _, err := caddycmd.LoadConfig(f.config, f.adapter)
	return config, err
}

// gateFlags say what a dry run judges by.
type gateFlags struct {
	configFlags
	robots string
}

func (f *gateFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.robots, "robots", "", "The robots.txt, as a file or a URL")
	f.configFlags.add(cmd, "A Caddyfile or JSON config whose gatekeeper options apply")
}

func (f *gateFlags) runner(c *call, online bool) (_ *replay.Runner, err error) {
	if f.robots == "" && f.config == "" {
		return nil, errors.New("give the rules with --robots, or a config with --config")
	}
	opts := replay.Options{Online: online, Logger: slog.New(slog.NewTextHandler(c.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))}
	if f.robots != "" {
		body, err := c.readRobots(f.robots)
		if errors.Is(err, errNoRobots) {
			c.PrintErrln("Note:", err)
		} else if err != nil {
			return nil, err
		}
		opts.Robots = append([]byte{}, body...)
		c.noteWarnings(f.robots, rules.Parse(body))
	}
	if opts.Config, err = f.load(); err != nil {
		return nil, err
	}
	return replay.New(opts)
}

// noteWarnings keeps a file that crawlers cannot read from passing for one that allows everything.
func (c *call) noteWarnings(source string, file *rules.File) {
	onLines := 0
	for _, warning := range file.Warnings() {
		if warning.Line == 0 {
			c.PrintErrf("Note: %s: %s\n", source, warning.Message)
		} else {
			onLines++
		}
	}
	if onLines > 0 {
		c.PrintErrf("Note: `caddy gatekeeper lint %s` has findings: %d.\n", source, onLines)
	}
}
