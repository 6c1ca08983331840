package accesslog

import (
	"errors"
	"fmt"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// Stats say how a Read went. Their text is safe for a terminal.
type Stats struct {
	Entries, Skipped int
	Examples         []string // the first few lines that were skipped, as "file:line: cause: text"
	Warnings         []string // about whole files, such as one that is cut off
}

// Why a log is refused.
var (
	errNoRequests   = errors.New("no request could be read")
	errNoUserAgents = errors.New(`the log has no User-Agents, so bots cannot be told from people: have Apache or nginx log in the "combined" format, not "common"; ` +
		`let no Caddy log filter delete the User-Agent header; have Traefik keep it (--accesslog.fields.headers.names.User-Agent=keep), ` +
		`and Cloudflare send ClientRequestUserAgent. If the log has it under a name of its own, ` + giveFormat)
)

const (
	maxExamples    = 5
	maxExampleText = 160
	maxWarnings    = 20
)

// logCounts is what one log has held so far.
type logCounts struct {
	number int    // of the last line
	line   string // its text, without a wrapper

	entries, withoutAgentField   int
	anyAgent                     bool
	skipped, ambiguous, messages lineCount

	// For the checks of ambiguity.
	withUser, ledByAddress lineCount
	ledByName              int
	sawHostName            bool
	users                  []string
}

// lineCount counts some of a log's lines, and keeps the first as a refusal would show it.
type lineCount struct {
	count   int
	refusal error
}

// count adds the last line to some.
func (c *logCounts) count(some *lineCount, cause error) {
	if some.count++; some.count == 1 {
		why, shown := c.describe(cause)
		some.refusal = fmt.Errorf("%w: line %d: %s. The line: %s", errNoRequests, c.number, why, shown)
	}
}

// describe makes the last line and its cause printable. It names the line's format, if that is one which is not read.
func (c *logCounts) describe(cause error) (why, shown string) {
	shown = text.Printable(text.Clip(text.ShownLine(text.Clip(c.line, 8*maxExampleText)), maxExampleText))
	for _, format := range known.Unread {
		if line := trim(c.line); isUnknown(cause) && (format.Pattern.MatchString(line) || format.Pattern.MatchString(withoutCollector(line))) {
			return format.Cause, shown
		}
	}
	return text.Printable(cause.Error()), shown
}

// summary gathers the Stats of all logs.
type summary struct {
	Stats
	anyAgent bool
}

// skip counts a log's last line, which gave no entry.
func (s *summary) skip(file string, c *logCounts, cause error) {
	switch {
	case errors.Is(cause, errBlank):
		return
	case errors.Is(cause, errNotAccess):
		c.count(&c.messages, cause)
		return
	case errors.Is(cause, errAmbiguous):
		c.count(&c.ambiguous, cause)
	case errors.Is(cause, errNoAgent):
		c.withoutAgentField++
	}
	c.count(&c.skipped, cause)
	if s.Skipped++; s.Skipped <= maxExamples {
		why, shown := c.describe(cause)
		s.Examples = append(s.Examples, fmt.Sprintf("%s:%d: %s: %s", file, c.number, why, shown))
	}
}

func (s *summary) warn(file, format string, args ...any) {
	switch {
	case len(s.Warnings) < maxWarnings:
		s.Warnings = append(s.Warnings, file+": "+text.Printable(fmt.Sprintf(format, args...)))
	case len(s.Warnings) == maxWarnings:
		s.Warnings = append(s.Warnings, "further warnings are left out")
	}
}

// conclude judges a log that has been read to its end. Damage is why that end came early, if it did.
func (s *summary) conclude(file string, c *logCounts, damage error) error {
	s.Entries += c.entries
	s.anyAgent = s.anyAgent || c.anyAgent
	switch {
	case c.ambiguous.count > c.entries: // the few lines that seemed to fit are in doubt too
		return c.ambiguous.refusal
	case c.ledByAddress.count > c.ledByName:
		return c.ledByAddress.refusal
	case c.noLogins():
		return c.withUser.refusal
	case !c.anyAgent && c.withoutAgentField >= max(1, c.entries):
		return errNoUserAgents
	case c.entries > 0:
	case damage != nil:
		return fmt.Errorf("%w: the compressed file is cut off or damaged (%w)", errNoRequests, damage)
	case c.skipped.count > 0:
		return c.skipped.refusal
	case c.messages.count > 0:
		return c.messages.refusal
	default:
		s.warn(file, "it is empty")
		return nil
	}
	if damage != nil {
		s.warn(file, "it is cut off or damaged (%v); the requests before that point were read", damage)
	}
	if c.skipped.count > c.entries {
		s.warn(file, "only %d of its %d lines could be read", c.entries, c.entries+c.skipped.count)
	}
	if !c.anyAgent {
		s.warn(file, "no request in it has a User-Agent, so all count as nameless bots")
	}
	if c.withUser.count == c.entries {
		s.warn(file, "every request in it has a user name, and so counts as signed in; if that field holds something else, %s", giveFormat)
	}
	return nil
}

// check refuses what is harmless in one log of many, such as being empty, if it holds for all.
func (s *summary) check(logs []*logFile) error {
	name := logs[0].name
	if len(logs) > 1 {
		name = fmt.Sprintf("%s and %d more", name, len(logs)-1)
	}
	switch {
	case s.Entries == 0:
		return fmt.Errorf("%s: %w: the log is empty", name, errNoRequests)
	case !s.anyAgent:
		return fmt.Errorf("%s: %w", name, errNoUserAgents)
	}
	return nil
}
