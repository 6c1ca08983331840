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

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/replay"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

// errNoRobots is a site's answer that it has no robots.txt.
var errNoRobots = errors.New("the site has no robots.txt, and so no rules")

func isURL(source string) bool {
	lower := strings.ToLower(source)
	return strings.HasPrefix(lower, "http://") || strings.HasPrefix(lower, "https://")
}

// readFile takes "-" for standard input.
func (c *call) readFile(path string, limit int64) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(io.LimitReader(c.InOrStdin(), limit))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

func (c *call) readRobots(source string) ([]byte, error) {
	if !isURL(source) {
		// One byte past the limit is read, for the parser to warn of.
		return c.readFile(source, rules.MaxSize+1)
	}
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

// loadConfig returns the config as JSON, or nil if none was named.
func (f *flags) loadConfig() ([]byte, error) {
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

// runner sets up the gate of a dry run.
func (c *call) runner(online bool) (_ *replay.Runner, err error) {
	if c.robots == "" && c.config == "" {
		return nil, errors.New("give the rules with --robots, or a config with --config")
	}
	opts := replay.Options{Online: online, Logger: slog.New(slog.NewTextHandler(c.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))}
	if c.robots != "" {
		body, err := c.readRobots(c.robots)
		if errors.Is(err, errNoRobots) {
			c.PrintErrln("Note:", err)
		} else if err != nil {
			return nil, err
		}
		opts.Robots = append([]byte{}, body...)
		// A file that crawlers cannot read must not pass for one that allows everything. Such a warning comes first.
		if warnings := rules.Parse(body).Warnings(); len(warnings) > 0 {
			c.PrintErrf("Note: `caddy gatekeeper lint` has findings: %d. The first is %s\n", len(warnings), placed(c.robots, warnings[0]))
		}
	}
	if opts.Config, err = c.loadConfig(); err != nil {
		return nil, err
	}
	return replay.New(opts)
}
