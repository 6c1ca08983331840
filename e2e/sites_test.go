package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/redistest"
)

// app is an upstream whose pages are HTML. It counts the gate's own requests for robots.txt.
func app(t *testing.T, robots http.HandlerFunc) (addr string, fetches *atomic.Int32) {
	fetches = new(atomic.Int32)
	return origin(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/robots.txt" {
			fmt.Fprint(w, "<html>page")
			return
		}
		if strings.HasPrefix(r.UserAgent(), "caddy-gatekeeper") {
			fetches.Add(1)
		}
		robots(w, r)
	}), fetches
}

func proxied(address, options, upstream string) string {
	return address + " {\ngatekeeper {\n" + options + "\n}\nreverse_proxy " + upstream + "\n}\n"
}

func expectFetches(t *testing.T, fetches *atomic.Int32, most int32) {
	t.Helper()
	if got := fetches.Load(); got > most {
		t.Errorf("%d fetches of robots.txt, want at most %d", got, most)
	}
}

func TestWhereTheGateIsRefusedNoClientsCopyBindsAndDoctorSaysSo(t *testing.T) {
	t.Parallel()
	upstream, _ := app(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Cdn-Secret") == "" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		fmt.Fprint(w, closed)
	})
	c := start(t, proxied("http://site.test", "", upstream))
	c.Expect("served", bot(gt.Polite, stranger, "/"))
	gt.Contains(t, c.Do(bot(gt.Polite, stranger, "/robots.txt").With("Cdn-Secret", "x")).Body, closed)
	c.Expect("served", bot(gt.Googlebot, google, "/"))
	c.Expect("served", bot(gt.Polite, "198.51.100.1", "/"))
	c.AwaitLog("robots_file")
	report := strings.Join(strings.Fields(c.Run("gatekeeper", "doctor").Out), " ")
	gt.Contains(t, report, "refused the gate's own request with 403", "caddy-gatekeeper/1", "192.0.2.1", "robots_file")
}

func TestNoHostIsHeldToItsNeighboursRules(t *testing.T) {
	t.Parallel()
	upstream, _ := app(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.Host, "parked"):
			fmt.Fprint(w, closed)
		case strings.HasPrefix(r.Host, "broken"):
			w.WriteHeader(http.StatusInternalServerError)
		default:
			fmt.Fprint(w, "User-agent: *\nDisallow: /private/\n")
		}
	})
	c := start(t, proxied("http://*.test", "", upstream))
	visit := func(kind string, hosts int) {
		for n := range hosts {
			c.Do(bot(gt.GPTBot, fmt.Sprint("198.51.100.", n+1), "/").On(fmt.Sprint(kind, n, ".test")))
		}
	}
	visit("parked", 2)
	visit("broken", 3)
	c.Expect("served", bot(gt.Googlebot, google, "/").On("open1.test"))
	visit("parked", 45)
	for range 15 {
		c.Expect("served", bot(gt.Polite, stranger, "/").On("open2.test"))
	}

	// These use up the minute's fetches.
	visit("parked", 100)
	for range 15 {
		if answer := c.Do(bot(gt.Polite, stranger, "/").On("open3.test")); answer.Status != http.StatusOK &&
			(answer.Status != http.StatusServiceUnavailable || answer.Header.Get("Retry-After") != "60") {
			t.Fatalf("%s %v", answer.Outcome(), answer.Header)
		}
	}
	c.Expect("proof_unavailable", bot(gt.Polite, stranger, "/").On("open4.test"))
	c.Expect("served", bot(gt.Polite, stranger, "/robots.txt").On("open5.test"))
	c.Expect("served", gt.Person("203.0.113.8", "/").On("open6.test"))
	c.Expect("served", bot("Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)", "203.0.113.9", "/").On("open7.test"))
	c.Expect("served", bot(gt.Googlebot, google, "/").On("open8.test"))
	c.Expect("disallowed", bot(gt.Googlebot, google, "/private/a").On("open9.test"))
	c.Expect("served", bot(gt.Polite, stranger, "/").On("open2.test"))
}

func TestABlipSwitchesNothingOff(t *testing.T) {
	t.Parallel()
	blips := map[string]http.HandlerFunc{
		"missing": http.NotFound,
		"empty":   func(http.ResponseWriter, *http.Request) {},
		"page":    func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><p>Back soon") },
		"away":    http.RedirectHandler("http://status.test/", http.StatusFound).ServeHTTP,
	}
	var down atomic.Bool
	upstream, fetches := app(t, func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			blips[strings.TrimSuffix(r.Host, ".test")](w, r)
			return
		}
		fmt.Fprint(w, closed)
	})
	c := start(t, proxied("http://missing.test, http://empty.test, http://page.test, http://away.test", "trap /trap/*", upstream))
	for round, blip := range []bool{false, true, false} {
		down.Store(blip)
		c.Reload() // which has every host asked again
		for name := range blips {
			c.Await("disallowed", bot(gt.Polite, "", "/").On(name+".test"))
		}
		gt.Eventually(t, "each host to be asked", func() bool { return int(fetches.Load()) == (round+1)*len(blips) })
		if blip {
			gt.Eventually(t, "each blip to be seen", func() bool { return strings.Count(c.Log(), "the last good copy") == len(blips) })
		}
	}
	c.Stop()
	c.Start()
	for name := range blips {
		host := name + ".test"
		c.Expect("disallowed", bot(gt.Googlebot, google, "/").On(host))
		c.Expect("trapped", bot(gt.Polite, stranger, "/trap/a").On(host))
		c.Expect("banned", bot(gt.Polite, stranger, "/").On(host))
	}
}

