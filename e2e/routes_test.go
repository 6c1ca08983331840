package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

const openDashboard = "gatekeeper_dashboard {\nno_auth\n}\n"

func TestCaddysAddressGuardsCloseTheDashboard(t *testing.T) {
	t.Parallel()
	const owner = "198.51.100.1"
	guards := map[string]string{
		"respond": "respond @out 403", "error": "error @out 403", "abort": "abort @out", "handle": "handle @out {\nrespond 403\n}",
		"route": "route {\nrespond @out 403\n}", "invoke": "invoke @out refuse",
		"always": "invoke guard", "otherwise": "@in client_ip " + owner + "\nhandle @in {\n}\nhandle {\nrespond 403\n}",
	}
	config := "&(refuse) {\nrespond 403\n}\n&(guard) {\n@out not client_ip " + owner + "\nerror @out 403\n}\n"
	for name, guard := range guards {
		guard = "@out not client_ip " + owner + "\n" + guard + "\n"
		config += "http://" + name + ".test {\ngatekeeper\nhandle /gk {\n" + guard + openDashboard + "}\nrespond page\n}\n"
		config += "http://" + name + ".top.test {\ngatekeeper\n" + guard + "gatekeeper_dashboard /gk {\nno_auth\n}\nrespond page\n}\n"
	}
	c := start(t, config)
	for name := range guards {
		for _, host := range []string{name + ".test", name + ".top.test"} {
			look := gt.Person(stranger, "/gk").On(host)
			ban := look.With("Content-Type", "application/x-www-form-urlencoded")
			ban.Method, ban.Body = http.MethodPost, "action=ban&address=192.0.2.99"
			for _, request := range []gt.Request{look, ban} {
				if answer, err := c.Try(request); (err != nil) != (name == "abort") || err == nil && answer.Status != http.StatusForbidden {
					t.Errorf("%s %s: an outsider got %d, %v", request.Method, host, answer.Status, err)
				}
			}
			gt.Contains(t, c.Expect("served", gt.Person(owner, "/gk").On(host)).Body, "<form")
		}
	}
	expectCount(t, c.Gatekeeper("bans"), "192.0.2.99", 0)
}

func TestASitesCatchAllDoesNotHideTheDashboard(t *testing.T) {
	t.Parallel()
	upstream, _ := app(t, http.NotFound)
	sites := []string{"respond page", "handle {\nreverse_proxy " + upstream + "\n}", "reverse_proxy /* " + upstream, "php_fastcgi " + upstream, "file_server"}
	var config string
	for n, site := range sites {
		config += fmt.Sprintf("http://%d.test {\ngatekeeper\ngatekeeper_dashboard /gk {\nno_auth\n}\n@out client_ip %s\nrespond @out away\n%s\n}\n", n, stranger, site)
	}
	c := start(t, config)
	for n := range sites {
		host := fmt.Sprint(n, ".test")
		gt.Contains(t, c.Expect("served", gt.Person("198.51.100.1", "/gk").On(host)).Body, "<form")
		if body := c.Do(gt.Person(stranger, "/gk").On(host)).Body; body != "away" {
			t.Errorf("%s: an outsider got %.80q", host, body)
		}
	}
}

func TestTheDashboardFollowsNamedRoutes(t *testing.T) {
	t.Parallel()
	c := start(t, "&(gate) {\ngatekeeper\n}\n&(outer) {\ninvoke gate\n}\n&(board) {\n"+openDashboard+"}\n"+
		"http://b.test {\ninvoke gate\ninvoke /gk board\n}\nhttp://nested.test {\ninvoke outer\n}\n"+
		"http:// {\ninvoke gate\nhandle /gk {\n"+openDashboard+"}\n}")
	for host, want := range map[string]string{"b.test": "served", "c.test": "served", "b.test.": "403", "www.b.test": "403", "nested.test.": "403"} {
		c.Expect(want, gt.Person(stranger, "/gk").On(host))
	}
}

func TestTheGatesOwnRequestCountsTowardNoHealthCheck(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		check  string
		status int
		want   string // for a bot
	}{
		"5xx":        {"unhealthy_status 5xx", http.StatusInternalServerError, "served"},
		"4xx":        {"unhealthy_status 4xx", http.StatusNotFound, "served"},
		"latency":    {"unhealthy_latency 1ns", http.StatusOK, "disallowed"},
		"broken off": {"", 0, "served"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			upstream, fetches := app(t, func(w http.ResponseWriter, _ *http.Request) {
				if tc.status == 0 {
					panic(http.ErrAbortHandler)
				}
				w.WriteHeader(tc.status)
				fmt.Fprint(w, closed)
			})
			c := start(t, "&(app) {\nreverse_proxy "+upstream+" {\nfail_duration 1h\n"+tc.check+"\n}\n}\n"+
				"http://site.test {\ngatekeeper {\nrobots_refresh 1ms\nban off\n}\ninvoke app\n}")
			gt.Eventually(t, "three fetches", func() bool {
				c.Expect(tc.want, bot(gt.Polite, "", "/"))
				return fetches.Load() >= 3 || t.Failed()
			})
			c.Expect("served", gt.Person(stranger, "/"))

			// A client's request still counts.
			c.Do(gt.Person(stranger, "/robots.txt"))
			c.Expect("503", gt.Person(stranger, "/"))
		})
	}
}

func TestTheGatesOwnRequestNeitherTakesNorNeedsAProxysLastPlace(t *testing.T) {
	t.Parallel()
	arrived, release := make(chan struct{}, 2), make(chan struct{})
	defer close(release)
	upstream := origin(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" || r.URL.Path == "/robots.txt" && strings.HasPrefix(r.Host, "hung") {
			arrived <- struct{}{}
			<-release
		}
		fmt.Fprint(w, closed)
	})
	c := start(t, proxied("http://site.test, http://hung.test, http://full.test", "", upstream+" {\nunhealthy_request_count 1\n}"))
	c.Do(bot(gt.Polite, stranger, "/").On("hung.test"))
	<-arrived
	c.Expect("served", gt.Person(stranger, "/"))

	go func() {
		// The place may not be free yet, and this request ends with the test.
		for answer := (gt.Answer{Status: http.StatusServiceUnavailable}); answer.Status == http.StatusServiceUnavailable; {
			answer, _ = c.Try(gt.Person(stranger, "/slow"))
		}
	}()
	<-arrived
	c.Expect("503", gt.Person(stranger, "/"))
	c.Expect("disallowed", bot(gt.Polite, stranger, "/").On("full.test"))
}

func TestAClientCannotPoseAsATemplatesInclude(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("", ""))
	c.Expect("disallowed", bot(gt.Polite, stranger, "/private/a").With("Caddy-Templates-Include", "1"))
}
