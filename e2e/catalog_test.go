package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

func TestACatalogueURLHoldsFromTheFirstRequestAndOutlastsItsServer(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	list := origin(t, func(w http.ResponseWriter, _ *http.Request) {
		if !down.Load() {
			fmt.Fprint(w, `{"HeronBot": {"function": "AI Data Scrapers"}, "Firefox": {"function": "AI Data Scrapers"}}`)
		}
	})
	c := start(t, caddyfile("catalog http://"+list+"/robots.json\nverify_timeout 30s", "opt_out ai-training"))
	c.Expect("disallowed", bot("HeronBot/1.0", stranger, "/a"))
	c.Expect("served", gt.Person("203.0.113.8", "/a"))
	c.Stop()
	down.Store(true)
	c.Start()
	gt.Contains(t, c.Expect("served", bot(gt.Polite, stranger, "/robots.txt")).Body, "User-agent: HeronBot")
}

func TestACatalogueFileIsReadAgain(t *testing.T) {
	t.Parallel()
	const group = "[[group]]\npurpose = \"ai-training\"\nnames = [%q]\n"
	c := gt.New(t, gt.Setup{Caddyfile: caddyfile("catalog $HOME/bots.toml", "opt_out ai-training\nrobots_refresh 1s")})
	file := write(t, c.Path("bots.toml"), fmt.Sprintf(group, "HeronBot"))
	gt.Contains(t, c.Run("gatekeeper", "check", "--config", c.ConfigFile(), "--robots", write(t, c.Path("robots.txt"), robots),
		"--agent", "HeronBot/1.0", "/a").Out, "ai-training")
	c.Start()
	published := func() string { return c.Do(bot(gt.Polite, "", "/robots.txt")).Body }
	gt.Contains(t, published(), "HeronBot")

	write(t, file, fmt.Sprintf(group, "EgretBot"))
	gt.Eventually(t, "the new name to be published", func() bool {
		c.Do(bot(gt.Polite, "", "/a")) // the rules are renewed only while they are needed
		return strings.Contains(published(), "EgretBot")
	})
	write(t, file, "")
	c.AwaitLog("it names no bot")
	gt.Contains(t, published(), "EgretBot")
	gt.Contains(t, c.Run("gatekeeper", "doctor").Out, "bots.toml", "an earlier copy is in use")
}
