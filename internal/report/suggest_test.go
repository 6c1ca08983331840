package report

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network/networktest"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	tt "github.com/caddygatekeeper/caddy-gatekeeper/internal/tally/tallytest"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

func crawler() *tt.Visit { return tt.Stranger("HeronBot").Taking(100 * time.Millisecond) }

func suggested(counts *tally.Tally, robots string) string {
	file := rules.Parse([]byte(robots))
	return strings.Join(Of(counts, Query{Now: tt.Noon, Robots: func(string) *rules.File { return file }}, nil).SuggestedLines(), "\n") + "\n"
}

// pasted appends the suggestions to a robots.txt, and checks what a bot may then fetch.
func pasted(t *testing.T, counts *tally.Tally, robots, bot string, open map[string]bool) string {
	t.Helper()
	robots += suggested(counts, robots)
	file := rules.Parse([]byte(robots))
	if warnings := file.Warnings(); len(warnings) > 0 {
		t.Errorf("%v in:\n%s", warnings, robots)
	}
	for url, want := range open {
		if file.Allowed(bot, url) != want {
			t.Errorf("%s is open to %s: %t, under:\n%s", url, bot, !want, robots)
		}
	}
	return robots
}

const someRules = "User-agent: *\nDisallow: /admin/\n"

func TestViewsAreClosedAndArticlesAssetsAndFeedsAreNot(t *testing.T) {
	counts := tally.New()
	for _, format := range []string{"/?page=%d", "/wiki/%d", "/%d", "/static/%d.css", "/a/blame/%d.js", "/a/b/blame/%d", "/a/raw/%d", "/index.php?title=%d&action=history"} {
		crawler().Crawl(counts, format, 100)
	}
	crawler().Asking("/wiki/history").Record(counts, 100)
	crawler().Asking("/").Record(counts, 100)
	tt.Reader().Asking("/a/raw/logo.png").Record(counts, 1)
	crawler().Asking("/index.php?title=A&feed=atom&action=history").Record(counts, 1)
	robots := pasted(t, counts, someRules, "HeronBot", map[string]bool{
		"/": true, "/?page=2": true, "/wiki/7": true, "/7": true, "/wiki/history": true, "/static/7.css": true, "/a/raw/other.png": true,
		"/index.php?title=B&feed=atom&action=history": true, "/index.php?title=B": true,
		"/a/blame/7.js": false, "/a/b/blame/7": false, "/a/raw/7": false, "/index.php?title=B&action=history": false,
	})
	contains(t, robots, "# Saves 20%: 20s, 200 requests. Stops HeronBot (200).\nDisallow: /*/blame/\n")
	contains(t, suggested(counts, robots), "Nothing to suggest")
}

func TestWhatSearchSendsReadersToStaysOpen(t *testing.T) {
	counts := tally.New()
	for format, took := range map[string]time.Duration{"/calendar/%d": 50, "/a/blame/%d": 100, "/posts/%d": 10, "/explode/%d": 100, "/new/%d": 20} {
		crawler().Taking(took*time.Millisecond).Crawl(counts, format, 200)
	}
	arrive(counts, "/calendar/%d", 30)
	arrive(counts, "/posts/%d", 30)
	// A swarm says that it comes from a search too.
	tt.Unproven().Searching().Asking("/a/blame/1").Swarm(counts, 200)
	pasted(t, counts, someRules, "HeronBot", map[string]bool{"/calendar/1": true, "/posts/1": true, "/new/1": true, "/a/blame/1": false, "/explode/1": false})
}

func TestABotWithItsOwnGroupIsNamed(t *testing.T) {
	counts := tally.New()
	tt.Googlebot().Crawl(counts, "/a/blame/%d", 100)
	crawler().Taking(0).Crawl(counts, "/a/blame/%d", 50)
	const groups = "User-agent: Googlebot\nDisallow: /tmp/\n\nUser-agent: GPTBot\nDisallow: /\n\n"
	robots := pasted(t, counts, groups+someRules, "Googlebot", map[string]bool{"/a/blame/1": false, "/admin/": true})
	contains(t, robots, "\nUser-agent: *\nUser-agent: Googlebot\n# Saves 100%: 150 requests", "No durations are known")

	robots = pasted(t, counts, groups+someRules+"Disallow: /*/blame/\n", "Googlebot", map[string]bool{"/a/blame/1": false})
	contains(t, robots, "\n\nUser-agent: Googlebot\n# Saves 67%: 100 requests. Stops Googlebot (100).")

	contains(t, suggested(counts, someRules+"Allow: /*/blame/\n"), "Nothing to suggest")
}

func TestWhatAReplayRefusesStillCostTheSite(t *testing.T) {
	counts, refusedThen := tally.NewReplay(), crawler().Taking(0).Refused(reason.Swarm)
	crawler().Refused(reason.Swarm).Crawl(counts, "/a/blame/%d", 200)
	refusedThen.Status = reason.Swarm.Status()
	refusedThen.Crawl(counts, "/a/blame/%d", 50)
	equal(t, "cost", alone(counts, "").Cost, Cost{Total: 20, UnverifiedCrawlers: 20, WouldSave: 20, Saved: 5})
	contains(t, suggested(counts, someRules), "Saves 100%: 20s, 200 requests")
}

func TestTooLittleTrafficSuggestsNothing(t *testing.T) {
	counts := tally.New()
	crawler().Crawl(counts, "/a/blame/%d", 99)
	contains(t, suggested(counts, someRules), "too little traffic")
}

func TestAChallengeIsForHostingNetworksAlone(t *testing.T) {
	db, err := network.Open(networktest.Write(t, filepath.Join(t.TempDir(), "asn.mmdb"), map[string]network.Network{
		"2001:db8::/48": {Number: 64496, Name: "Example Cloud"}, "2001:db8:10::/48": {Number: 64500, Name: "Example Telecom"},
	}))
	equal(t, "error", err, nil)
	crawl := func(first, readers int) *tally.Tally {
		counts, v := tally.New(), tt.Unproven().Asking("/wiki/a")
		counts.SetNetworks(db)
		for n := range 1000 {
			v.Address = tt.NthAddress(first + 1000 + n)
			v.Record(counts, 1)
		}
		arrive(counts, "/wiki/%d", readers)
		return counts
	}
	hosted := crawl(0, 20)
	contains(t, prose(t, alone(hosted, "")), "AS64496 Example Cloud 1,000", "Add a challenge")
	contains(t, suggested(hosted, ""), "#   challenge gatekeeper_network AS64496\n")

	tt.Unproven().Refused(reason.Challenged).Swarm(hosted, 1)
	for name, counts := range map[string]*tally.Tally{"challenged already": hosted, "among the readers": crawl(1<<20, 20), "with no reader to be seen": crawl(0, 0)} {
		equal(t, name, len(alone(counts, "").Suggestions), 0)
	}
}
