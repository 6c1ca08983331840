package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

// alerts is a webhook, and what it has been sent.
type alerts struct {
	t      *testing.T
	posted chan string
}

// startAlerts also returns the global options that send it messages, and print the events.
func startAlerts(t *testing.T) (a alerts, global string) {
	a = alerts{t, make(chan string, 10)}
	hook := origin(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a cut one will not decode
		a.posted <- string(body)
	})
	return a, "{\nevents {\non * print\n}\ngatekeeper {\nreport {\nwebhook http://" + hook + "\n}\n}\n}\n"
}

// next waits for a message, which must hold these texts.
func (a alerts) next(texts ...string) episode.Episode {
	a.t.Helper()
	select {
	case body := <-a.posted:
		message := decode[struct {
			Text    string
			Episode episode.Episode
		}](a.t, body)
		gt.Contains(a.t, message.Text, texts...)
		return message.Episode
	case <-time.After(time.Minute):
		a.t.Fatalf("the webhook was not sent %q", texts)
		return episode.Episode{}
	}
}

func expectEpisodeMetrics(t *testing.T, c *gt.Caddy, kind episode.Kind, total, active int) {
	t.Helper()
	_, metrics, _ := strings.Cut(c.Admin(http.MethodGet, "/metrics", nil).Body, "# HELP caddy_gatekeeper_episodes")
	gt.Contains(t, metrics, fmt.Sprintf("episodes_total{kind=%q} %d\n", kind, total), fmt.Sprintf("episodes_active{kind=%q} %d\n", kind, active))
}

func TestASwarmOfBrowsersFromStartToEnd(t *testing.T) {
	t.Parallel()
	hook, global := startAlerts(t)
	c := start(t, global+"http:// {\nlog {\noutput file $HOME/access.log\n}\ngatekeeper\n"+pages+"}")
	c.Expect("served", gt.Person(stranger, "/"))
	c.Expect("served", gt.Person(stranger, "/style.css").With("Sec-Fetch-Mode", "no-cors").With("Sec-Fetch-Dest", "style"))
	// Readers are dated by the second.
	readAt := time.Now().Unix()
	gt.Eventually(t, "the next second", func() bool { return time.Now().Unix() > readAt })

	used := c.Swarm("site.test", "/private/")
	c.AwaitLog("EVENT gatekeeper_swarm_on <nil> site.test")
	if e := hook.next("a swarm has begun on site", "browsers on disallowed URLs"); e.Asked != 20 || e.Passed != 0 || !e.End.IsZero() {
		t.Errorf("at its start: %+v", e)
	}
	replayed := c.Gatekeeper("replay", "--robots", write(t, c.Path("robots.txt"), robots), c.Path("access.log"))
	gt.Contains(t, strings.Join(strings.Fields(replayed), " "), "browsers on disallowed URLs", "may have been a crowd")

	c.Reload()
	c.Expect("swarm", gt.Newcomer(used+1, "/private/a"))
	c.Expect("served", gt.Newcomer(used+2, "/open"))
	c.Expect("served", gt.Person(stranger, "/private/a"))
	c.Expect("served", bot(gt.Googlebot, google, "/private/a"))
	c.Expect("served", bot("git/2.39.5", "198.51.100.1", "/private/info/refs?service=git-upload-pack"))
	expectEpisodeMetrics(t, c, episode.Swarm, 1, 1)

	// It ends once most of those who are asked pass.
	pressed := 0
	for n := used + 3; ; n++ {
		request := gt.Newcomer(n, "/private/a")
		page := c.Do(request)
		if page.Outcome() == "served" {
			break
		}
		if c.Expect("303", c.Button(request, page)); pressed > 100 {
			t.Fatal("the swarm does not end")
		}
		pressed++
	}
	if e := hook.next("a swarm has ended on site"); e.Passed != pressed || e.Asked <= pressed+20 || e.Addresses < pressed || e.End.IsZero() {
		t.Errorf("at its end, after %d presses: %+v", pressed, e)
	}
	expectEpisodeMetrics(t, c, episode.Swarm, 1, 0)
	for _, line := range []string{"swarm defence is on", "swarm defence is off", "EVENT gatekeeper_swarm_on", "EVENT gatekeeper_swarm_off"} {
		expectCount(t, c.Log(), line, 1)
	}
}

func TestASwarmOfProgramsFillsOnlyItsOwnLane(t *testing.T) {
	t.Parallel()
	hook, global := startAlerts(t)
	c := start(t, global+"http:// {\ngatekeeper\n"+pages+"}")
	crawler := func(n int) gt.Request {
		return bot(fmt.Sprintf("Crawl%dBot/1.0 (+https://crawl.example/)", n), gt.Address(n), fmt.Sprint("/page/", n))
	}
	for n := range 300 {
		c.Expect("served", crawler(n))
	}
	refusal := c.Expect("swarm", crawler(300))
	if refusal.Status != http.StatusTooManyRequests || refusal.Header.Get("Retry-After") == "" {
		t.Errorf("status %d, with %v", refusal.Status, refusal.Header)
	}
	gt.Contains(t, refusal.Body, "Limit: ", "300 pages")
	hook.next("a swarm has begun on site", "unverified crawlers")

	c.Reload()
	c.Expect("swarm", crawler(301))
	c.Expect("served", bot(gt.Polite, stranger, "/robots.txt"))
	c.Expect("served", bot(gt.Googlebot, google, "/page/a"))
	c.Expect("served", gt.Newcomer(302, "/page/a"))
	expectEpisodeMetrics(t, c, episode.Swarm, 1, 1)
	expectCount(t, c.Log(), "swarm defence is on", 1)
}
