package exempt

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// first takes a target, and after a space perhaps one header.
func first(request, userAgent string) *Row {
	target, header, _ := strings.Cut(request, " ")
	path, query, _ := strings.Cut(target, "?")
	r := Request{Path: path, CleanPath: path, Query: query, UserAgent: userAgent, Header: http.Header{}}
	if name, value, found := strings.Cut(header, ": "); found {
		r.Header.Set(name, value)
	}
	for row := range Match(r).All() {
		return row
	}
	return &Row{}
}

func TestEachRowIsTheFirstToFitItsExamples(t *testing.T) {
	names := map[string]bool{}
	for _, row := range rows {
		known := slices.Contains([]Exemption{Protocol, Feed, Credentials, Download, Data}, row.Exemption)
		if row.Name == "" || names[row.Name] || row.Source == "" || len(row.Examples) == 0 || !known {
			t.Errorf("%q needs a name of its own, an exemption, a source and an example", row.Name)
		}
		names[row.Name] = true
		for _, example := range row.Examples {
			if got := first(example, cmp.Or(row.UserAgent, "curl/8")).Name; got != row.Name {
				t.Errorf("%s: fits %q first, want %q", example, got, row.Name)
			}
		}
	}
}

var pagesAndData = map[Exemption][]string{
	None: {
		"/blog/why-i-love-rss", "/blog/rss-explained/", "/blog/rss-explained.html", "/anatomy.php", "/userssearch.php", "/feedback.php", "/health/sleep",
		"/search?q=rss", "/?tag=atom", "/challenges/12", "/docs/oauth/keys-explained", "/auth/login", "/docs/saml/", "/books/1/metadata",
		"/v2/jobs", "/?rest_route=/wp/v2/posts", "/a Upgrade: websocket", "/a Accept: text/html, application/rss+xml", "/a?b.xml", "/?token=",
		"/a X-CSRFToken: a", "/a X-Csrf-Token: a", "/a Cookie: session=a", "/a?nextPageToken=a", "/a Proxy-Authorization: Bearer a", "/a?monkey=a",
		"/staff/directory", "/jobs/acme/engineer", "/r/commit/HEAD", "/r/objects/ab/cd", "/archive/2020/05/", "/a?state=eyJhIjoxfQ",
		"/o/r/blame/commit/0a1b2c/install.sh", "/o/r/src/branch/main/logo.png", "/r.git/tree/README.txt", "/r.git/log/README.txt", "/o/r/releases", "/media/press",
	},
	Data: {
		"/api/v2/jobs/1/metadata", "/api/v2/keys", "/jobs Accept: application/vnd.api+json", "/jobs Accept: application/ld+json", "/jobs Accept: text/event-stream",
	},
}

func TestPagesAndDataAreNeitherWantedNorDownloads(t *testing.T) {
	for want, requests := range pagesAndData {
		for _, request := range requests {
			if got := first(request, "curl/8"); got.Exemption != want {
				t.Errorf("%s: fits %q, want %q", request, got.Name, want)
			}
		}
	}
}

func TestARowMustHoldForThePathThatIsServed(t *testing.T) {
	for sent, clean := range map[string]string{"/feed/../a": "/a", "/.well-known/../a": "/a", "/o/raw/x/../../a": "/o/a", "/a/%2e%2e/feed%2f": "/feed/"} {
		for row := range Match(Request{Path: sent, CleanPath: clean}).All() {
			t.Errorf("%s fits %q", sent, row.Name)
		}
	}
}

func FuzzMatch(f *testing.F) {
	for _, row := range rows {
		for _, example := range row.Examples {
			target, _, _ := strings.Cut(example[1:], " ")
			f.Add(target)
		}
	}
	f.Fuzz(func(t *testing.T, rest string) {
		path, query, _ := strings.Cut("/"+rest, "?")
		with := func(query string) Set { return Match(Request{Path: path, CleanPath: path, Query: query}) }
		if with(query) != with("zz=2&"+query) {
			t.Errorf("another parameter changes what %q fits", rest)
		}

		// Where nothing is escaped, the standard parser must find the same parameters.
		want, err := url.ParseQuery(query)
		if err != nil || strings.ContainsAny(query, "%+") {
			return
		}
		got := url.Values{}
		for key, value := range parameters(query) {
			got.Add(key, value)
		}
		if got.Encode() != want.Encode() {
			t.Errorf("%q: got %v, want %v", query, got, want)
		}
	})
}

func TestAForgesPageAboutAScriptIsNoAsset(t *testing.T) {
	for name, want := range map[string]bool{"/o/r/blame/commit/0a1b/app.js": true, "/r.git/tree/a.css": true, "/assets/app.js": false, "/o/r/blame/a": false} {
		if ShownAsPage(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}
