package gate_test

import (
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/gate"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/redisstore"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/redistest"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// address returns a different public address for each number.
func address(n int) string {
	return netip.AddrFrom4([4]byte{23 + byte(n>>24), byte(n >> 16), byte(n >> 8), byte(n)}).String()
}

// flow is visitors who come at a steady rate, each from a new address.
type flow struct {
	*world
	next int
}

// run calls visit at that rate for that long, and returns how many of them it reports as refused.
func (f *flow) run(perSecond int, length time.Duration, visit func(n int, from string) bool) (refused int) {
	for range int(length.Seconds()) * perSecond {
		f.next++
		if f.wait(time.Second / time.Duration(perSecond)); visit(f.next, address(f.next)) {
			refused++
		}
	}
	return refused
}

func (f *flow) bots(agent, pattern string, urls int, details ...detail) func(int, string) bool {
	return func(n int, from string) bool {
		return f.send(agent, from, fmt.Sprintf(pattern, n%urls), details...).Outcome == reason.Refused
	}
}

// people press the button if they meet it, and load their page's style if it is not a CDN's.
func (f *flow) people(pattern string, loadParts bool) func(int, string) bool {
	return func(n int, from string) bool {
		target := fmt.Sprintf(pattern, n)
		v := f.send(firefox, from, target, arrives)
		if v.Outcome == reason.Refused {
			f.expect("served", firefox, from, target, clicks, f.press(v))
		}
		if loadParts {
			f.send(firefox, from, "/site.css", loads("style"), gets("text/css"))
		}
		return v.Outcome == reason.Refused
	}
}

func (w *world) expectEpisodes(want ...episode.Stage) {
	w.t.Helper()
	var got []episode.Stage
	for _, e := range w.episodes {
		got = append(got, e.stage)
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the episodes are %+v, want the stages %v", w.episodes, want)
	}
}

const many = 100_000

func TestASwarmOfBrowsersIsHeldAndEnds(t *testing.T) {
	for name, c := range map[string]struct {
		pattern   string
		asks      detail
		allowance int
		automatic bool
	}{
		"on disallowed pages":   {"/private/%d", types, 300, false},
		"with a token":          {"/private/%d?token=x", arrives, 300, false},
		"on archives":           {"/private/r/archive/%d.tar.gz", types, 300, false},
		"typed":                 {"/%d", types, 600, true},
		"linked":                {"/%d", arrives, 600, true},
		"with feigned clicks":   {"/%d", clicks, 600, true},
		"with no metadata":      {"/%d", without(), 600, true},
		"under a feed's ending": {"/%d/pom.xml", types, 600, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := flow{world: newWorld(t, robots, policy.Options{})}
			f.becomeReader(stranger)
			swarm := f.bots(chrome, c.pattern, many, c.asks)
			if refused := f.run(100, time.Duration(c.allowance/100+9)*time.Second, swarm); refused != 20 {
				t.Fatalf("%d were asked, want 20", refused)
			}
			f.run(100, 3*time.Second, swarm)
			f.configure(policy.Options{})
			if refused := f.run(100, 20*time.Second, swarm); refused != 2000 {
				t.Fatalf("%d of 2,000 were refused after a reload", refused)
			}

			target := fmt.Sprintf(c.pattern, 1)
			f.expect("served", chrome, stranger, target, clicks)
			f.expect("served", googlebot, google, "/a")
			f.expect("served", polite, "203.0.113.8", "/a")
			f.expect("served", "git/2.47.0", "203.0.113.8", "/private/r/info/refs?service=git-upload-pack", gets("application/x-git"))
			f.expect("served", chrome, "10.0.0.1", target, types)
			v := f.expect("swarm", firefox, "203.0.113.9", target, c.asks)
			if v.Automatic != c.automatic || v.Strike {
				t.Errorf("submits itself: %v; strike: %v", v.Automatic, v.Strike)
			}
			f.expect("served", firefox, "203.0.113.9", target, clicks, f.press(v))

			f.wait(49 * time.Minute)
			f.expectEpisodes(episode.Began)
			if e := f.episodes[0]; e.Addresses != 20 || e.Asked != 20 {
				t.Errorf("the episode begins as %+v, want the 20 addresses that were asked", e)
			}
			f.wait(2 * time.Minute)
			f.expectEpisodes(episode.Began, episode.Ended)
			if e := f.episodes[1]; e.Addresses < 2000 || e.Addresses > 2300 || e.Stopped < 2000 || e.Asked < 2000 || e.Passed != 1 || e.Observed {
				t.Errorf("the episode is %+v", e)
			}
			if f.run(1, time.Minute, swarm) != 0 {
				t.Error("it goes on")
			}
		})
	}
}

