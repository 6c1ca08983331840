package accesslog

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"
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

// fieldKeys are the fields' keys in formats.toml.
var fieldKeys = map[string]field{
	"rest": restOfLine, "port": port, "peer": peer, "ident": ident, "user": user, "time": timestamp, "request": requestLine,
	"method": method, "target": target, "path": path, "query": query, "host": host, "scheme": scheme, "status": status, "size": size,
	"content_type": contentType, "referer": referer, "user_agent": userAgent, "forwarded_for": forwardedFor, "source": requestSource,
}

// variable is what a name in a format, or a key in JSON, stands for.
type variable struct {
	field          field
	rank           int           // of two for the same field, the lower wins
	header         string        // for otherHeader
	unit           time.Duration // for duration
	digits, spaces bool          // its values have only the former, or may have the latter
}

var variables = func() map[string]*variable {
	byName := map[string]*variable{}
	for key, row := range known.Fields {
		for rank, name := range row.Names {
			byName[foldName(name)] = &variable{field: fieldKeys[key], rank: rank, digits: row.Digits, spaces: row.Spaces}
		}
	}
	for rank, row := range known.Durations {
		for _, name := range row.Names {
			byName[foldName(name)] = &variable{field: duration, rank: rank, unit: row.Unit}
		}
	}
	return byName
}()

var punctuation = strings.NewReplacer("_", "", "-", "", "@", "")

func foldName(name string) string { return punctuation.Replace(strings.ToLower(name)) }

func lookUp(name string) *variable {
	folded := foldName(cmp.Or(known.Aliases[name], name))
	if v := variables[folded]; v != nil {
		return v
	}
	// nginx writes http_accept, and Traefik request_Accept; nginx's request_time is no header.
	v := new(variable)
	if prefix, header, _ := strings.Cut(name, "_"); prefix == "http" || prefix == "request" && header != strings.ToLower(header) {
		v.field, v.header = otherHeader, http.CanonicalHeaderKey(strings.ReplaceAll(header, "_", "-"))
		v.spaces = !v.isForwarded()
	}
	if !v.isForwarded() && slices.ContainsFunc(known.ClientEndings, func(end string) bool { return strings.HasSuffix(folded, end) }) {
		return &variable{field: forwardedFor, rank: math.MaxInt}
	}
	return v
}

func (v *variable) isForwarded() bool {
	return v.field == forwardedFor || slices.Contains(ForwardingHeaders, v.header)
}
