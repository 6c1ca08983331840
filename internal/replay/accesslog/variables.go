package accesslog

import (
	"cmp"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
)

// field is what a value in a log means.
type field uint8

const (
	unused field = iota
	restOfLine
	port
	peer
	ident
	user
	timestamp
	timePiece // of Apache's %{...}t, of which a format may have several
	requestLine
	method
	target
	path
	query
	host
	scheme
	status
	size
	contentType
	referer
	userAgent
	forwardedFor
	otherHeader
	duration
	requestSource

	fieldCount
)

// fieldNames has the names of nginx's variables, which are also the commonest keys
// of its JSON logs, then Traefik's and Cloudflare's keys, then customary ones. Case
// and punctuation do not count. Of two that a line has, the earlier here wins.
var fieldNames = [fieldCount]string{
	restOfLine:    "rest",
	port:          "remote_port server_port",
	peer:          "ClientIP ClientHost remote_addr ClientAddr remote_ip remote_address downstream_remote_address ip client remote realip_remote_addr",
	ident:         "remote_logname",
	user:          "remote_user ClientUsername",
	timestamp:     "msec StartUTC StartLocal EdgeStartTimestamp start_time time_iso8601 time_local EdgeEndTimestamp timestamp time ts datetime date",
	requestLine:   "request request_line",
	method:        "request_method ClientRequestMethod method http_method",
	target:        "request_uri ClientRequestURI",
	path:          "RequestPath ClientRequestPath uri document_uri url path",
	query:         "args query_string request_query query",
	host:          "http_host RequestHost ClientRequestHost authority vhost host domain server_name",
	scheme:        "scheme RequestScheme ClientRequestScheme",
	status:        "status DownstreamStatus EdgeResponseStatus status_code response_status response_code http_status",
	size:          "body_bytes_sent DownstreamContentSize EdgeResponseBodyBytes EdgeResponseBytes bytes_sent response_size bytes size",
	contentType:   "sent_http_content_type downstream_Content-Type EdgeResponseContentType",
	referer:       "http_referer http_referrer request_Referer ClientRequestReferer referer referrer",
	userAgent:     "http_user_agent request_User-Agent ClientRequestUserAgent user_agent agent ua",
	forwardedFor:  "http_x_forwarded_for request_X-Forwarded-For proxy_add_x_forwarded_for x_forwarded_for x_forward_for forwarded_for xff proxy_protocol_addr",
	requestSource: "ClientRequestSource",
}

// durationNames are ranked likewise, with the site's own time first. A bare "duration" has no agreed unit, but Traefik's has.
var durationNames = []struct {
	names string
	unit  time.Duration
}{
	{"upstream_header_time upstream_response_time", time.Second},
	{"OriginResponseDurationMs", time.Millisecond},
	{"OriginDuration OriginResponseTime", time.Nanosecond},
	{"request_time", time.Second},
	{"duration_us", time.Microsecond},
	{"duration_ms request_time_ms EdgeTimeToFirstByteMs", time.Millisecond},
	{"duration_ns", time.Nanosecond},
	{"duration_s", time.Second},
}

// variable is what a name in a format, or a key in JSON, stands for.
type variable struct {
	field  field
	rank   int
	header string        // for otherHeader
	unit   time.Duration // for duration
}

var variables = func() map[string]variable {
	byName := map[string]variable{}
	for f, names := range fieldNames {
		for rank, name := range strings.Fields(names) {
			byName[foldName(name)] = variable{field: field(f), rank: rank}
		}
	}
	for rank, row := range durationNames {
		for name := range strings.FieldsSeq(row.names) {
			byName[foldName(name)] = variable{field: duration, rank: rank, unit: row.unit}
		}
	}
	return byName
}()

var punctuation = strings.NewReplacer("_", "", "-", "", "@", "")

func foldName(name string) string { return punctuation.Replace(strings.ToLower(name)) }

// clientEndings mark the many other names that CDNs' headers, and owners' own variables, have for the client's address.
var clientEndings = []string{"clientip", "clientaddr", "realip", "connectingip", "forwardedfor"}

func lookUp(name string) variable {
	if name == "Duration" {
		name = "duration_ns"
	}
	folded := foldName(name)
	v, known := variables[folded]
	if known {
		return v
	}
	// nginx writes http_accept, and Traefik request_Accept; nginx's request_time is no header.
	prefix, header, _ := strings.Cut(name, "_")
	if prefix == "http" || prefix == "request" && header != strings.ToLower(header) {
		v = variable{field: otherHeader, header: http.CanonicalHeaderKey(strings.ReplaceAll(header, "_", "-"))}
	}
	if !slices.Contains(ForwardingHeaders, v.header) && slices.ContainsFunc(clientEndings, func(end string) bool { return strings.HasSuffix(folded, end) }) {
		return variable{field: forwardedFor, rank: math.MaxInt}
	}
	return v
}

