package gate_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

const (
	monitor = "Uptime-Kuma/1.23.13"
	webhook = "GitHub-Hookshot/0a1b"
)

func status(code int) detail { return func(v *visit.Visit) { v.Status = code } }
func long(v *visit.Visit)    { v.Bytes = 9000 }

func TestNoClaimTakesEverySnapshot(t *testing.T) {
	for name, c := range map[string]struct {
		want         int
		agent, query string
		detail       detail
	}{
		"a protocol's key":       {budget + 1, library, "?go-get=1", without()},
		"a protocol's header":    {budget + 1, library, "", header("Accept", "application/activity+json")},
		"a bot's name and token": {budget + 1, polite, "?token=x", without()},
		"a POST":                 {2 * (budget + 1), library, "", method("POST")},
		"copied headers":         {30 + budget + 1, chrome, "", types},
		"a text browser's name":  {30 + budget + 1, lynx, "", without()},
		"and its Accept":         {30 + budget + 1, lynx, "", header("Accept", "text/html")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, robots, policy.Options{})
			w.expectWalk(c.want, 300, c.agent, stranger, "/private/r/snapshot/%d.tar.gz"+c.query, c.detail, long, gets("application/gzip"))
			w.expectBans(0)
		})
	}
	w := newWorld(t, closedSite, policy.Options{})
	w.expectWalk(100, 100, library, stranger, "/remote.php/dav/files/a/archive/%d.zip", gets("application/zip"))
	w.expectWalk(100, 100, library, stranger, "/o/patch/objects/pack/pack-%d.pack", gets("application/x-git"))
}

func TestAMonitorsNameDoesNotReadASiteThatRoutesByQuery(t *testing.T) {
	for _, name := range []string{monitor, webhook} {
		w := newWorld(t, closedSite, policy.Options{})
		w.expectWalk(100, 1000, name, stranger, "/index.php?title=%d", long)
		f := flow{world: w}
		if served := 1000 - f.run(50, 20*time.Second, f.bots(name, "/index.php?id=%d", many, long)); served > 300 {
			t.Errorf("a swarm of %s got %d pages", name, served)
		}
	}
	w := newWorld(t, closedSite, policy.Options{})
	w.expectWalk(3000, 3000, webhook, stranger, "/receipt?message=%d")
	for n := range 5000 {
		w.wait(20 * time.Second)
		w.expect("served", monitor, "203.0.113.8", fmt.Sprint("/?uptime_kuma_cachebuster=", n), long)
	}
}

func TestARetryDoesNotPassForPolling(t *testing.T) {
	w := newWorld(t, robots, quiet(policy.Options{}))
	for range 3 {
		w.expectWalk(30, 30, polite, stranger, "/jobs/%d")
	}
	w.expect("too_fast", polite, stranger, "/jobs/0")
	w.expect("too_fast", polite, stranger, "/jobs/0")
}

func TestAPageThatAnExemptionOpenedMakesNoReader(t *testing.T) {
	w := newWorld(t, robots, always)
	w.expect("served", lynx, stranger, "/private/a?token=x")
	w.expectWalk(budget, 300, chrome, stranger, "/private/%d", loads("empty"))
}

func TestASwarmOfBrowsersIsSeenWhateverItGets(t *testing.T) {
	for name, answer := range map[string][]detail{
		"missing pages": {status(404)},
		"a site down":   {status(502), gets("")},
		"HEAD":          {method("HEAD")},
		"open archives": {gets("application/gzip")},
	} {
		t.Run(name, func(t *testing.T) {
			f := flow{world: newWorld(t, robots, policy.Options{})}
			swarm := f.bots(chrome, "/%d", many, append(answer, types)...)
			if f.run(100, 18*time.Second, swarm); f.run(100, time.Second, swarm) != 100 {
				t.Error("it is not held")
			}
		})
	}
}
