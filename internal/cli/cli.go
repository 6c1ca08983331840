// Package cli is `caddy gatekeeper` and its subcommands.
package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// Command returns the command for Caddy to register.
func Command() caddycmd.Command {
	return caddycmd.Command{
		Name:  "gatekeeper",
		Usage: "<command>",
		Short: "Checks robots.txt, explains refusals, and manages the bot gate",
		CobraFunc: func(root *cobra.Command) {
			root.SetFlagErrorFunc(exit)
			root.RunE = func(cmd *cobra.Command, args []string) error {
				if len(args) == 0 {
					return cmd.Help()
				}
				return exit(cmd, fmt.Errorf("unknown command %q; see `caddy gatekeeper --help`", args[0]))
			}
			root.AddCommand(checkCommand(), lintCommand(), botsCommand(), replayCommand(), reportCommand(), suggestCommand(), doctorCommand(), whyCommand(),
				bansCommand(), banCommand(), unbanCommand(), allowedCommand(), allowCommand(), revokeCommand(), complainCommand(), proxyCommand())
		},
	}
}

// errFinding ends a command with status 1 after it has said what it found. Any other error is status 2.
var errFinding = errors.New("finding")

func exit(cmd *cobra.Command, err error) error {
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	if err == nil || errors.Is(err, errFinding) {
		return err
	}
	for i, line := range strings.Split(err.Error(), "\n") {
		if i == 0 {
			line = "Error: " + line
		}
		cmd.PrintErrln(text.Printable(line))
	}
	// Only this wrapper can make the error that sets Caddy's exit status.
	return caddycmd.WrapCommandFuncForCobra(func(caddycmd.Flags) (int, error) { return 2, nil })(cmd, nil)
}

type format string

const (
	textFormat  format = "text"
	jsonFormat  format = "json"
	htmlFormat  format = "html"
	plainFormat format = "plain"
)

// spec describes a subcommand. Each takes --format text and json.
type spec struct {
	use, short, long string
	minArgs, maxArgs int
	alsoFormat       format
	site             string // the help of --site, for a command that asks the running server
	run              func(c *call) error
}

// call is one run of a subcommand.
type call struct {
	*cobra.Command
	args   []string
	format format
	out    io.Writer
	server *serverFlags
}

func newCommand(s spec) *cobra.Command {
	formats := []string{string(textFormat), string(jsonFormat)}
	if s.alsoFormat != "" {
		formats = append(formats, string(s.alsoFormat))
	}
	cmd := &cobra.Command{Use: s.use, Short: s.short, Long: s.short + ".\n\n" + s.long, DisableFlagsInUseLine: true}
	chosen := cmd.Flags().String("format", string(textFormat), "Output format: "+strings.Join(formats, ", "))
	server := new(serverFlags)
	if s.site != "" {
		server.addAll(cmd, s.site)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case !slices.Contains(formats, *chosen):
			return exit(cmd, fmt.Errorf("unknown format %q; accepted: %s", *chosen, strings.Join(formats, ", ")))
		case len(args) < s.minArgs || len(args) > s.maxArgs:
			return exit(cmd, usageError(cmd))
		}
		return exit(cmd, s.run(&call{Command: cmd, args: args, format: format(*chosen), out: cmd.OutOrStdout(), server: server}))
	}
	return cmd
}

func usageError(cmd *cobra.Command) error { return errors.New("usage: caddy gatekeeper " + cmd.Use) }

// line prints one line, in which a client's text cannot steer the terminal.
func (c *call) line(format string, args ...any) {
	fmt.Fprintln(c.out, text.Printable(fmt.Sprintf(format, args...)))
}

// warn prints to standard error, which scripts do not parse.
func (c *call) warn(warnings ...string) {
	for _, warning := range warnings {
		c.PrintErrln("Warning: " + text.Printable(warning))
	}
}

// show prints value as JSON if that was asked for, and otherwise calls asText.
func show[T any](c *call, value T, asText func()) error {
	if c.format == jsonFormat {
		return printJSON(c, value)
	}
	asText()
	return nil
}

// findingIf is the result of a command whose exit status tells what it found.
func findingIf(found bool, err error) error {
	if found && err == nil {
		return errFinding
	}
	return err
}

func printJSON[T any](c *call, value T) error {
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		_, err = fmt.Fprintln(c.out, text.PrintableJSON(string(encoded)))
	}
	return err
}
