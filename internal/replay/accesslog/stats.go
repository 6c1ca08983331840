package accesslog

import (
	"errors"
	"fmt"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// Stats say how a Read went. Their text is safe for a terminal.
type Stats struct {
	Entries, Skipped int
	Examples         []BadLine // the first few that were skipped
	Warnings         []string  // about whole files, such as one that is cut off
}

// BadLine is a line that was skipped.
type BadLine struct {
	File  string `json:"file"`
	Line  int    `json:"line"`
	Cause string `json:"cause"`
	Text  string `json:"text"`
}

// Why a log is refused.
var (
	ErrNoRequests   = errors.New("no request could be read")
	ErrNoUserAgents = errors.New("the log has no User-Agents, so bots cannot be told from people")
)

const (
	maxExamples    = 5
	maxExampleText = 160
	maxWarnings    = 20

	// fewEntries is how many requests in a row may lack a User-Agent
	// before the likelier cause is the log's format.
	fewEntries = 20

	// Whether a log's user names are logins is judged by its first lines, and by their variety only if it has enough.
	userSample, minUserSample = 1000, 10

	logAgents = `have Apache or nginx log in the "combined" format, not "common"; let no Caddy log filter delete the User-Agent header; ` +
		`have Traefik keep it (--accesslog.fields.headers.names.User-Agent=keep), and Cloudflare send ClientRequestUserAgent. If the log has it under a name of its own, ` + giveFormat
)

// summary gathers the Stats of all logs.
type summary struct {
	Stats
	anyAgent bool
}

func badLine(file string, number int, cause error, line string) BadLine {
	shown := text.Clip(text.ShownLine(text.Clip(line, 8*maxExampleText)), maxExampleText)
	return BadLine{File: file, Line: number, Cause: text.Printable(nameFormat(trim(line), cause)), Text: text.Printable(shown)}
}

func (s *summary) warn(file, format string, args ...any) {
	switch {
	case len(s.Warnings) < maxWarnings:
		s.Warnings = append(s.Warnings, file+": "+text.Printable(fmt.Sprintf(format, args...)))
	case len(s.Warnings) == maxWarnings:
		s.Warnings = append(s.Warnings, "further warnings are left out")
	}
}

// check refuses what is harmless in one log of many, such as being empty, if it holds for all.
func (s *summary) check(inputs []*input) error {
	name := inputs[0].name
	if len(inputs) > 1 {
		name = fmt.Sprintf("%s and %d more", name, len(inputs)-1)
	}
	switch {
	case s.Entries == 0:
		return fmt.Errorf("%s: %w: the log is empty", name, ErrNoRequests)
	case s.Entries > fewEntries && !s.anyAgent:
		return fmt.Errorf("%s: %w: %s", name, ErrNoUserAgents, logAgents)
	}
	return nil
}

// logCounts is what one log has held so far.
type logCounts struct {
	entries, withUser            int
	anyAgent, anyAgentField      bool
	skipped, ambiguous, messages badLines
	withoutAgentField            int

	users    map[string]bool // of the sample
	sampled  badLines
	oddUsers int

	ledByName    int
	ledByAddress badLines
}

// badLines counts some of a log's lines, and keeps the first.
type badLines struct {
	count int
	first BadLine
}

func (b *badLines) add(line func(cause error) BadLine, cause error) {
	if b.count++; b.count == 1 {
		b.first = line(cause)
	}
}

func (b *badLines) refusal() error {
	return fmt.Errorf("%s: %w: line %d: %s. The line: %s", b.first.File, ErrNoRequests, b.first.Line, b.first.Cause, b.first.Text)
}

func (c *logCounts) add(e *Entry, line func(cause error) BadLine) {
	c.entries++
	c.anyAgent, c.anyAgentField = c.anyAgent || e.UserAgent != "", c.anyAgentField || e.agentLogged
	if e.hostLeads && mayBeClient(e.Host) {
		c.ledByAddress.add(line, errTwoAddresses)
	} else if e.hostLeads {
		c.ledByName++
	}
	if e.user == "" {
		return
	}
	if c.withUser++; c.withUser < c.entries || !e.presumed || c.entries > userSample {
		return
	}
	if c.users == nil {
		c.users = map[string]bool{}
	}
	c.users[strings.Clone(e.user)] = true
	c.sampled.add(line, errOddUser)
	if notLogin.MatchString(e.user) {
		c.oddUsers++
	}
}

// noLogins reports whether the user's field is always filled, and mostly with other things or with a new value on nearly every line.
func (c *logCounts) noLogins() bool {
	n := c.sampled.count
	return c.withUser == c.entries && (c.oddUsers > max(1, n/2) || n >= minUserSample && len(c.users) > n*9/10)
}

func (c *logCounts) skip(cause error, line func(cause error) BadLine) {
	c.skipped.add(line, cause)
	if errors.Is(cause, errAmbiguous) {
		c.ambiguous.add(line, cause)
	} else if errors.Is(cause, errNoAgent) {
		c.withoutAgentField++
	}
}

// conclude judges a log that has been read to its end. Damage is why that end came early, if it did.
func (s *summary) conclude(file string, c *logCounts, damage error) error {
	s.Entries += c.entries
	s.anyAgent = s.anyAgent || c.anyAgent
	switch {
	case c.ambiguous.count > c.entries: // the few lines that seemed to fit are in doubt too
		return c.ambiguous.refusal()
	case c.ledByAddress.count > c.ledByName:
		return c.ledByAddress.refusal()
	case c.noLogins():
		return c.sampled.refusal()
	case c.anyAgent, c.anyAgentField && c.withoutAgentField <= c.entries:
	case c.entries > 0, c.withoutAgentField > 0:
		return fmt.Errorf("%s: %w: %s", file, ErrNoUserAgents, logAgents)
	case damage != nil:
		return fmt.Errorf("%s: %w: the compressed file is cut off or damaged (%w)", file, ErrNoRequests, damage)
	case c.skipped.count > 0:
		return c.skipped.refusal()
	case c.messages.count > 0:
		return c.messages.refusal()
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
	if c.withUser == c.entries {
		s.warn(file, "every request in it has a user name, and so counts as signed in; if that field holds something else, %s", giveFormat)
	}
	return nil
}
