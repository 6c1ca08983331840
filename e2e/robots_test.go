package e2e

import (
	"compress/gzip"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

const closed = "User-agent: *\nDisallow: /\n"

func TestItLearnsRobotsTxtFromWhateverServesIt(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	write(t, filepath.Join(root, "robots.txt"), "\ufeff"+strings.ReplaceAll(closed, "\n", "\r\n")+strings.Repeat("# filler\r\n", 200))
	write(t, filepath.Join(root, "index.html"), "page")
	upstream := origin(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			return
		}
		if r.Header.Get("Cookie") != "" || strings.Contains(r.UserAgent(), "HeronBot") {
			t.Errorf("the gate's own request carries the client's headers: %v", r.Header)
		}
		switch host, _, _ := strings.Cut(r.Host, "."); {
		case host == "moved" && r.URL.Path == "/robots.txt":
			http.Redirect(w, r, "/static/robots.txt", http.StatusMovedPermanently)
		case host == "secure" && r.Header.Get("X-Forwarded-Proto") != "https":
			http.Redirect(w, r, "https://secure.test/robots.txt", http.StatusFound)
		case host == "away":
			http.Redirect(w, r, "http://moved.test/robots.txt", http.StatusFound)
		case host == "loop":
			http.Redirect(w, r, "/robots.txt", http.StatusFound)
		case host == "zipped":
			w.Header().Set("Content-Encoding", "gzip")
			zipper := gzip.NewWriter(w)
			fmt.Fprint(zipper, closed)
			zipper.Close()
		case host == "hints":
			w.WriteHeader(http.StatusEarlyHints)
			fmt.Fprint(w, closed)
		case host == "huge":
			fmt.Fprint(w, closed, strings.Repeat("# filler\n", 1<<20), "Allow: /$\n")
		case host == "cut":
			w.Header().Set("Content-Length", "9999")
			fmt.Fprint(w, closed)
		case host == "missing" || host == "broken":
			w.WriteHeader(map[string]int{"missing": 404, "broken": 500}[host])
			fmt.Fprint(w, closed)
		case host == "spa":
			fmt.Fprint(w, "<!doctype html><html><body><pre>\n", closed, "</pre></body></html>")
		default:
			fmt.Fprint(w, closed)
		}
	})
	c := start(t, fmt.Sprintf(`
		http://files.test {
			gatekeeper
			root %s
			encode gzip
			file_server
		}
		http://aborts.test {
			gatekeeper
			abort /robots.txt
		}
		http://matcher.test {
			gatekeeper
			@bots {
				path /robots.txt
				gatekeeper_bot
			}
			abort @bots
			reverse_proxy %[2]s
		}
		http://*.test {
			gatekeeper
			reverse_proxy %[2]s
		}`, root, upstream))
	for want, hosts := range map[string]string{
		"disallowed": "files proxied moved secure zipped hints huge matcher",
		"served":     "aborts away loop cut missing broken spa",
	} {
		for host := range strings.FieldsSeq(hosts) {
			c.Expect(want, bot(gt.Polite, "", "/").On(host+".test").With("Cookie", "a=b").With("Accept-Encoding", "gzip"))
			c.Expect("spoofed", bot(gt.Googlebot, stranger, "/").On(host+".test"))
		}
	}
}

func TestItFollowsEditsAndOutlivesAnOutage(t *testing.T) {
	t.Parallel()
	var status atomic.Int32
	status.Store(http.StatusNotFound)
	upstream := origin(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/robots.txt" {
			w.WriteHeader(int(status.Load()))
			fmt.Fprint(w, closed)
		}
	})
	c := start(t, "http:// {\ngatekeeper {\nrobots_refresh 20ms\n}\nreverse_proxy "+upstream+"\n}")
	request := bot(gt.Polite, stranger, "/")
	c.Expect("served", request)
	status.Store(http.StatusOK)
	c.Await("disallowed", request)

	status.Store(http.StatusServiceUnavailable)
	gt.Eventually(t, "a failed fetch", func() bool {
		return c.Expect("disallowed", request).Status != 403 || strings.Contains(c.Log(), "robots.txt could not be read")
	})

	// The last good copy and the new rule's grace both survive a restart.
	c.Stop()
	c.Start()
	repeat(c, 20, request)
	c.Expect("disallowed", request)
	c.Expect("served", bot(gt.Googlebot, google, "/"))

	status.Store(http.StatusNotFound)
	c.Await("served", request)
}