func TestBecomingAReaderAfterASwarmBeganDoesNotOpenDisallowedPages(t *testing.T) {
	f := flow{world: newWorld(t, robots, policy.Options{})}
	f.run(100, 15*time.Second, f.bots(chrome, "/private/%d", many, types))
	f.becomeReader(stranger)
	f.wait(20 * time.Minute)
	f.expect("swarm", chrome, stranger, "/private/a", clicks)
}

func TestASlowSwarmIsHeldAllDay(t *testing.T) {
	for _, urls := range []int{30, many} {
		for _, pattern := range []string{"/%d", "/private/%d"} {
			t.Run(fmt.Sprint(pattern, urls), func(t *testing.T) {
				t.Parallel()
				f := flow{world: newWorld(t, robots, policy.Options{})}
				const requests = 2 * 24 * 60 * 60
				if served := requests - f.run(2, 24*time.Hour, f.bots(chrome, pattern, urls, types)); served > 630 {
					t.Errorf("%d of %d were served", served, requests)
				}
				f.expectEpisodes(episode.Began)
			})
		}
	}
}

func TestACrowdIsNoSwarm(t *testing.T) {
	for name, c := range map[string]struct {
		pattern    string
		loadsParts bool
		asked      int
	}{
		"on one story":           {"/story?from=%d", true, 0},
		"whose styles a CDN has": {"/%d", false, 20},
		"in a closed app":        {"/private/%d", true, 30},
	} {
		t.Run(name, func(t *testing.T) {
			f := flow{world: newWorld(t, robots, policy.Options{})}
			crowd := f.people(c.pattern, c.loadsParts)
			if asked := f.run(100, time.Minute, crowd); asked != c.asked {
				t.Errorf("%d of 6,000 were asked, want %d", asked, c.asked)
			}
			f.wait(24 * time.Hour)
			if asked := f.run(100, time.Minute, crowd); asked != 0 {
				t.Errorf("%d were asked the next day", asked)
			}
			f.expectEpisodes()

			// The allowance has shrunk back.
			f.wait(7 * 7 * 24 * time.Hour)
			if refused := f.run(100, 30*time.Second, f.bots(chrome, c.pattern, many, arrives)); refused < 1300 {
				t.Errorf("%d of a swarm's 3,000 were refused", refused)
			}
		})
	}
}

func TestASwarmEndsWhenMostOfThoseAskedPass(t *testing.T) {
	f := flow{world: newWorld(t, robots, policy.Options{})}
	f.run(50, 30*time.Second, f.bots(chrome, "/%d", many, arrives))
	if asked := f.run(10, 5*time.Minute, f.people("/%d", true)); asked < 300 || asked > 500 {
		t.Errorf("%d people were asked, want about as many as the swarm had been", asked)
	}
	f.expectEpisodes(episode.Began, episode.Ended)
}

func TestFewAddressesCannotSwitchTheDefenceOn(t *testing.T) {
	for name, from := range map[string]func(int) string{
		"one address":     func(int) string { return stranger },
		"one /48":         func(n int) string { return fmt.Sprintf("2001:db8:1:%x::1", n) },
		"a proxy":         func(n int) string { return fmt.Sprintf("10.0.%d.%d", n>>8, n&255) },
		"a CDN's servers": func(n int) string { return fmt.Sprintf("162.158.%d.%d", n>>8, n&255) },
	} {
		t.Run(name, func(t *testing.T) {
			f := flow{world: newWorld(t, robots, policy.Options{})}
			f.run(100, 30*time.Second, func(n int, _ string) bool {
				f.send(chrome, from(n), fmt.Sprint("/private/", n), clicks)
				f.send(chrome, from(n), fmt.Sprint("/", n), clicks)
				return f.send(polite, from(n), fmt.Sprint("/", n)).Blocked
			})
			f.expect("served", firefox, "198.51.100.1", "/private/a", clicks)
			f.expect("served", firefox, "198.51.100.2", "/a", clicks)
			f.expect("served", polite, "198.51.100.3", "/a")
			f.expectEpisodes()
		})
	}
}