// values is the text of one line's fields, whatever its format.
type values struct {
	text    [fieldCount]string // empty for a dash too
	rank    [fieldCount]int
	logged  [fieldCount]bool
	headers [][2]string
	unit    time.Duration // of the duration
}

func (vs *values) set(v variable, text string) {
	f := v.field
	vs.logged[f] = true
	switch {
	case text == "" || text == "-":
	case text == redacted && f != userAgent && v.header != "Authorization" && v.header != "Cookie":
	case f == otherHeader:
		vs.headers = append(vs.headers, [2]string{v.header, text})
	case f == timePiece:
		vs.text[f] += text + " "
	case vs.text[f] == "" || v.rank < vs.rank[f]:
		vs.text[f], vs.rank[f], vs.unit = text, v.rank, cmp.Or(v.unit, vs.unit)
	}
}

// entry makes a request of any log but Caddy's. The layout is that of the time's pieces, if it has any.
func (vs *values) entry(layout string) (*Entry, error) {
	if source := vs.text[requestSource]; source != "" && source != "eyeball" {
		return nil, errCloudflaresOwn
	}
	if vs.text[userAgent] == redacted {
		return nil, errNoAgent
	}
	e := &Entry{
		Host: vs.text[host], UserAgent: vs.text[userAgent], ContentType: vs.text[contentType],
		TLS: vs.text[scheme] == "https", Partial: true, agentLogged: vs.logged[userAgent], Duration: vs.duration(),
	}
	var ok bool
	if e.Time, ok = parseTime(vs.text[timestamp]); !ok {
		if e.Time, ok = parseLayout(layout, vs.text[timePiece]); !ok {
			return nil, errBadTime
		}
	}
	if e.Method, e.Target, ok = vs.request(); !ok {
		return nil, errNoRequest
	}
	if err := e.setResponse(vs.text[status], vs.text[size]); err != nil {
		return nil, err
	}
	for _, h := range vs.headers {
		e.setHeader(h[0], h[1])
	}
	e.setHeader("Referer", vs.text[referer])
	e.setHeader("X-Forwarded-For", vs.text[forwardedFor])
	if vs.text[user] != "" {
		e.setHeader("Authorization", redacted)
	}
	// Many logs have the forwarding header, which may be a list, in the peer's place.
	if strings.Contains(vs.text[peer], ",") {
		e.setHeader("X-Forwarded-For", vs.text[peer])
	} else {
		e.Peer = clientip.ParseAddr(vs.text[peer])
	}
	return e, nil
}

// trailingDuration is Traefik's last field, or nginx's $request_time, which its three decimals give away.
var trailingDuration = regexp.MustCompile(` (\d+)ms$|(?: | rt=|time=)(\d{1,4}\.\d{3})(?: |$)`)

// duration adds up the tries that nginx lists. A time too short for the log's unit is still known, and so is not zero.
func (vs *values) duration() (sum time.Duration) {
	text, unit := vs.text[duration], vs.unit
	if text == "" && vs.text[restOfLine] != "" {
		if m := trailingDuration.FindStringSubmatch(vs.text[restOfLine]); m != nil && m[1] != "" {
			text, unit = m[1], time.Millisecond
		} else if m != nil {
			text, unit = m[2], time.Second
		}
	}
	for try := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ':' || r == ' ' }) {
		if n, ok := number(try); ok && n < float64(longestRequest/unit) {
			sum = min(longestRequest, sum+max(1, inUnits(n, unit)))
		}
	}
	return sum
}

// request prefers the target as it was sent to a path, which the server may have rewritten.
func (vs *values) request() (verb, uri string, ok bool) {
	verb, uri = vs.text[method], vs.text[target]
	if line := vs.text[requestLine]; line != "" && line[0] != '/' {
		verb, uri, _ = strings.Cut(line, " ")
		if last := strings.LastIndexByte(uri, ' '); last >= 0 && strings.HasPrefix(uri[last+1:], "HTTP/") {
			uri = uri[:last]
		} else if !strings.HasPrefix(uri, "/") {
			return "", "", false
		}
	} else if uri == "" {
		uri = cmp.Or(line, vs.text[path])
		if args := strings.TrimPrefix(vs.text[query], "?"); args != "" && !strings.Contains(uri, "?") {
			uri += "?" + args
		}
	}
	notInMethod := func(r rune) bool { return (r|0x20 < 'a' || r|0x20 > 'z') && r != '-' && r != '_' }
	return verb, originForm(uri), verb != "" && uri != "" && !strings.ContainsFunc(verb, notInMethod)
}
