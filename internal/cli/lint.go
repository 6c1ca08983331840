package cli

import (
	"errors"
	"strconv"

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

func lint(c *call) error {
	result := lintResult{Source: c.args[0], Findings: []lintFinding{}}
	body, err := c.readRobots(result.Source)
	warnings := rules.Parse(body).Warnings()
	if errors.Is(err, errNoRobots) {
		warnings = []rules.Warning{{Message: err.Error()}}
	} else if err != nil {
		return err
	}
	for _, warning := range warnings {
		c.line("%s", placed(result.Source, warning))
		result.Findings = append(result.Findings, lintFinding(warning))
	}
	if len(warnings) == 0 {
		c.line("%s: no findings", result.Source)
	}
	return findingIf(len(warnings) > 0, c.json(result))
}

// placed writes a warning as compilers do, so that an editor can go to its line.
func placed(source string, warning rules.Warning) string {
	if warning.Line > 0 {
		source += ":" + strconv.Itoa(warning.Line)
	}
	return source + ": " + warning.Message
}
