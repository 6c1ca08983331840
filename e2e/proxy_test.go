package e2e

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	gt.Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func runInBackground(t *testing.T, cmd *exec.Cmd) {
	gt.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

// startProxy runs `caddy gatekeeper proxy`, confined as gatetest confines a config.
func startProxy(t *testing.T, env []string, flags ...string) *gt.Caddy {
	c := gt.New(t, gt.Setup{})
	c.DNS.Host("crawl-1.googlebot.com", google)
	c.Env = append([]string{"GATEKEEPER_OPTIONS=catalog_downloads off\nresolvers " + c.DNS.Addr()}, env...)
	log, err := os.Create(c.Path("log"))
	gt.Must(t, err)
	defer log.Close()
	cmd := c.Command(append([]string{"gatekeeper", "proxy"}, flags...)...)
	cmd.Stderr = log
	runInBackground(t, cmd)
	c.AwaitLog("guarding the site")
	return c
}

// askSite asks for a disallowed page of example.com. Traefik's default certificate is not checked.
func askSite(t *testing.T, base, agent, forwardedFor string) gt.Answer {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, base+"/private/a", nil)
	gt.Must(t, err)
	request.Host, request.Header = "example.com", http.Header{"User-Agent": {agent}, "X-Forwarded-For": {forwardedFor}}
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return gt.Answer{Body: err.Error()}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	gt.Must(t, err)
	return gt.Answer{Status: response.StatusCode, Header: response.Header, Body: string(body)}
}

func expectOutcome(t *testing.T, want string, got gt.Answer) gt.Answer {
	t.Helper()
	if got.Outcome() != want {
		t.Errorf("got %s, want %s: %s", got.Outcome(), want, got.Body)
	}
	return got
}

func TestTheProxyCommandPrefersFlagsToTheEnvironment(t *testing.T) {
	t.Parallel()
	from := freeAddress(t)
	c := startProxy(t, []string{"GATEKEEPER_TO=127.0.0.1:1", "GATEKEEPER_OBSERVE=true"},
		"--from", from, "--to", appWith(t, robots), "--behind", "10.0.0.0/8", "127.0.0.1")
	expectOutcome(t, "served", askSite(t, "http://"+from, gt.Polite, stranger))
	gt.Contains(t, c.Gatekeeper("why", stranger), "disallowed")
}

func TestTheProxyCommandBelievesNoHeaderWithoutBehind(t *testing.T) {
	t.Parallel()
	from := freeAddress(t)
	c := startProxy(t, nil, "--from", "http://"+from, "--to", "http://"+appWith(t, robots))
	c.Gatekeeper("allow", stranger)
	expectOutcome(t, "disallowed", askSite(t, "http://"+from, gt.Polite, stranger))
}

func TestTheProxyCommandNamesItsBadFlag(t *testing.T) {
	t.Parallel()
	for flags, says := range map[string]string{
		"--from 127.0.0.1:1":                                    "GATEKEEPER_TO",
		"--from 8080 --to 127.0.0.1:1":                          "bad --from",
		"--from 127.0.0.1:1/blog --to 127.0.0.1:1":              "bad --from",
		"--from 127.0.0.1:1 --to 127.0.0.1:1 --behind traefik":  "bad --behind",
		"--from 127.0.0.1:1 --to 127.0.0.1:1 --options optout":  "optout",
		"--from 127.0.0.1:1 --to http://127.0.0.1:1/app":        "upstream",
		"--from 127.0.0.1:1 --to 127.0.0.1:1 --observe perhaps": "usage",
	} {
		result := gt.New(t, gt.Setup{}).Run(append([]string{"gatekeeper", "proxy"}, strings.Fields(flags)...)...)
		if result.Status != 2 || !strings.Contains(result.Err, says) {
			t.Errorf("%s: status %d, %q; want 2 and %q", flags, result.Status, result.Err, says)
		}
	}
	gt.Contains(t, gt.New(t, gt.Setup{Env: []string{"GATEKEEPER_OBSERVE=perhaps"}}).Run("gatekeeper", "proxy").Err, "GATEKEEPER_OBSERVE")
}

// The gate gets the Compose example's environment, and Traefik the example's routes.
func TestTheComposeExampleBehindTraefik(t *testing.T) {
	t.Parallel()
	traefik, from, front := gt.Need(t, "traefik"), freeAddress(t), freeAddress(t)
	var env []string
	for _, m := range regexp.MustCompile(`(?m)^ +(GATEKEEPER_\w+): "?([^"\s]+)`).FindAllStringSubmatch(read(t, "../examples/traefik/compose.yaml"), -1) {
		env = append(env, m[1]+"="+strings.ReplaceAll(m[2], "app:80", appWith(t, robots)))
	}
	c := startProxy(t, append(env, "GATEKEEPER_FROM="+from, "GATEKEEPER_OBSERVE=false"))
	routes := write(t, c.Path("routes.yaml"), strings.ReplaceAll(read(t, "../examples/traefik/routes.yaml"), "gatekeeper:8080", from))
	// Every connection comes from loopback, so a header stands in for its address.
	cmd := exec.Command(traefik, "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false", "--providers.file.filename="+routes,
		"--entryPoints.websecure.address="+front, "--entryPoints.websecure.forwardedHeaders.trustedIPs=127.0.0.1/32")
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	runInBackground(t, cmd)
	site := "https://" + front
	gt.Eventually(t, "Traefik to route", func() bool { return askSite(t, site, gt.Googlebot, google).Status == http.StatusOK })

	gt.Contains(t, expectOutcome(t, "served", askSite(t, site, gt.Googlebot, google)).Body, "<html>https")
	expectOutcome(t, "spoofed", askSite(t, site, gt.Googlebot, google+", "+stranger))
	gt.Contains(t, c.Gatekeeper("why", "Googlebot"), "spoofed", stranger)
	gt.Contains(t, c.Gatekeeper("doctor"), "No findings")

	refusal := expectOutcome(t, "disallowed", askSite(t, site, gt.Polite, stranger))
	c.Gatekeeper("allow", refusal.Header.Get("Gatekeeper-Id"), "--for", "7d")
	expectOutcome(t, "served", askSite(t, site, gt.Polite, stranger))
}
