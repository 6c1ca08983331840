package accesslog

import (
	"errors"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// level is how Caddy writes a level, in colour or not.
const level = `(?:\x1b\[[\d;]*m)?(?:DEBUG|INFO|WARN|ERROR|D?PANIC|FATAL|debug|info|warn|error|d?panic|fatal)(?:\x1b\[0m)?`

var (
	levelPattern = regexp.MustCompile(`^` + level + `$`)
	consoleHead  = regexp.MustCompile(`^(?:(.*?)[ \t]+)??` + level + `[ \t]`)
)

// parseConsole reads Caddy's console format, and returns errUnknownFormat for any other:
//
//	TIME <tab> LEVEL <tab> LOGGER <tab> MESSAGE <tab> {FIELDS}
//
// The tabs may have become spaces, as they do when a terminal's text is copied.
func (p *parser) parseConsole(line string) (*Entry, error) {
	head, fields := line, ""
	if start := strings.Index(line, `{"`); start >= 0 {
		head, fields = line[:start], line[start:]
	}
	const longestHead = 128
	stamp := consoleHead.FindStringSubmatch(head[:min(len(head), longestHead)])
	switch {
	case stamp == nil || stamp[1] != "" && !isTime(stamp[1]):
		return nil, errUnknownFormat
	case !strings.Contains(fields, `"request":`):
		return nil, errCaddyMessage
	case !gjson.Valid(fields):
		return nil, errBadJSON
	}
	e, err := p.parseCaddy(gjson.Parse(fields), stamp[1])
	if errors.Is(err, errNotAccess) {
		err = errCaddyMessage
	}
	return e, err
}