func TestTenantsKeepTheirRulesThroughAReload(t *testing.T) {
	t.Parallel()
	const tenants = 60
	var slow atomic.Bool
	upstream, _ := app(t, func(w http.ResponseWriter, r *http.Request) {
		if slow.Load() {
			<-r.Context().Done()
		}
		fmt.Fprint(w, closed)
		if strings.HasSuffix(r.Host, "0.test") {
			fmt.Fprintf(w, "Allow: /%s\n", r.Host)
		}
	})
	c := start(t, proxied("http://*.test", "", upstream))
	request := func(n int) gt.Request {
		return bot(gt.GPTBot, fmt.Sprint("198.51.100.", n+1), "/").On(fmt.Sprintf("t%d.test", n))
	}
	for n := range tenants {
		c.Expect("disallowed", request(n))
	}
	slow.Store(true)
	c.Reload()
	var clients sync.WaitGroup
	for n := range tenants {
		clients.Go(func() {
			if answer, err := c.Try(request(n)); err != nil || answer.Outcome() != "disallowed" {
				t.Errorf("tenant %d: %s, %v", n, answer.Outcome(), err)
			}
		})
	}
	clients.Wait()
	c.Expect("served", bot(gt.GPTBot, "", "/t10.test").On("t10.test"))
}

func TestHostsThatShareALargeFileStayInMemory(t *testing.T) {
	t.Parallel()
	const hosts = 100
	file := closed + strings.Repeat("# filler\n", 6000)
	upstream, fetches := app(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, file) })
	var names []string
	for n := range hosts {
		names = append(names, fmt.Sprintf("http://h%d.test", n))
	}
	c := start(t, proxied(strings.Join(names, ", "), "robots_refresh "+time.Hour.String(), upstream))
	for pass := range 4 {
		if pass == 1 {
			c.Reload()
		}
		for _, name := range names {
			c.Expect("disallowed", bot(gt.Polite, "", "/").On(strings.TrimPrefix(name, "http://")))
		}
	}
	expectFetches(t, fetches, 2*hosts)
}

func TestASlowStoreLosesNoHistory(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	var file atomic.Value
	file.Store("User-agent: *\nDisallow: /private/\n")
	upstream, _ := app(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, file.Load()) })
	c := start(t, "{\ngatekeeper {\nstore redis "+redis.URL()+"\n}\n}\n"+proxied("http://site.test", "", upstream))
	c.Expect("disallowed", bot(gt.Polite, "", "/private/a"))
	c.Stop()

	file.Store(closed)
	c.Start()
	gt.Must(t, redis.Client().ClientPause(t.Context(), 1500*time.Millisecond).Err())
	c.Await("disallowed", bot(gt.Polite, "", "/"))
	// Only the history shows that the rule is new, which spares a search engine.
	c.Await("served", bot(gt.Googlebot, google, "/"))
	c.Stop()
	c.Start()
	c.Await("served", bot(gt.Googlebot, google, "/"))
	c.Expect("disallowed", bot(gt.Polite, "", "/"))
}

func TestInventingHostsGainsNothing(t *testing.T) {
	t.Parallel()
	upstream, fetches := app(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Host == "tenant.test" {
			fmt.Fprint(w, "User-agent: *\nDisallow: /own\nCrawl-delay: 3600\n")
			return
		}
		fmt.Fprintf(w, "%s\nSitemap: http://%s/map.xml\n", robots, r.Host)
	})
	c := start(t, proxied("http://", "", upstream))
	var invented int
	anywhere := func(agent, from, target string) gt.Request {
		invented++
		return bot(agent, from, target).On(fmt.Sprintf("h%d.test", invented))
	}

	c.Gatekeeper("ban", "198.51.100.9")
	for range 20 {
		c.Expect("banned", anywhere(gt.Polite, "198.51.100.9", "/"))
	}
	expectFetches(t, fetches, 0)

	for range 200 {
		if got := c.Do(anywhere(gt.Polite, stranger, "/private/a")).Outcome(); got != "disallowed" && got != "banned" && got != "proof_unavailable" {
			t.Fatalf("host %d: %s", invented, got)
		}
	}
	c.Expect("banned", anywhere(gt.Polite, stranger, "/"))
	expectFetches(t, fetches, 21)

	const slowBot = "SlowBot/1.0 (+https://slow.example)"
	for range 10 {
		c.Do(anywhere(slowBot, "198.51.100.2", "/"))
	}
	c.Expect("too_fast", anywhere(slowBot, "198.51.100.2", "/"))

	c.Expect("disallowed", bot(gt.Polite, "198.51.100.3", "/own").On("tenant.test"))
	c.Expect("served", bot(slowBot, "198.51.100.2", "/private/a").On("tenant.test"))
}
