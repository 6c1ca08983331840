package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/replay"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/replay/accesslog"
	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

type counts struct {
	Requests, Skipped, Served, Flagged, Refused int
	Reasons                                     map[string]int
	Episodes                                    []struct{ Kind string }
}

// everyReason sends traffic that meets each reason but no_rdns and overloaded.
func everyReason(c *gt.Caddy) {
	c.DNS.Fail("66.249.66.2")
	c.Do(gt.Person("198.51.100.200", "/denied"))
	repeat(c, 3, bot(gt.Googlebot, google, "/private/a"))
	c.Do(bot(gt.Googlebot, "66.249.66.2", "/private/a"))
	c.Do(bot(gt.Googlebot, "203.0.113.1", "/"))
	repeat(c, 13, bot(gt.GPTBot, "203.0.113.2", "/"))
	repeat(c, 2, bot(gt.Polite, "203.0.113.3", "/trap/a"))
	repeat(c, 8, bot("SlowBot/1", "203.0.113.4", "/"))
	repeat(c, 12, bot("OtherBot/1 (+https://a.example)", "203.0.113.5", "/"))
	repeat(c, 25, gt.Person("203.0.113.6", "/"))
	c.Do(bot("", "203.0.113.7", "/"))
	c.Do(bot("curl/8.5.0", "203.0.113.8", "/"))
	c.Do(bot(gt.Chrome, "203.0.113.9", "/").With("X-Forwarded-Proto", "https"))
	repeat(c, 4, gt.Person("203.0.113.10", "/private/a"))
	c.Do(bot("curl/8.5.0", "203.0.113.11", "/.env"))
	c.Do(gt.Person("203.0.113.12", "/challenged"))
	c.Do(bot("Bytespider", "203.0.113.13", "/essay"))
	for i := range 8 {
		c.Do(gt.Person("203.0.113.14", fmt.Sprint("/html/", i)).With("Sec-Fetch-Site", "none"))
	}
	person := gt.Person("203.0.113.2", "/private/a")
	repeat(c, 2, person.With("Cookie", c.Continue(person)))
}

func TestReplayingALiveRunsLogGivesItsVerdicts(t *testing.T) {
	t.Parallel()
	const options = "trap /trap/*\nheavy 20/10m\nswarm 2/1h\ndeny path /denied\nchallenge path /challenged\nscraping {\nrun 5\n}"
	c := start(t, strings.NewReplacer("http:// {", "http:// {\nlog {\noutput file $HOME/access.log\n}\nheader /html/* Content-Type text/html",
		"Disallow: /private/", "Disallow: /private/\nContent-Signal: /essay ai-train=no").Replace(caddyfile("", options)))
	everyReason(c)
	live := decode[counts](t, c.Gatekeeper("report", "--format", "json"))
	c.Stop()
	if len(live.Reasons) != reason.Count-3 {
		t.Errorf("the run met only %v", live.Reasons)
	}
	stored := read(t, c.StoreFile())
	replayed := decode[counts](t, c.Gatekeeper("replay", "--config", c.ConfigFile(), "--verify", "--format", "json", c.Path("access.log")))
	if fmt.Sprint(replayed) != fmt.Sprint(live) || read(t, c.StoreFile()) != stored {
		t.Errorf("live:     %v\nreplayed: %v", live, replayed)
	}

	runner, err := replay.New(replay.Options{Config: []byte(read(t, c.ConfigFile())), Online: true, Logger: slog.New(slog.DiscardHandler)})
	gt.Must(t, err)
	defer runner.Close()
	stats, err := accesslog.Read(t.Context(), []string{c.Path("access.log")}, accesslog.Options{}, func(e *accesslog.Entry) {
		v := visit.Visit{Request: e.Request, Response: e.Response}
		v.SetScheme(e.HTTPS)
		_, err := runner.Judge(t.Context(), &v)
		if err != nil || v.Outcome.String() != e.Gate.Verdict || v.Reason.String() != e.Gate.Reason {
			t.Errorf("%s from %s: replayed as %s %s, was %s %s (%v)", e.Target, e.Peer, v.Outcome, v.Reason, e.Gate.Verdict, e.Gate.Reason, err)
		}
	})
	if err != nil || stats.Entries != live.Requests {
		t.Errorf("%d of %d lines were compared: %v", stats.Entries, live.Requests, err)
	}

	queries := c.DNS.Queries()
	offline := decode[counts](t, c.Gatekeeper("replay", "--config", c.ConfigFile(), "--format", "json", c.Path("access.log")))
	if c.DNS.Queries() != queries || offline.Reasons["spoofed"] != 0 {
		t.Errorf("without --verify: %d queries, %v", c.DNS.Queries()-queries, offline.Reasons)
	}

	c.Start()
	if restarted := decode[counts](t, c.Gatekeeper("report", "--format", "json")); !maps.Equal(restarted.Reasons, live.Reasons) {
		t.Errorf("after a restart: %v", restarted)
	}
}

