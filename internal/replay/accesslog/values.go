package accesslog

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// values are the fields of one line of any log but Caddy's.
type values struct {
	text    [fieldCount]string    // empty for a dash too
	from    [fieldCount]*variable // nil if the line has no such field
	headers [][2]string
}

func (vs *values) has(f field) bool { return vs.from[f] != nil }

func (vs *values) set(v *variable, text string) {
	// A redacted credential still shows that there was one.
	if text == "-" || text == redacted && v.field != userAgent && v.header != "Authorization" && v.header != "Cookie" {
		text = ""
	}
	switch f := v.field; {
	case f == otherHeader:
		vs.headers = append(vs.headers, [2]string{v.header, text})
	case f == timePiece:
		vs.text[f] += text + " "
	case vs.text[f] == "" || text != "" && v.rank < vs.from[f].rank:
		vs.text[f], vs.from[f] = text, v
	}
}

// entry takes the layout of the time's pieces, if it has any.
func (vs *values) entry(layout string) (*Entry, error) {
	if source := vs.text[requestSource]; source != "" && source != "eyeball" {
		return nil, errCloudflaresOwn
	}
	e := &Entry{
		Request:  visit.Request{Host: vs.text[host], UserAgent: vs.text[userAgent], HTTPS: vs.text[scheme] == "https", Partial: true},
		Response: visit.Response{ContentType: vs.text[contentType], SiteTime: vs.duration()},
	}
	for _, h := range vs.headers {
		e.setHeader(h[0], h[1])
	}
	e.setHeader("Referer", vs.text[referer])
	e.setHeader(clientip.ForwardedFor, vs.text[forwardedFor])
	if vs.text[user] != "" {
		e.setHeader("Authorization", redacted)
	}
	// Many logs have the forwarding header, which may be a list, in the peer's place.
	if text := vs.text[peer]; strings.Contains(text, ",") {
		e.setHeader(clientip.ForwardedFor, text)
	} else {
		e.Peer = clientip.ParseAddr(text)
	}
	if e.Time = parseTime(vs.text[timestamp]); e.Time.IsZero() {
		e.Time = parseLayout(layout, vs.text[timePiece])
	}
	e.Method, e.Target = vs.request()
	return e.complete(vs.text[status], vs.text[size])
}

// trailingDuration is Traefik's last field, or nginx's $request_time, which its three decimals give away.
var trailingDuration = regexp.MustCompile(` (\d+ms)$|(?: | rt=|time=)(\d{1,4}\.\d{3})(?: |$)`)

// duration adds up the tries that nginx lists. A time too short for the log's unit is still known, and so is not zero.
func (vs *values) duration() (sum time.Duration) {
	if m := trailingDuration.FindStringSubmatch(vs.text[restOfLine]); m != nil && vs.text[duration] == "" {
		sum, _ = time.ParseDuration(cmp.Or(m[1], m[2]+"s"))
		return min(max(1, sum), longestRequest)
	}
	for try := range strings.FieldsFuncSeq(vs.text[duration], func(r rune) bool { return r == ',' || r == ':' || r == ' ' }) {
		if n, ok := number(try); ok && n < float64(longestRequest/vs.from[duration].unit) {
			sum = min(longestRequest, sum+max(1, inUnits(n, vs.from[duration].unit)))
		}
	}
	return sum
}

// request prefers the target as it was sent to a path, which the server may have rewritten.
// It returns no method if the line holds no HTTP request.
func (vs *values) request() (verb, uri string) {
	verb, uri = vs.text[method], vs.text[target]
	if line := vs.text[requestLine]; line != "" && line[0] != '/' {
		verb, uri, _ = strings.Cut(line, " ")
		if last := strings.LastIndexByte(uri, ' '); last >= 0 && strings.HasPrefix(uri[last+1:], "HTTP/") {
			uri = uri[:last]
		} else if !strings.HasPrefix(uri, "/") {
			return "", ""
		}
	} else if uri == "" {
		uri = cmp.Or(line, vs.text[path])
		if args := strings.TrimPrefix(vs.text[query], "?"); args != "" && !strings.Contains(uri, "?") {
			uri += "?" + args
		}
	}
	notInMethod := func(r rune) bool { return (r|0x20 < 'a' || r|0x20 > 'z') && r != '-' && r != '_' }
	if uri == "" || strings.ContainsFunc(verb, notInMethod) {
		return "", ""
	}
	return verb, uri
}
