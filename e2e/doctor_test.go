package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/plugin"
	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/redistest"
)

func TestDoctorFindsASoundServerSound(t *testing.T) {
	t.Parallel()
	c := gt.New(t, gt.Setup{Caddyfile: "http://site.test {\ngatekeeper\nrespond /robots.txt `" + closed + "`\nrespond page\n}\n"})
	runAll(t, c, []command{{args("doctor"), 2, "no Caddy answers"}})
	c.Start()
	c.Expect("served", gt.Person(stranger, "/"))
	runAll(t, c, []command{
		{args("doctor"), 0, "No findings"},
		{args("doctor", "--format", "json"), 0, `"findings": []`},
		{args("doctor", "--site", "stie.test"), 2, "no gate of this server guards stie.test"},
	})
}

func TestDoctorsLintCommandUsesTheSitesScheme(t *testing.T) {
	t.Parallel()
	c := start(t, "http://site.test {\ngatekeeper\nrespond /robots.txt `"+closed+"Disalow: /a\n`\nrespond page\n}\n")
	c.Do(bot(gt.Polite, stranger, "/"))
	awaitFindings(t, c, "site.test", finding.Lint)
	gt.Contains(t, c.Run("gatekeeper", "doctor").Out, "caddy gatekeeper lint http://site.test/robots.txt")
}

// awaitFindings waits until doctor gives exactly these codes, each with a fix.
func awaitFindings(t *testing.T, c *gt.Caddy, site string, codes ...finding.Code) {
	t.Helper()
	var result gt.Result
	defer func() {
		if t.Failed() {
			t.Log(result.Out, result.Err)
		}
	}()
	gt.Eventually(t, fmt.Sprint("the findings ", codes), func() bool {
		result = c.Run("gatekeeper", "doctor", "--format", "json", "--site", site)
		var found []finding.Code
		for _, f := range decode[plugin.Diagnosis](t, result.Out).Findings {
			if found = append(found, f.Code); f.Problem == "" || f.Fix == "" {
				t.Errorf("%+v lacks its words", f)
			}
		}
		return slices.Equal(found, codes)
	})
	if want := min(len(codes), 1); result.Status != want {
		t.Errorf("status %d, want %d", result.Status, want)
	}
}

func TestDoctorTellsOfAStoreAndAResolverUntilTheyAreMended(t *testing.T) {
	t.Parallel()
	c := gt.New(t, gt.Setup{Caddyfile: caddyfile("store file $HOME/folder/ledger.db\nverify_timeout 400ms", "")})
	obstacle := write(t, c.Path("folder"), "")
	c.DNS.Silence(true)
	c.Start()
	awaitFindings(t, c, "", finding.FailingStore, finding.SilentResolver)
	c.DNS.Silence(false)
	awaitFindings(t, c, "", finding.FailingStore)
	runAll(t, c, []command{{args("doctor"), 1, "not a directory"}})
	gt.Must(t, os.Remove(obstacle))
	awaitFindings(t, c, "")
}

func TestDoctorTellsEachSiteOfItsOwnFaults(t *testing.T) {
	t.Parallel()
	c := start(t, "http://empty.test {\ngatekeeper\nrespond /robots.txt 404\nrespond page\n}\n"+
		"http://site.test {\ngatekeeper {\ntrap /open/*\n}\nrespond /robots.txt `User-agent: *\nDisallow: /private/\n`\nrespond page\n}\n")
	c.Do(bot(gt.Polite, stranger, "/"))
	c.Do(bot(gt.Polite, stranger, "/").On("empty.test"))
	awaitFindings(t, c, "", finding.NoRules, finding.IgnoredTrap)
	awaitFindings(t, c, "www.site.test", finding.IgnoredTrap)
}

func TestARedisThatEvictsIsToldOfAndNotFlooded(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	c, client := member(t, redis.URL()), redis.Client()
	var list strings.Builder
	for n := range 10_000 {
		fmt.Fprintf(&list, "11.0.%d.%d\n", n>>8, n&255)
	}
	c.Gatekeeper("ban", "--import", write(t, c.Path("list.txt"), list.String()))
	gt.Must(t, client.Do(t.Context(), "CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", "3mb").Err())
	c.AwaitLog("maxmemory-policy noeviction")
	runAll(t, c, []command{{args("doctor"), 1, "maxmemory"}})
	c.Expect("banned", gt.Person("11.0.0.1", "/"))

	received := func() (bytes int) {
		_, stat, _ := strings.Cut(client.Info(t.Context(), "stats").Val(), "total_net_input_bytes:")
		_, err := fmt.Sscan(stat, &bytes)
		gt.Must(t, err)
		return bytes
	}
	// Each of these makes the server sync. The list is a megabyte, and one more refill may fall due meanwhile.
	before := received()
	for range 20 {
		c.Admin("GET", "/gatekeeper/doctor", nil)
	}
	if sent := received() - before; sent > 5<<20 {
		t.Errorf("20 syncs sent %d bytes", sent)
	}
}
