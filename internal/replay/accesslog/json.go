package accesslog

import (
	"errors"
	"fmt"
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
	if e, err := p.parseCaddy(object, ""); !errors.Is(err, errNotAccess) {
		return e, err
	}
	vs, hasLevel := &p.values, false
	*vs = values{}
	for key, value := range object.ForEach {
		if value.Type != gjson.JSON {
			vs.set(lookUp(key.Str), scalar(value))
			hasLevel = hasLevel || levelPattern.MatchString(value.Str)
		}
	}
	hasURL := vs.logged[requestLine] || vs.logged[target] || vs.logged[path]
	switch {
	// A server's own messages may name a URL, but not its answer or its client's name.
	case hasLevel && (!hasURL || !vs.logged[status]) && !vs.logged[userAgent]:
		if object.Get("ts").Exists() && object.Get("msg").Exists() && !vs.logged[status] {
			return nil, errCaddyMessage
		}
		return nil, errOtherMessage
	case !hasURL:
		return nil, unknownKey("URL")
	case !vs.logged[requestLine] && !vs.logged[method]:
		return nil, unknownKey("method")
	case !vs.logged[timestamp]:
		return nil, unknownKey("time")
	}
	return vs.entry("")
}

func unknownKey(what string) error {
	return fmt.Errorf("it is JSON, with no key for the %s that is known from Caddy, nginx, Traefik or Cloudflare; %s", what, giveFormat)
}

// scalar returns a string's text, or a number as it was written.
func scalar(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.Str
}
