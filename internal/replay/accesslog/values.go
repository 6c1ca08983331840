package accesslog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
)

// value is a variable's text in one line.
type value struct {
	*variable
	text string
}

// isSet is false for what servers write in place of a value. A redacted credential still
// shows that there was one, and a redacted User-Agent that the line is of no use.
func (v value) isSet() bool {
	if v.text == redacted {
		return v.field == userAgent || v.header == "Authorization" || v.header == "Cookie"
	}
	return v.text != "" && v.text != "-"
}

// values are the fields of one line of any log but Caddy's.
type values []value

// has reports whether the line has any of the fields, even an empty one.
func (vs values) has(fields ...field) bool {
	return slices.ContainsFunc(vs, func(v value) bool { return slices.Contains(fields, v.field) })
}

func (vs values) best(f field) (best value) {
	for _, v := range vs {
		if v.field == f && v.isSet() && (best.text == "" || v.rank < best.rank) {
			best = v
		}
	}
	return best
}

func (vs values) get(f field) string { return vs.best(f).text }

// entry takes the layout of the time's pieces, if it has any.
func (vs values) entry(layout string) (*Entry, error) {
	if source := vs.get(requestSource); source != "" && source != "eyeball" {
		return nil, errCloudflaresOwn
	}
	e := &Entry{
		Host: vs.get(host), UserAgent: vs.get(userAgent), ContentType: vs.get(contentType),
		TLS: vs.get(scheme) == "https", Partial: true, Duration: vs.duration(),
	}
	pieces := ""
	for _, v := range vs {
		if v.field == timePiece {
			pieces += v.text + " "
		} else if v.field == otherHeader && v.isSet() {
			e.setHeader(v.header, v.text)
		}
	}
	e.setHeader("Referer", vs.get(referer))
	e.setHeader(clientip.ForwardedFor, vs.get(forwardedFor))
	if vs.get(user) != "" {
		e.setHeader("Authorization", redacted)
	}
	// Many logs have the forwarding header, which may be a list, in the peer's place.
	if text := vs.get(peer); strings.Contains(text, ",") {
		e.setHeader(clientip.ForwardedFor, text)
	} else {
		e.Peer = clientip.ParseAddr(text)
	}
	if e.Time = parseTime(vs.get(timestamp)); e.Time.IsZero() {
		e.Time = parseLayout(layout, pieces)
	}
	e.Method, e.Target = vs.request()
	return e.complete(vs.get(status), vs.get(size))
}

// trailingDuration is Traefik's last field, or nginx's $request_time, which its three decimals give away.
var trailingDuration = regexp.MustCompile(` (\d+ms)$|(?: | rt=|time=)(\d{1,4}\.\d{3})(?: |$)`)

// duration adds up the tries that nginx lists. A time too short for the log's unit is still known, and so is not zero.
func (vs values) duration() (sum time.Duration) {
	logged := vs.best(duration)
	if m := trailingDuration.FindStringSubmatch(vs.get(restOfLine)); m != nil && logged.text == "" {
		sum, _ = time.ParseDuration(cmp.Or(m[1], m[2]+"s"))
		return min(max(1, sum), longestRequest)
	}
	for try := range strings.FieldsFuncSeq(logged.text, func(r rune) bool { return r == ',' || r == ':' || r == ' ' }) {
		if n, ok := number(try); ok && n < float64(longestRequest/logged.unit) {
			sum = min(longestRequest, sum+max(1, inUnits(n, logged.unit)))
		}
	}
	return sum
}

// request prefers the target as it was sent to a path, which the server may have rewritten.
// It returns no method if the line holds no HTTP request.
func (vs values) request() (verb, uri string) {
	verb, uri = vs.get(method), vs.get(target)
	if line := vs.get(requestLine); line != "" && line[0] != '/' {
		verb, uri, _ = strings.Cut(line, " ")
		if last := strings.LastIndexByte(uri, ' '); last >= 0 && strings.HasPrefix(uri[last+1:], "HTTP/") {
			uri = uri[:last]
		} else if !strings.HasPrefix(uri, "/") {
			return "", ""
		}
	} else if uri == "" {
		uri = cmp.Or(line, vs.get(path))
		if args := strings.TrimPrefix(vs.get(query), "?"); args != "" && !strings.Contains(uri, "?") {
			uri += "?" + args
		}
	}
	notInMethod := func(r rune) bool { return (r|0x20 < 'a' || r|0x20 > 'z') && r != '-' && r != '_' }
	if uri == "" || strings.ContainsFunc(verb, notInMethod) {
		return "", ""
	}
	return verb, uri
}