func TestRobotsFile(t *testing.T) {
	t.Parallel()
	file := write(t, filepath.Join(t.TempDir(), "rules.txt"), "User-agent: *\nDisallow: /first\n")
	c := start(t, caddyfile("", "robots_refresh 20ms\ntrap /bait\nrobots_file "+file))
	c.Expect("disallowed", bot(gt.Polite, "", "/first"))
	c.Expect("served", bot(gt.Polite, "", "/private/a"))
	c.AwaitLog("a trap is ignored")
	write(t, file, "User-agent: *\nDisalow: /second\n")
	c.Await("disallowed", bot(gt.Polite, "", "/second"))
	c.AwaitLog("may not do what its author meant")
	gt.Must(t, os.Remove(file))
	gt.Eventually(t, "the file to be missed", func() bool {
		c.Expect("disallowed", bot(gt.Polite, "", "/second"))
		return strings.Contains(c.Log(), "robots.txt could not be read")
	})
}

func TestARobotsTxtThatHangsDoesNotTakeTheSiteDown(t *testing.T) {
	t.Parallel()
	upstream := origin(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/robots.txt" {
			<-r.Context().Done()
		}
	})
	c := start(t, "http:// {\ngatekeeper\nreverse_proxy "+upstream+"\n}")
	c.Expect("served", gt.Person(stranger, "/"))
	c.Expect("served", bot(gt.Googlebot, google, "/"))
	c.Expect("proof_unavailable", bot(gt.Polite, stranger, "/"))
	c.Stop()
}

func TestEachHostHasItsOwnRulesAndOneFetch(t *testing.T) {
	t.Parallel()
	const hosts = 200
	var fetches atomic.Int32
	upstream := origin(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/robots.txt" {
			fetches.Add(1)
			fmt.Fprintf(w, "User-agent: *\nDisallow: /%s\n", r.Host)
		}
	})
	c := start(t, "http://*.test {\ngatekeeper\nreverse_proxy "+upstream+"\n}")
	var clients sync.WaitGroup
	for client := range 4 {
		clients.Go(func() {
			for n := range hosts {
				host := fmt.Sprintf("h%d.test", n)
				answer, err := c.Try(bot(gt.Polite, "", "/"+host).On(fmt.Sprintf("%s:%d", strings.ToUpper(host), client+1)))
				if err != nil || answer.Outcome() != "disallowed" {
					t.Errorf("%s: %s, %v", host, answer.Outcome(), err)
				}
			}
		})
	}
	clients.Wait()
	c.Expect("served", bot(gt.Polite, "", "/h1.test").On("h2.test"))
	if got := fetches.Load(); got != hosts {
		t.Errorf("%d fetches for %d hosts", got, hosts)
	}
}

func TestAHungFastCGIDoesNotHoldUpAReload(t *testing.T) {
	t.Parallel()
	// It never accepts, so the system takes the connection and nobody answers.
	php, err := net.Listen("tcp", "127.0.0.1:0")
	gt.Must(t, err)
	defer php.Close()
	c := start(t, "http:// {\ngatekeeper\nrespond /page ok\nreverse_proxy "+php.Addr().String()+" {\ntransport fastcgi\n}\n}")
	c.Expect("served", bot(gt.Googlebot, google, "/page"))
	c.Reload()
	c.Stop()
}
