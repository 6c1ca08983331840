package visit

import (
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/exempt"
)

func TestServedURL(t *testing.T) {
	for target, want := range map[string]string{
		"/a/b?x=/../y":       "/a/b?x=/../y",
		"//a///b":            "/a/b",
		"/a/%2e%2E/b/?q":     "/b/?q",
		"/a/..%2fb":          "/b",
		"/a/.":               "/a/",
		"/a/b/..":            "/a/",
		"/../..":             "/",
		"/a%3Fb%23c%25d%20e": "/a%3Fb%23c%25d%20e",
		"/bad%zz/../%61%":    "/a%25",
	} {
		u := ParseURL(target)
		if got, _ := u.Served(); got != want {
			t.Errorf("%s is served as %s, want %s", target, got, want)
		}
	}
}

func TestExemptPaths(t *testing.T) {
	const object = "/r.git/objects/ab/0123456789012345678901234567890123abcd"
	for want, targets := range map[string][]string{
		"open": {"/robots.txt", "/.well-known/security.txt", "/.well-known/pki-validation/a.txt"},
		"machines": {
			"/.well-known/webfinger", "/favicon.ico", "/sitemap.xml.gz", "/a/b.ICS", "/tag/go/feed/", "/rss", "/feed.json",
			"/r/info/refs?service=git-upload-pack", "/r/git-receive-pack", "/r.git/info/lfs/objects/batch", "/r.git/HEAD", object,
			"/r.git/objects/pack/pack-1.idx",
		},
		"neither": {
			"/", "/robots.txt/../a", "/a/../robots.txt", "/a/robots.txt", "/.well-known/../a", "/.well-known/acme-challenge/..;/..;/a",
			"/feed/../a", "/a.xml/..", "/a?b.xml", "/feedback", "/robots.txt?x", "/.well-known/acme-challenge/..%5c..%5cprivate/x", "/r/commit/HEAD", "/r/objects/ab/cd",
		},
	} {
		for _, target := range targets {
			got, u := "neither", ParseURL(target)
			if u.Open() {
				got = "open"
			} else if slices.ContainsFunc(slices.Collect(u.Rows(new(Request)).All()), func(row *exempt.Row) bool { return row.Exemption.Wanted() }) {
				got = "machines"
			}
			if got != want {
				t.Errorf("%s: got %s, want %s", target, got, want)
			}
		}
	}
}

func FuzzURL(f *testing.F) {
	for _, seed := range []string{"a/../b", "%2e%2e%2f", ".well-known/acme-challenge/x", "/%", "objects/ab/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		u := ParseURL("/" + rest)
		served, _ := u.Served()
		again := ParseURL(served)
		if twice, moved := again.Served(); twice != served || moved {
			t.Errorf("%q resolves to %q, and then to %q", rest, served, twice)
		}
		if decoded, err := url.PathUnescape(u.Path()); err == nil && u.Open() {
			if clean := path.Clean(decoded); clean != "/robots.txt" && !strings.HasPrefix(clean, "/.well-known/") {
				t.Errorf("%q is open, and leads to %q", rest, clean)
			}
		}
	})
}

func TestCutContinue(t *testing.T) {
	for target, want := range map[string]string{
		"/a?gatekeeper-continue=T": "/a", "/a?q=1&gatekeeper-continue=T": "/a?q=1", "/a?&gatekeeper-continue=T": "/a?",
		"/a&b?gatekeeper-continue=T": "/a&b", "/a?gatekeeper-continue=T&q=1": "", "/a&gatekeeper-continue=T": "", "/a?x-gatekeeper-continue=T": "",
	} {
		refused, value, ok := (&Request{Target: target}).CutContinue()
		if ok != (want != "") || ok && (refused != want || value != "T") {
			t.Errorf("%s: got %q, %q, %v; want %q", target, refused, value, ok, want)
		}
	}
}

func TestAReferenceSurvivesTheTelephone(t *testing.T) {
	id := NewID(0x1020_0001)
	if other := NewID(0x1020_0001); other == id || other.Episode() != id.Episode() {
		t.Errorf("%s and %s should differ after the hyphen only", id, other)
	}
	heard := strings.NewReplacer("0", "o", "1", "l", "-", " ").Replace(strings.ToLower(id.String()))
	if got, ok := ParseID(heard); !ok || got != id {
		t.Errorf("%q reads as %s, want %s", heard, got, id)
	}
	if _, ok := ParseID("Googlebot"); ok {
		t.Error("a name reads as a reference")
	}
}
