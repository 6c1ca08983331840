package accesslog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// dockerPiece is the size at which Docker cuts a long line into several records.
const dockerPiece = 16 << 10

// unwrap returns the line in a record of Docker's json-file driver, or of journalctl's JSON.
// It is empty while more pieces of it are to come.
func (p *parser) unwrap(record string) (line string, ok bool) {
	if !strings.HasPrefix(record, "{") || !strings.Contains(record, `"stream"`) && !strings.Contains(record, `"__CURSOR"`) || !gjson.Valid(record) {
		return "", false
	}
	inner := gjson.Get(record, "log")
	if !inner.Exists() {
		inner = gjson.Get(record, "MESSAGE")
	}
	line, p.pieces = p.pieces+inner.Str, ""
	if len(inner.Str) >= dockerPiece && !strings.HasSuffix(line, "\n") && len(line) < maxLine {
		line, p.pieces = "", line
	}
	return line, inner.Type == gjson.String
}

func (p *parser) parseJSON(line string) (*Entry, error) {
	if !gjson.Valid(line) {
		return nil, errBadJSON
	}
	object := gjson.Parse(line)
	if e, err := p.parseCaddy(object, ""); !errors.Is(err, errCaddyMessage) {
		return e, err
	}
	vs, hasLevel := new(values), false
	for key, v := range object.ForEach {
		if v.Type != gjson.JSON {
			vs.set(lookUp(key.Str), scalar(v))
			hasLevel = hasLevel || levelPattern.MatchString(v.Str)
		}
	}
	switch hasURL := vs.has(requestLine) || vs.has(target) || vs.has(path); {
	// A server's own messages may name a URL, but not its answer or its client's name.
	case hasLevel && (!hasURL || !vs.has(status)) && !vs.has(userAgent):
		if object.Get("ts").Exists() && object.Get("msg").Exists() && !vs.has(status) {
			return nil, errCaddyMessage
		}
		return nil, errOtherMessage
	case !hasURL:
		return nil, fmt.Errorf(unknownKey, "URL")
	case !vs.has(requestLine) && !vs.has(method):
		return nil, fmt.Errorf(unknownKey, "method")
	case !vs.has(timestamp):
		return nil, fmt.Errorf(unknownKey, "time")
	}
	e, err := vs.entry("")
	if err == nil && !vs.has(userAgent) { // Traefik leaves the key out for a request without the header
		p.counts.withoutAgentField++
	}
	return e, err
}

const unknownKey = "it is JSON, with no key for the %s that is known from Caddy, nginx, Traefik or Cloudflare; " + giveFormat

type member struct {
	key  string
	into *gjson.Result
}

// pick finds several of an object's members in one pass, where Get would take one for each.
func pick(object gjson.Result, wanted []member) {
	for key, value := range object.ForEach {
		if i := slices.IndexFunc(wanted, func(m member) bool { return m.key == key.Str }); i >= 0 {
			*wanted[i].into = value
		}
	}
}

// scalar returns a string's text, or a number as it was written.
func scalar(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.Str
}