func TestFeignedPassesDoNotSwitchItOff(t *testing.T) {
	f := flow{world: newWorld(t, robots, policy.Options{})}
	refused := func(n int, from string) bool {
		v := f.send(chrome, from, fmt.Sprint("/private/", n), types)
		if !v.Blocked {
			return false
		}
		// Every third presses again and again, and hands its ticket to other addresses.
		if page := slices.Clone(f.sent); n%3 == 0 {
			for _, presser := range []string{from, from, address(n + 1e6), address(n + 2e6)} {
				f.sent, v.Peer = slices.Clone(page), netip.MustParseAddr(presser)
				f.press(v)
			}
		}
		return true
	}
	f.run(100, 20*time.Second, refused)
	if got := f.run(100, 10*time.Second, refused); got != 1000 {
		t.Errorf("%d of 1,000 were refused", got)
	}
}

func TestTheSameFewAddressesAnswerOnlyOneSample(t *testing.T) {
	f := flow{world: newWorld(t, robots, policy.Options{})}
	swarm := f.bots(chrome, "/private/%d", many, types)
	// As soon as one of the swarm is asked, ten addresses of its own step in and press.
	cheat := func(n int, from string) bool {
		refused := swarm(n, from)
		for presser := 0; refused && presser < 10; presser++ {
			if v := f.send(chrome, address(5e6+presser), "/private/a", types); v.Blocked {
				f.press(v)
				f.send(chrome, address(5e6+presser), "/", clicks, holding(1))
			}
		}
		return refused
	}
	f.run(100, 30*time.Second, cheat)
	if refused := f.run(100, time.Second, swarm); refused != 100 {
		t.Errorf("%d of 100 were refused", refused)
	}
}

func TestAppsWhosePagesACDNServesFillNoLane(t *testing.T) {
	f := flow{world: newWorld(t, robots, policy.Options{})}
	refused := f.run(1, 5*time.Minute, func(n int, from string) bool {
		return f.walk(12, chrome, from, fmt.Sprint("/rows/", n, "/%d"), loads("empty")) != 12
	})
	if refused != 0 {
		t.Errorf("%d of 300 apps broke", refused)
	}
}

func TestProgramsLanes(t *testing.T) {
	const slack = "Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)"
	post := func(v *visit.Visit) { v.Method, v.Bytes = "POST", 9000 }
	for name, c := range map[string]struct {
		agent, pattern string
		detail         detail
	}{
		"a token":         {library, "/private/%d?token=x", without()},
		"a feed's ending": {library, "/private/%d.xml", without()},
		"a helper's name": {slack, "/private/%d", without()},
		"git's name":      {"git/2.47.0", "/private/%d", without()},
		"a page's part":   {chrome, "/private/%d", loads("empty")},
		"archives":        {"Wget/1.21.3", "/private/r/archive/%d.tar.gz", gets("application/gzip")},
		"a POST":          {library, "/private/%d", post},
		"a known name":    {"Bytespider", "/%d", without()},
		"a library":       {library, "/%d", without()},
	} {
		t.Run(name, func(t *testing.T) {
			f := flow{world: newWorld(t, robots, quiet(policy.Options{}))}
			wanted := func() {
				t.Helper()
				from, n := address(2e6+f.next), fmt.Sprint(f.next)
				for _, v := range []*visit.Visit{
					f.send(library, from, "/private/feed.xml", gets("application/rss+xml")),
					f.send(reader, from, "/"+n+"/feed.xml", gets("application/rss+xml")),
					f.send("git/2.47.0", from, "/private/"+n+"/info/refs?service=git-upload-pack", gets("application/x-git")),
					f.send(library, from, "/private/api/"+n+"?token=x", gets("application/json")),
					f.send(library, from, "/private/hook/"+n, method("POST"), header("Content-Type", "application/json")),
					f.send("curl/8.5.0", from, "/private/r/archive/v1.tar.gz", gets("application/gzip")),
					f.send("curl/8.5.0", from, "/r/archive/"+n+".tar.gz", gets("application/gzip")),
					f.send("Mastodon/4.4.1 (http.rb/5.3.1; +https://social.example/)", from, "/"+n),
					f.send(googlebot, google, "/"+n), f.send(googlebot, outage, "/"+n), f.send(chrome, from, "/"+n, arrives),
				} {
					if v.Blocked {
						t.Errorf("%s as %q: %s", v.Target, v.UserAgent, v.Reason)
					}
				}
			}
			wanted()
			if served := 1000 - f.run(50, 20*time.Second, f.bots(c.agent, c.pattern, many, c.detail)); served < 299 || served > 300 {
				t.Errorf("%d were served, want 300", served)
			}
			if sent := string(f.sent); !strings.HasPrefix(sent, "429 swarm") || !strings.Contains(sent, "limit of 300") || f.header.Get("Retry-After") == "" {
				t.Errorf("the refusal is:\n%s", sent)
			}
			if kept := f.ledger.Refusals(func(r *ledger.Refusal) bool { return r.Reason == "swarm" }); kept[0].Status != 429 {
				t.Errorf("the record is %+v", kept[0])
			}
			wanted()
			f.wait(11 * time.Minute)
			f.expectEpisodes(episode.Began, episode.Ended)
		})
	}
}