func TestReplayOfCombinedLogs(t *testing.T) {
	t.Parallel()
	c := gt.New(t, gt.Setup{Dir: ".."})
	const rules, log = "examples/replay/robots.txt", "examples/replay/access.log"
	example := decode[counts](t, c.Gatekeeper("replay", "--robots", rules, "--format", "json", log))
	if example.Requests != strings.Count(read(t, "../"+log), "\n") || example.Served+example.Flagged+example.Refused != example.Requests {
		t.Errorf("%+v", example)
	}
	for _, why := range []string{"disallowed", "banned", "too_fast", "unidentified", "anonymous", "unread"} {
		if example.Reasons[why] == 0 {
			t.Errorf("the example shows no %s: %v", why, example.Reasons)
		}
	}

	twice := c.Command("gatekeeper", "replay", "--robots", rules, "--format", "json")
	twice.Stdin = io.MultiReader(strings.NewReader(read(t, "../"+log)+"not a log line\n"), strings.NewReader(read(t, "../"+log)))
	if got := decode[counts](t, gt.Run(t, twice).Out); got.Skipped != 1 || got.Refused != 2*example.Refused {
		t.Errorf("the log twice over: %+v, against %+v", got, example)
	}

	const line = `203.0.113.7 - - [04/Mar/2030:12:00:00 +0000] "GET /a HTTP/1.1" 200 5`
	hostile := write(t, c.Path("hostile.log"), "oops\x1b[2J\n"+line+` "-" "\x1b[2JBot\xc2\x9b"`+"\n")
	runAll(t, c, []command{
		{args("replay", "--robots", rules, hostile), 0, "hostile.log:1"},
		{args("replay", "--robots", rules, "--format", "html", log), 0, "<svg"},
		{args("replay", "--robots", rules, write(t, c.Path("common.log"), line+"\n")), 2, "User-Agent"},
		{args("replay", "--robots", rules, "--site", "other.test", log), 2, "no line of the logs is for other.test"},
		{args("replay", "--robots", "http://127.0.0.1:1/", log), 2, "without --verify"},
		{args("replay", "--config", "examples/cdn/Caddyfile", hostile), 2, "give a copy with --robots"},
		{args("replay", "--config", "examples/blog/Caddyfile", write(t, c.Path("blog.log"), line+` "-" "CCBot/2.0"`)), 0, "Disallow: /"},
	})
}

func TestReplayOfAPublicLog(t *testing.T) {
	t.Parallel()
	data := os.Getenv("GATEKEEPER_TEST_DATA")
	if data == "" {
		t.Skip("GATEKEEPER_TEST_DATA is not set")
	}
	c := gt.New(t, gt.Setup{})
	got := decode[counts](t, c.Gatekeeper("replay", "--robots", write(t, c.Path("robots.txt"), ""), "--format", "json", data+"/access-2015.log"))
	if got.Requests != 9999 || got.Skipped != 1 || got.Refused > got.Reasons["unidentified"] || got.Reasons["swarm"]+len(got.Episodes) > 0 {
		t.Errorf("%+v", got)
	}
}

