package gatekeeper_test

import (
	"fmt"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/gatekeeper"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/dnstest"
)

// guarded returns a function that sends a request through the middleware, from a trusted proxy.
func guarded(t *testing.T, config gatekeeper.Config) func(method, target string, headers ...string) *httptest.ResponseRecorder {
	dns := dnstest.Start(t)
	dns.Host("crawl-1.googlebot.com", google)
	config.Resolvers, config.NoCatalogDownloads, config.Logger = []string{dns.Addr()}, true, slog.New(slog.DiscardHandler)
	config.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	handler, err := gatekeeper.Middleware(t.Context(), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, robots)
	}), config)
	must(t, err)
	return func(method, target string, headers ...string) *httptest.ResponseRecorder {
		r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
		r.RemoteAddr = "127.0.0.1:1"
		for i := 0; i < len(headers); i += 2 {
			r.Header.Add(headers[i], headers[i+1])
		}
		handler.ServeHTTP(w, r)
		return w
	}
}

func TestMiddlewareJudgesTheClientThatItsProxyNames(t *testing.T) {
	send := guarded(t, gatekeeper.Config{Allow: func(r *http.Request) bool { return r.URL.Path == "/private/open" }})
	for _, c := range []struct{ want, userAgent, forwarded, target string }{
		{"", googlebot, google, "/private/a"},
		{"", googlebot, google + ", 127.0.0.2", "/private/a"},
		{"spoofed", googlebot, google + ", " + stranger, "/"},
		{"", googlebot, "", "/"},
		{"disallowed", polite, stranger, "/private/a"},
		{"", polite, stranger, "/private/open"},
	} {
		answer := send("GET", c.target, "User-Agent", c.userAgent, "X-Forwarded-For", c.forwarded)
		if got := answer.Header().Get("Gatekeeper-Reason"); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestMiddlewareBansABotAndLetsItsNeighbourIn(t *testing.T) {
	send := guarded(t, gatekeeper.Config{Traps: []string{"/trap/*"}})
	send("GET", "/trap/a", "User-Agent", polite, "X-Forwarded-For", stranger)
	reader := []string{"User-Agent", chrome, "X-Forwarded-For", stranger, "Accept", "text/html"}
	refused := send("GET", "/a", reader...)
	action := regexp.MustCompile(`action="([^"]*)"`).FindStringSubmatch(refused.Body.String())
	if refused.Code != http.StatusForbidden || action == nil {
		t.Fatalf("got %d, want the continue page:\n%s", refused.Code, refused.Body)
	}
	cookie, _, _ := strings.Cut(send("POST", "/a"+html.UnescapeString(action[1]), reader...).Header().Get("Set-Cookie"), ";")
	if got := send("GET", "/a", append(reader, "Cookie", `other={"a b"}; `+cookie)...).Code; got != http.StatusOK {
		t.Errorf("with the pass: got %d", got)
	}
}

func TestMiddlewareNamesWhatIsWrongWithItsConfig(t *testing.T) {
	for want, config := range map[string]gatekeeper.Config{
		`unknown reason "hevy"`: {On: map[string]string{"hevy": "block"}},
		`unknown action "deny"`: {On: map[string]string{"heavy": "deny"}},
		"RobotsFile":            {RobotsFile: "no-such-file"},
		"bad contact":           {Contact: "javascript:alert(1)"},
	} {
		if _, err := gatekeeper.Middleware(t.Context(), http.NotFoundHandler(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestThePackageImportsNoCaddy(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", ".").Output()
	must(t, err)
	if !strings.Contains(string(imports), "net/http\n") || strings.Contains(string(imports), "caddyserver") {
		t.Errorf("imports:\n%s", imports)
	}
}

func TestMiddlewareCountsPagesWhoseHandlerNamesNoType(t *testing.T) {
	handler, err := gatekeeper.Middleware(t.Context(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path[len(r.URL.Path)-1] % 3 {
		case 0:
			fmt.Fprint(w, "<!doctype html>")
		case 1:
			w.WriteHeader(http.StatusOK)
			fmt.Fprint(w, "<!doctype html>")
		default:
			// The wrapper hides the reader's WriteTo, as a file's or a pipe's would be.
			_, _ = io.Copy(w, struct{ io.Reader }{strings.NewReader("<!doctype html>" + strings.Repeat(" ", 1000))})
		}
	}), gatekeeper.Config{
		Resolvers: []string{dnstest.Start(t).Addr()}, NoCatalogDownloads: true, Logger: slog.New(slog.DiscardHandler),
		TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")},
	})
	must(t, err)
	// A recorder would name the type itself, in the handler's own headers.
	server := httptest.NewServer(handler)
	defer server.Close()
	for n := range 201 {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprint(server.URL, "/", n), nil)
		must(t, err)
		request.Header.Set("X-Forwarded-For", stranger)
		response, err := server.Client().Do(request)
		must(t, err)
		must(t, response.Body.Close())
		if refused := response.Header.Get("Gatekeeper-Reason") == "scraping"; refused != (n == 200) {
			t.Fatalf("page %d: %s", n, response.Status)
		}
	}
}