func TestInventedNamesShareALaneThatGrowsWithTheReaders(t *testing.T) {
	f := flow{world: newWorld(t, robots, quiet(policy.Options{}))}
	f.run(50, 20*time.Second, f.people("/%d", true))
	served := 2000 - f.run(50, 40*time.Second, func(n int, from string) bool {
		return f.send(fmt.Sprintf("Finder%dBot/1.0 (+https://finder%[1]d.example/)", n), from, "/a").Blocked
	})
	if served != 1000 {
		t.Errorf("%d were served, want as many as the readers took", served)
	}
}

func TestSwarmOff(t *testing.T) {
	f := flow{world: newWorld(t, robots, policy.Options{Swarm: policy.SwarmLimit{Off: true}})}
	if f.run(100, 20*time.Second, f.bots(chrome, "/private/%d", many, types))+f.run(100, 5*time.Second, f.bots(library, "/%d", many)) != 0 {
		t.Error("some were refused")
	}
}

func TestObserveAsksNobodyAndHoldsNobodyLater(t *testing.T) {
	f := flow{world: newWorld(t, robots, policy.Options{Observe: true})}
	if f.run(100, 5*time.Second, f.bots(chrome, "/private/%d", many, types)) != 0 {
		t.Error("some were refused")
	}
	f.expect("flagged swarm", chrome, stranger, "/private/a", types)
	records := f.ledger.Refusals(func(r *ledger.Refusal) bool { return r.Observed })
	if f.expectEpisodes(episode.Began); !f.episodes[0].Observed || !strings.Contains(records[0].Cause, "may have been a crowd") {
		t.Errorf("%+v, %+v", f.episodes[0], records[0])
	}
	f.configure(policy.Options{})
	f.expect("served", chrome, stranger, "/private/a", types)
}

func TestTheOwnersLimitSwitchesOnAndOffOnce(t *testing.T) {
	f := flow{world: newWorld(t, robots, policy.Options{Swarm: policy.SwarmLimit{Limit: policy.Limit{Count: 20, Span: time.Minute}}})}
	minute := func(requests int) (refused int) {
		for n := range requests {
			if f.wait(time.Minute / time.Duration(requests)); f.send(chrome, address(n), "/private/blame", clicks).Blocked {
				refused++
			}
		}
		return refused
	}
	if refused := minute(19) + minute(19); refused != 0 {
		t.Errorf("%d refusals under the limit", refused)
	}
	minute(40)
	f.expect("served", chrome, stranger, "/open", clicks)
	f.expect("swarm", reader, stranger, "/private/a")
	f.expect("served", "git/2.45.0", stranger, "/private/r.git/info/refs?service=git-upload-pack")
	f.expect("served", "OwnMonitor/1", "192.0.2.17", "/private/a")
	f.expect("served", googlebot, google, "/private/a")
	f.expect("served", chrome, stranger, "/private/a", clicks, holding(1))
	for range 20 {
		if refused := minute(16) + minute(24); refused != 40 {
			t.Fatalf("%d of 40 were refused while the swarm hovered round the limit", refused)
		}
	}
	for range 7 {
		minute(4)
	}
	if refused := minute(19); refused != 0 {
		t.Errorf("%d refusals after the swarm", refused)
	}
	f.expectEpisodes(episode.Began, episode.Ended)
	f.expectBans(0)
}