func TestTheDashboardNeedsAuthAndKeepsSitesApart(t *testing.T) {
	t.Parallel()
	c := gt.New(t, gt.Setup{})
	hash := c.Run("hash-password", "--plaintext", "secret", "--bcrypt-cost", "4").Out
	c.Caddyfile = "http:// {\ngatekeeper\nbasic_auth /dashboard {\nowner " + hash + "}\n" +
		"gatekeeper_dashboard /dashboard\ngatekeeper_dashboard /bare\n" +
		"templates\nhandle /templated {\ngatekeeper_dashboard {\nno_auth\nall_sites\n}\n}\nhandle {\n" + pages + "}\n}"
	c.Env = []string{"SECRET=hunter2"}
	c.Start()
	c.Do(bot(gt.GPTBot, stranger, "/of-site"))
	c.Do(bot(gt.Polite, "203.0.113.8", "/private/of-other").On("other.test"))
	c.Do(bot("Bot {{env `SECRET`}}", "203.0.113.9", "/{{env`SECRET`}}").On("other.test"))
	owner := func(target string) gt.Request {
		return gt.Person("198.51.100.1", target).With("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("owner:secret")))
	}
	c.Expect("401", gt.Person("198.51.100.1", "/dashboard"))
	gt.Contains(t, c.Expect("403", owner("/bare")).Body, "basic_auth")
	gt.Contains(t, c.Expect("served", owner("/dashboard")).Body, "GPTBot")
	for _, target := range []string{"/dashboard?site=other.test", "/dashboard?q=203.0.113.8"} {
		if body := c.Do(owner(target)).Body; strings.Contains(body, "HeronBot") || strings.Contains(body, "of-other") {
			t.Errorf("%s shows another site's traffic", target)
		}
	}
	all := c.Expect("served", owner("/templated?q=203.0.113.9")).Body
	if gt.Contains(t, all, "HeronBot", "SECRET"); strings.Contains(all, "hunter2") {
		t.Error("the templates directive ran a client's text")
	}

	ban := owner("/dashboard").With("Content-Type", "application/x-www-form-urlencoded")
	ban.Method, ban.Body = "POST", "action=ban&address=192.0.2.99"
	c.Expect("403", ban.With("Sec-Fetch-Site", "cross-site"))
	c.Expect("served", gt.Person("192.0.2.99", "/"))
	c.Expect("303", ban)
	c.Expect("banned", gt.Person("192.0.2.99", "/"))
	c.Expect("served", gt.Person("192.0.2.99", "/").On("other.test"))
}

func TestTheReportsFixesLetTheirClientsIn(t *testing.T) {
	t.Parallel()
	const options = "trap /trap/*\n"
	c := start(t, caddyfile("", options))
	c.Gatekeeper("ban", "203.0.113.0/24")
	c.Gatekeeper("ban", google)
	refused := []gt.Request{
		bot(gt.Googlebot, google, "/trap/a"), bot("Feedly/1.0", "203.0.113.1", "/private/a"),
		bot("Heron RSS Reader/1.0", "203.0.113.2", "/private/a"), gt.Person(stranger, "/a"),
	}
	for _, request := range refused {
		if c.Do(request).Status != 403 {
			t.Fatalf("%s was not refused", request.Agent)
		}
	}
	report := decode[struct {
		Wrong struct{ Rows []struct{ Fix string } } `json:"maybe_wrong"`
	}](t, c.Gatekeeper("report", "--format", "json"))
	fixes := options
	for _, row := range report.Wrong.Rows {
		fixes += row.Fix + "\n"
	}
	c.Caddyfile = caddyfile("", fixes)
	c.Reload()
	for _, request := range refused {
		c.Expect("served", request)
	}
	c.Expect("trapped", bot(gt.Googlebot, "198.51.100.4", "/trap/a"))
}
