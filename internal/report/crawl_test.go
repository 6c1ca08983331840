package report

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	tt "github.com/caddygatekeeper/caddy-gatekeeper/internal/tally/tallytest"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// prose undoes the wrapping of the text.
func prose(t *testing.T, r *Report) string { return strings.Join(strings.Fields(asText(t, r)), " ") }

// arrive has n people come from a search to a page, and load its style.
func arrive(counts *tally.Tally, format string, n int) {
	for i := range n {
		page, style := tt.Unproven().Searching().Asking(fmt.Sprintf(format, i)).Taking(10*time.Millisecond), tt.Reader().Asking("/static/a.css")
		page.Address = tt.NthAddress(1<<20 + i)
		style.Address = page.Address
		page.Record(counts, 1)
		style.Record(counts, 1)
	}
}

func TestAReadersFirstPageIsAReadersAndACrawlIsNot(t *testing.T) {
	counts := tally.New()
	tt.Unproven().Asking("/wiki/a").Taking(time.Millisecond).Swarm(counts, 3000)
	arrive(counts, "/wiki/%d", 100)
	r := alone(counts, "")
	equal(t, "browsers", [...]int64{r.People, r.Readers, r.Unproven}, [...]int64{3200, 200, 3000})
	equal(t, "time", r.Cost, Cost{Total: 4, Readers: 1, Unproven: 3})
	contains(t, prose(t, r), "How much is bots? 0% to 94%", "Bots made 0% of 3,200 requests, and unproven browsers 94%.", "That looks like a crawl")
}

var swarm = episode.Episode{Kind: episode.Swarm, Site: tt.Blog.Name, Lane: "browsers on disallowed URLs", Start: tt.Noon, Addresses: 3000, Stopped: 2700, Asked: 2700, Passed: 2}

func TestASwarmThatIsHeldOffNeedsNothing(t *testing.T) {
	counts, now := tally.New(), tt.Noon.Add(30*time.Minute)
	tt.Unproven().Refused(reason.Swarm).Swarm(counts, 2700)
	counts.Continued(&tt.Reader().Visit, reason.Swarm)
	counts.NoteEpisode(swarm, now)
	r := alone(counts, "")
	contains(t, prose(t, r), "Is a swarm on? Yes, held off About 3,000 addresses came since 2026-03-10 12:00 UTC: browsers on disallowed URLs.",
		"stopped 2,700 requests. It asked 2,700 browsers to continue, and 2 did.", "Only asked", "What should I do? Nothing The defence is working")
	equal(t, "people", r.Bothered.People.Requests, 0)
	equal(t, "rows", fmt.Sprint(len(r.HeavyHitters.Rows), len(r.MaybeWrong.Rows), r.MaybeWrong.Rows[0].Fix), "0 1")
	contains(t, written(t, r.WriteHTML), `<rect class="band"`)

	observed := swarm
	observed.Observed = true
	counts.NoteEpisode(observed, now)
	contains(t, prose(t, alone(counts, "")), "Is a swarm on? Likely", "would have stopped up to 2,700", "may have been a crowd", "Enforce")
	contains(t, prose(t, Of(counts, Query{Now: now.Add(time.Hour)}, nil)), "Not now", "for 30m from")
}

func TestASwarmUnderAHelpersNameIsNotAdvisedIn(t *testing.T) {
	counts := tally.New()
	tt.Bot("Slackbot", agent.Preview, verify.None).Refused(reason.Swarm).Swarm(counts, 500)
	tt.Googlebot().Refused(reason.Overloaded).Swarm(counts, 5)
	r := alone(counts, "")
	equal(t, "wanted programs", r.Bothered.Programs.Requests, 5)
	equal(t, "advice", strings.Contains(asText(t, r), "allow "), false)
	contains(t, prose(t, r), "What should I do? Nothing")
}

func TestTheOwnersOwnRuleIsNotAdvisedAway(t *testing.T) {
	counts := tally.New()
	tt.Reader().Refused(reason.Denied).Swarm(counts, 50)
	row := alone(counts, "").MaybeWrong.Rows[0]
	equal(t, "fix", row.Fix, "")
	contains(t, row.Caveat, "`deny` line")
}

func TestACaughtBotStaysABot(t *testing.T) {
	banned := func(origin ledger.Origin, v *tt.Visit) *tt.Visit {
		v.Ban = &ledger.Ban{BanKey: ledger.BanKey{Prefix: netip.PrefixFrom(v.Address, 32), Origin: origin}}
		return v.Refused(reason.Banned)
	}
	caught := tt.Reader().Refused(reason.Denied)
	caught.Caught = true
	for name, v := range map[string]*tt.Visit{
		"banned by hand": banned(ledger.Manual, tt.Reader()), "banned for a trap": banned(ledger.Automatic, tt.Unproven()),
		"in a trap": tt.Unproven().Refused(reason.Trapped), "caught earlier": caught,
	} {
		counts := tally.New()
		v.Record(counts, 500)
		r := alone(counts, "")
		equal(t, name, [...]int64{r.Disguised.Requests, r.Bothered.People.Requests, int64(len(r.MaybeWrong.Rows))}, [...]int64{500, 0, 0})
	}
}

func TestPlainHTTPIsABlindSpot(t *testing.T) {
	counts, v := tally.New(), tt.Unproven()
	v.HTTPS = false
	v.Crawl(counts, "/wiki/%d", 500)
	contains(t, prose(t, alone(counts, "")), "0% to 100%", "bots posing as browsers over plain HTTP")
}

func TestABusyGateEstimatesShapesAndKeepsTotalsExact(t *testing.T) {
	counts := tally.New()
	for range 500 {
		tt.Googlebot().Taking(30*time.Millisecond).Crawl(counts, "/tools/blame/%d", 50)
		tt.Googlebot().Taking(time.Millisecond).Crawl(counts, "/wiki/%d", 150)
	}
	r := alone(counts, "")
	equal(t, "total", r.Cost.VerifiedCrawlers, 825)
	if blame := r.Shapes.Rows[0]; blame.Pattern != "/*/blame/" || math.Abs(blame.Seconds-750) > 75 {
		t.Errorf("%+v", blame)
	}
}

func TestTheWebhookIsToldOfAnEpisode(t *testing.T) {
	bodies := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	}))
	defer server.Close()
	equal(t, "error", Webhook{URL: server.URL}.Announce(t.Context(), swarm), nil)
	contains(t, <-bodies, "a swarm has begun on blog example", `"episode":{"kind":"swarm","site":"blog.example"`)

	hostile := swarm
	hostile.Site, hostile.Lane, hostile.End = "@everyone.evil.example", "<!channel> *a*", tt.Noon.Add(time.Hour)
	equal(t, "error", Webhook{URL: server.URL, Format: Text}.Announce(t.Context(), hostile), nil)
	text := <-bodies
	contains(t, text, "has ended", "for 1h from", "stopped 2,700")
	equal(t, "markup in "+text, markup.MatchString(text), false)
}
