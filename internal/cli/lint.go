package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

type lintFinding struct {
	Line    int    `json:"line"` // zero for the whole file
	Message string `json:"message"`
}

type lintResult struct {
	Source   string        `json:"source"`
	Findings []lintFinding `json:"findings"`
}

func lintCommand() *cobra.Command {
	return newCommand(spec{
		use:     "lint FILE_OR_URL",
		short:   "Lists the mistakes in a robots.txt, with their lines",
		long:    "Exits with 0 if it is clean, 1 if there are findings, and 2 on an error.",
		minArgs: 1, maxArgs: 1, run: lint,
	})
}

func lint(c *call) error {
	result := lintResult{Source: c.args[0], Findings: []lintFinding{}}
	body, err := c.readRobots(result.Source)
	file := rules.Parse(body)
	if errors.Is(err, errNoRobots) {
		result.Findings = append(result.Findings, lintFinding{Message: err.Error()})
	} else if err != nil {
		return err
	}
	for _, warning := range file.Warnings() {
		result.Findings = append(result.Findings, lintFinding(warning))
	}
	return findingIf(len(result.Findings) > 0, show(c, result, func() { result.print(c) }))
}

func (r lintResult) print(c *call) {
	for _, finding := range r.Findings {
		if finding.Line == 0 {
			c.line("%s: %s", r.Source, finding.Message)
		} else {
			c.line("%s:%d: %s", r.Source, finding.Line, finding.Message)
		}
	}
	if len(r.Findings) == 0 {
		c.line("%s: no findings", r.Source)
	}
}
