package site

import (
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

const (
	maxLintShown = 5
	// maxOnBoard caps the hosts of a pool that may be invented, and yet have findings.
	maxOnBoard = 4
)

// report keeps the board true to what is known of s. The board warns of each finding once.
func (c *Cache) report(s *Site) {
	s.mayReport = s.mayReport || s.genuine() || s.pool.reported.Add(1) <= maxOnBoard
	if !s.mayReport {
		return
	}
	own, board := s.Robots().own, c.opts.Board
	trouble := c.trouble(s, own)
	for _, code := range []finding.Code{finding.NoRules, finding.StaleRules} {
		if code != trouble.Code {
			board.Clear(code, s.Name)
		}
	}
	if trouble.Code != "" {
		key := "cause"
		if s.answer.outcome == failed {
			key = "error"
		}
		board.Raise(trouble, key, s.answer.cause)
	}
	if s.HasRules() && (s.linted == nil || *s.linted != own.digest) {
		s.linted = new(own.digest)
		board.Clear(finding.Lint, s.Name)
		board.Clear(finding.IgnoredTrap, s.Name)
		c.lint(s, own)
	}
}

// trouble returns the finding, if any, that the site has no rules or stale ones.
func (c *Cache) trouble(s *Site, own *version) finding.Finding {
	f := finding.Finding{Site: s.Name, Fix: "serve the rules at /robots.txt, or name a copy of them: robots_file /path/to/robots.txt"}
	if c.opts.File != "" {
		f.Fix = "fix the file, or name another: robots_file " + c.opts.File
	} else if s.answer.outcome == refused {
		f.Fix = "let the gate's own request for /robots.txt through: it has the User-Agent caddy-gatekeeper/1 and the address 192.0.2.1, " +
			"and no CDN's headers or login. Or name a copy of the rules: robots_file /path/to/robots.txt"
	}
	left := "the site has no rules"
	if s.Robots().binds() {
		left = "only opt_out's rules apply"
	}
	switch cause := s.answer.cause; {
	case s.answer.outcome == served:
	case own.binds():
		f.Code, f.Problem = finding.StaleRules, "robots.txt could not be read again, so the last good copy stays in force: "+cause
	case s.answer.outcome >= refused:
		f.Code, f.Problem = finding.NoRules, "robots.txt could not be read, so "+left+": "+cause
	case !s.Robots().binds():
		f.Code, f.Problem = finding.NoRules, "the site has no usable robots.txt, so it has no rules: "+cause
	case s.answer.unreadable():
		f.Code, f.Problem = finding.NoRules, "the site's own robots.txt is not usable, so "+left+": "+cause
	}
	return f
}

var htmlWarning = rules.Parse([]byte("<html>")).Warnings()[0]

// unreadable tells a file that was meant to hold rules from the page that many sites serve for any path.
func (v *version) unreadable() bool {
	warnings := v.File.Warnings()
	return len(warnings) > 0 && warnings[0].Line == 0 && warnings[0] != htmlWarning
}

// lintCommand can be pasted in any directory.
func (c *Cache) lintCommand(s *Site) string {
	source := "https://" + s.Name + Path
	if s.answer.plainHTTP {
		source = "http://" + s.Name + Path
	}
	if path, err := filepath.Abs(c.opts.File); c.opts.File != "" && err == nil {
		source = path
	}
	return "caddy gatekeeper lint " + text.ShellWord(source)
}

func (c *Cache) lint(s *Site, own *version) {
	board := c.opts.Board
	if warnings := own.File.Warnings(); own.binds() {
		for _, warning := range warnings[:min(len(warnings), maxLintShown)] {
			board.Raise(finding.Finding{
				Code: finding.Lint, Site: s.Name, Subject: strconv.Itoa(warning.Line),
				Problem: fmt.Sprintf("robots.txt may not do what its author meant, at line %d: %s", warning.Line, warning.Message),
				Fix:     "list every finding with: " + c.lintCommand(s),
			}, "line", warning.Line, "finding", warning.Message)
		}
	}
	if c.opts.Amend != nil {
		f := finding.Finding{Code: finding.Lint, Site: s.Name, Subject: "opt_out"}
		if s.ReadsHidden() {
			f.Problem = "opt_out does nothing, since requests for /robots.txt do not pass the gate"
			f.Fix = "put the directive at the top of the site's block, with no matcher: gatekeeper { ... }"
			board.Raise(f)
		} else if _, err := c.opts.Amend(own.body); err != nil {
			f.Problem, f.Fix = err.Error(), "check the file with: "+c.lintCommand(s)
			board.Raise(f)
		}
	}
	if c.opts.IgnoredTraps != nil {
		for _, trap := range c.opts.IgnoredTraps(own.File) {
			board.Raise(finding.Finding{
				Code: finding.IgnoredTrap, Site: s.Name, Subject: trap,
				Problem: "a trap is ignored, because robots.txt does not disallow it for *: " + trap,
				Fix:     "add to robots.txt, under User-agent: *, the line Disallow: " + trap,
			}, "trap", trap)
		}
	}
}