// fleet has two servers share a real Redis. Its function switches to the other server, once both have caught up.
func fleet(t *testing.T) (*flow, func()) {
	f, redis := &flow{world: newWorld(t, robots, policy.Options{})}, redistest.Start(t)
	f.now = time.Now()
	join := func() *ledger.Ledger {
		logger := slog.New(slog.DiscardHandler)
		store, err := redisstore.New(redis.URL(), time.Now, logger)
		must(t, err)
		memory := ledger.New(ledger.DefaultMaxClients, logger)
		memory.Use(store)
		t.Cleanup(memory.Close)
		return memory
	}
	f.ledger = join()
	f.configure(policy.Options{})
	other, otherMonitor := join(), gate.NewMonitor()
	return f, func() {
		must(t, f.ledger.Sync(t.Context()))
		must(t, other.Sync(t.Context()))
		f.ledger, other, f.monitor, otherMonitor = other, f.ledger, otherMonitor, f.monitor
		f.configure(policy.Options{})
	}
}

func TestAFleetSharesItsLanes(t *testing.T) {
	f, otherServer := fleet(t)
	swarm, served := f.bots(chrome, "/private/%d", many, types), 0
	for range 30 {
		served += 40 - f.run(40, time.Second, swarm)
		otherServer()
	}
	// The allowance, and ten seconds' wait.
	if served < 680 || served > 740 {
		t.Errorf("%d of 1,200 were served, want about 700", served)
	}
}

func TestAFleetCountsAPressAtAnotherServerAndSharesTheGrowth(t *testing.T) {
	f, otherServer := fleet(t)
	asked := f.run(100, 10*time.Second, func(n int, from string) bool {
		v := f.send(firefox, from, fmt.Sprint("/private/", n), arrives)
		if v.Blocked {
			otherServer()
			f.press(v)
			otherServer()
		}
		return v.Blocked
	})
	otherServer()
	if asked += f.run(10, 15*time.Second, f.people("/private/%d", true)); asked != 10 {
		t.Errorf("%d were asked, want 10", asked)
	}
}

func TestAFleetKnowsABusyReader(t *testing.T) {
	f, otherServer := fleet(t)
	f.becomeReader(stranger)
	f.walk(ledger.RecentPages+1, chrome, stranger, "/rows/%d", loads("empty"))
	if otherServer(); !f.send(chrome, stranger, "/rows/next", loads("empty")).Reader {
		t.Error("the other server takes it for a stranger")
	}
}

func TestWhatALaneHadInCalmTimesOutlastsALongSwarm(t *testing.T) {
	f := flow{world: newWorld(t, robots, quiet(policy.Options{}))}
	archive, post := gets("application/gzip"), method("POST")
	usual := func(from string) {
		t.Helper()
		f.expect("flagged anonymous", "curl/8.5.0", from, "/private/r/archive/v1.tar.gz", archive)
		f.expect("served", library, from, "/private/paid.php", post)
		f.expect("served", library, from, "/private/hook", post, status(204), gets(""))
	}
	usual("198.51.100.1")
	f.run(5, 35*time.Minute, func(n int, from string) bool {
		f.send(library, from, fmt.Sprint("/private/", n), post, long)
		return f.send(library, from, fmt.Sprintf("/private/r/archive/%d.tar.gz", n), archive).Blocked
	})
	f.expect("swarm", library, stranger, "/private/r/archive/new.tar.gz", archive)
	f.expect("swarm", library, stranger, "/private/new", post, long)
	usual("198.51.100.2")
	f.expect("served", chrome, stranger, "/private/back-from-paying", sendsForm, header("Sec-Fetch-Site", "cross-site"))
}
