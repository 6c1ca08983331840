package visit

import (
	"encoding/hex"
	"path"
	"regexp"
	"runtime"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/exempt"
)

// URL is a request's target in two forms: as it was sent, and as a server would
// resolve it. An exemption must hold for both, so that no trick with dots or
// escapes carries it to another page. The second form is worked out on first use.
type URL struct {
	target, path string

	resolved bool
	clean    string // decoded, without dot segments or doubled slashes
	served   string
	moved    bool
}

// ParseURL takes a path and query. It does not allocate.
func ParseURL(target string) URL {
	path, _, _ := strings.Cut(target, "?")
	return URL{target: target, path: path}
}

// Path is the path as it was sent.
func (u *URL) Path() string { return u.path }

// Served returns the path and query that a server would really serve, and
// whether it lies elsewhere, as opposed to being only spelt without escapes.
func (u *URL) Served() (target string, moved bool) {
	u.resolve()
	return u.served, u.moved
}

func (u *URL) resolve() {
	if u.resolved {
		return
	}
	u.resolved, u.clean, u.served = true, u.path, u.target
	if plain(u.path) {
		return
	}
	decoded := unescape(u.path)
	walked := decoded
	// The gate cannot know what stands behind it, so it takes every server's dot segments for such.
	if runtime.GOOS == "windows" || strings.Contains(walked, `.\`) || strings.Contains(walked, `\.`) {
		walked = strings.ReplaceAll(walked, `\`, "/")
	}
	if strings.Contains(walked, ".;") {
		walked = javaDots.ReplaceAllString(walked, "$1")
	}
	u.clean = path.Clean("/" + walked)
	if u.clean != "/" && (strings.HasSuffix(walked, "/") || strings.HasSuffix(walked, "/.") || strings.HasSuffix(walked, "/..")) {
		u.clean += "/"
	}
	u.moved = u.clean != decoded
	u.served = reescape.Replace(u.clean) + u.target[len(u.path):]
}

// javaDots matches a dot segment with parameters, which Java servers drop.
var javaDots = regexp.MustCompile(`(/\.\.?);[^/]*`)

var reescape = strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23", " ", "%20")

func plain(path string) bool {
	for i := range len(path) {
		switch c := path[i]; {
		case c == '%' || c == '\\' || c == '#':
			return false
		case (c == '/' || c == '.') && i > 0 && path[i-1] == '/':
			return false
		}
	}
	return true
}

// unescape leaves a malformed escape as it is, where url.PathUnescape would give up on the whole path.
func unescape(s string) string {
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		if s[i] == '%' && i+2 < len(s) {
			if longer, err := hex.AppendDecode(out, []byte(s[i+1:i+3])); err == nil {
				out = longer
				i += 2
				continue
			}
		}
		out = append(out, s[i])
	}
	return string(out)
}

// Rows returns the rows of the exemptions' list that fit a request for this URL.
func (u *URL) Rows(r *Request) exempt.Set {
	u.resolve()
	query := strings.TrimPrefix(u.target[len(u.path):], "?")
	return exempt.Match(exempt.Request{Path: u.path, CleanPath: u.clean, Query: query, UserAgent: r.UserAgent, Header: r.Header})
}

// Robots reports whether this is the site's robots.txt.
func (u *URL) Robots() bool { return u.path == "/robots.txt" }

// Open reports whether the path may be read by everyone, whatever the config says. It must have no
// query: where no such file exists, a front controller gets the request, and may serve any page by that.
func (u *URL) Open() bool {
	return u.target == u.path && (u.Robots() || strings.HasPrefix(u.path, "/.well-known/") && openPath.MatchString(u.path))
}

var openPath = regexp.MustCompile(`^/\.well-known/(security\.txt|(acme-challenge|pki-validation)/([\w-][\w.-]*)?)$`)
