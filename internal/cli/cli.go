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
			for _, s := range subcommands {
				root.AddCommand(s.command())
			}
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
	for line := range strings.SplitSeq("Error: "+err.Error(), "\n") {
		cmd.PrintErrln(text.Printable(line))
	}
	// Only this wrapper can make the error that sets Caddy's exit status.
	return caddycmd.WrapCommandFuncForCobra(func(caddycmd.Flags) (int, error) { return 2, nil })(cmd, nil)
}

// call is one run of a subcommand. It gives its result both to line and to json, and --format picks.
type call struct {
	*cobra.Command
	flags
	args []string
	text io.Writer // discards unless the format is text
}

func (s subcommand) command() *cobra.Command {
	c := &call{Command: &cobra.Command{Use: s.use, Short: s.short, Long: s.short + ".\n\n" + s.long, DisableFlagsInUseLine: true}}
	formats := slices.Concat([]string{textFormat, jsonFormat}, strings.Fields(s.alsoFormat))
	all := c.defineFlags(formats)
	for name := range strings.FieldsSeq(s.flags) {
		c.Flags().AddFlag(all.Lookup(name))
	}
	c.RunE = func(cmd *cobra.Command, args []string) error {
		c.args, c.text = args, io.Discard
		switch {
		case !slices.Contains(formats, c.format):
			return exit(cmd, fmt.Errorf("unknown format %q; accepted: %s", c.format, strings.Join(formats, ", ")))
		case s.args != anyNumber && len(args) != s.args:
			return exit(cmd, c.usageError())
		case c.format == textFormat:
			c.text = cmd.OutOrStdout()
		}
		return exit(cmd, s.run(c))
	}
	return c.Command
}

func (c *call) usageError() error { return errors.New("usage: caddy gatekeeper " + c.Use) }

// line prints one line of the text format, in which a client's text cannot steer the terminal.
func (c *call) line(format string, args ...any) {
	fmt.Fprintln(c.text, text.Printable(fmt.Sprintf(format, args...)))
}

// json prints the result in the JSON format.
func (c *call) json(result any) error {
	if c.format != jsonFormat {
		return nil
	}
	encoded, err := json.MarshalIndent(result, "", "  ")
	if err == nil {
		_, err = fmt.Fprintln(c.OutOrStdout(), text.PrintableJSON(string(encoded)))
	}
	return err
}

// warn prints to standard error, which scripts do not parse.
func (c *call) warn(warnings ...string) {
	for _, warning := range warnings {
		c.PrintErrln("Warning: " + text.Printable(warning))
	}
}

// findingIf is the result of a command whose exit status tells what it found.
func findingIf(found bool, err error) error {
	if found && err == nil {
		return errFinding
	}
	return err
}
