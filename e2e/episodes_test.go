package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

func TestASwarmReachesTheWebhookTheMetricsTheReportAndAReplay(t *testing.T) {
	t.Parallel()
	posted, answer := make(chan string, 8), make(chan struct{})
	hook := origin(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted <- string(body)
		select {
		case <-answer:
		case <-r.Context().Done():
		}
	})
	c := start(t, strings.Replace(caddyfile("report {\nwebhook http://"+hook+"\n}", "swarm 20/1h"), "http:// {", "http:// {\nlog {\noutput file $HOME/access.log\n}", 1))
	// No request waits for the webhook, which has not answered yet.
	for n := range 60 {
		c.Do(gt.Person(fmt.Sprint("203.0.113.", n), fmt.Sprint("/private/", n)).With("Sec-Fetch-Site", "none"))
	}
	gt.Contains(t, <-posted, "a swarm has begun on site test", `"episode":{"kind":"swarm","site":"site.test"`)
	close(answer)
	gt.Contains(t, c.Admin(http.MethodGet, "/metrics", nil).Body, `caddy_gatekeeper_episodes_active{kind="swarm"} 1`, `caddy_gatekeeper_episodes_total{kind="swarm"} 1`)

	stopped := func(args ...string) int {
		r := decode[report.Report](t, c.Gatekeeper(append(args, "--format", "json")...))
		if len(r.Episodes) != 1 || r.Episodes[0].Observed != r.Replay || r.Bothered.People.Requests != 0 || r.Unproven != 60 {
			t.Fatalf("%v: %+v, %+v, %d unproven", args, r.Episodes, r.Bothered, r.Unproven)
		}
		return r.Episodes[0].Stopped
	}
	gt.Eventually(t, "the swarm's figures", func() bool { return stopped("report") == 40 })
	c.Stop()
	c.Start()
	if live, replayed := stopped("report"), stopped("replay", "--config", c.ConfigFile(), c.Path("access.log")); live != 40 || replayed != 40 {
		t.Errorf("%d were stopped after a restart, and %d in a replay", live, replayed)
	}
}

func TestABannedScraperStaysABotAndItsPeakIsTrue(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("", "heavy 10/10m\nscraping {\nrun 40\n}"))
	scrape := func(from, to int) {
		for n := from; n < to; n++ {
			c.Do(gt.Person(stranger, fmt.Sprint("/page/", n)).With("Sec-Fetch-Site", "none"))
		}
	}
	scrape(0, 45)
	c.Gatekeeper("ban", stranger)
	scrape(45, 100)
	r := decode[report.Report](t, c.Gatekeeper("report", "--format", "json"))
	if r.Disguised.Requests != 100 || len(r.MaybeWrong.Rows) != 0 || r.HeavyHitters.Rows[0].PeakPages != 40 {
		t.Errorf("%d of 100 are a bot's; %+v; %+v", r.Disguised.Requests, r.MaybeWrong.Rows, r.HeavyHitters.Rows)
	}
}
