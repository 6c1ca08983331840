package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

func TestReloadsUnderLoadFailNoRequestLoseNoBanAndLeakNothing(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("", "trap /trap/*"))
	c.Expect("trapped", bot(gt.Polite, stranger, "/trap/a"))
	repeat(c, 9, bot(gt.Polite, "203.0.113.8", "/private/a"))
	repeat(c, 5, bot("SlowBot/1", "203.0.113.9", "/"))
	ours := func() int {
		return strings.Count(c.Admin(http.MethodGet, "/debug/pprof/goroutine?debug=2", nil).Body, "created by sync.(*WaitGroup).Go")
	}
	before, all := ours(), goroutines(t, c)
	underLoad(t, c, map[string]gt.Request{
		"served": bot(gt.Googlebot, google, "/private/a"), "banned": bot(gt.Polite, stranger, "/"),
		"too_fast": bot("SlowBot/1", "203.0.113.9", "/"), "disallowed": bot(gt.GPTBot, "", "/"),
	}, func() {
		for n := range 20 {
			c.Caddyfile = caddyfile([]string{"", "verify_timeout 30s\nmax_clients 5000"}[n%2], "trap /trap/*")
			c.Reload()
		}
	})
	c.Expect("disallowed", bot(gt.Polite, "203.0.113.8", "/private/a"))
	c.Expect("banned", bot(gt.Polite, "203.0.113.8", "/"))
	gt.Eventually(t, "the old configs' goroutines to end", func() bool { return ours() <= before && goroutines(t, c) <= all+5 })
}

func TestWhatSurvivesKill9(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("", "trap /trap/*\non unread block"))
	c.Do(bot(gt.Polite, "203.0.113.9", "/robots.txt"))
	id := c.Expect("trapped", bot("C4BOT", stranger, "/trap/a")).Header.Get("Gatekeeper-Id")
	gt.Eventually(t, "the ban and its refusal to reach the disk", func() bool {
		stored := read(t, c.StoreFile())
		return strings.Contains(stored, stranger+"/32 automatic") && strings.Contains(stored, id)
	})
	c.Gatekeeper("ban", "198.51.100.1")
	c.Gatekeeper("ban", "198.51.100.2")
	c.Gatekeeper("unban", "198.51.100.2")
	c.Kill()
	c.Start()
	c.Expect("banned", bot(gt.Polite, stranger, "/"))
	c.Expect("banned", gt.Person("198.51.100.1", "/"))
	c.Expect("served", gt.Person("198.51.100.2", "/"))
	repeat(c, 15, bot("OtherBot/1 (+https://a.example)", "203.0.113.9", "/"))
	c.Expect("served", bot("OtherBot/1 (+https://a.example)", "203.0.113.9", "/"))
	gt.Contains(t, c.Gatekeeper("why", id), "/trap/a", "is banned on site.test")
}

func TestADamagedStoreIsSetAsideAndItsBansAreKept(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("", ""))
	c.Gatekeeper("ban", stranger)
	c.Stop()
	damaged := strings.Repeat("\xff", 2*os.Getpagesize()) + read(t, c.StoreFile())[2*os.Getpagesize():]
	write(t, c.StoreFile(), damaged)
	c.Start()
	c.Expect("banned", gt.Person(stranger, "/"))
	c.AwaitLog("damaged")
	aside, _ := filepath.Glob(c.StoreFile() + ".damaged-*")
	if len(aside) != 1 || read(t, aside[0]) != damaged {
		t.Errorf("set aside: %v", aside)
	}
	c.Stop()
	c.Start()
	c.Expect("banned", gt.Person(stranger, "/"))
}

func TestWithoutADiskTheGateGoesOnFromMemory(t *testing.T) {
	t.Parallel()
	notAFolder := write(t, filepath.Join(t.TempDir(), "file"), "")
	c := start(t, caddyfile("store file "+notAFolder+"/ledger.db", ""))
	repeat(c, 10, bot(gt.GPTBot, stranger, "/"))
	c.Expect("banned", bot(gt.Polite, stranger, "/"))
	if result := c.Run("gatekeeper", "ban", "198.51.100.1"); result.Status != 2 || !strings.Contains(result.Err, "a restart would lose it") {
		t.Errorf("%+v", result)
	}
	c.Expect("banned", gt.Person("198.51.100.1", "/"))
	expectCount(t, c.Log(), "the store is unavailable", 1)
}

func TestValidateWritesNothingAndWorksBesideAServer(t *testing.T) {
	t.Parallel()
	c := gt.New(t, gt.Setup{Caddyfile: caddyfile("report {\nto $HOME/reports\n}", "")})
	validate := func() {
		if result := c.Run("validate", "--config", c.ConfigFile()); result.Status != 0 {
			t.Fatal(result.Err)
		}
	}
	validate()
	for _, path := range []string{filepath.Dir(c.StoreFile()), c.Path("reports"), c.Path("storage/gatekeeper")} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("validate made %s", path)
		}
	}
	c.Start()
	c.Gatekeeper("ban", stranger)
	validate()
	c.Expect("banned", gt.Person(stranger, "/"))
}

func TestALockedStoreIsAnErrorAndNoEmptyList(t *testing.T) {
	t.Parallel()
	first := start(t, caddyfile("", ""))
	first.Gatekeeper("ban", stranger)
	c := start(t, caddyfile("store file "+first.StoreFile(), ""))
	const locked = "another process has it open"
	runAll(t, c, []command{
		{args("bans", "--format", "plain"), 2, locked}, {args("allowed"), 2, locked}, {args("why", stranger), 2, locked},
		{args("unban", stranger), 2, locked}, {args("revoke", stranger), 2, locked},
	})
	first.Stop()
	runAll(t, c, []command{{args("bans", "--format", "plain"), 0, stranger}, {args("unban", stranger), 0, "Lifted"}})
}

func TestAReportThatTheWebhookRefusedIsSentAfterARestart(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	var refusedUntil, deliveredUntil atomic.Value
	hook := origin(t, func(w http.ResponseWriter, r *http.Request) {
		var sent struct {
			Until string `json:"to"`
		}
		if err := json.NewDecoder(r.Body).Decode(&sent); err != nil || sent.Until == "" {
			t.Errorf("got %+v, %v", sent, err)
		}
		if up.Load() {
			deliveredUntil.CompareAndSwap(nil, sent.Until)
			return
		}
		refusedUntil.CompareAndSwap(nil, sent.Until)
		w.WriteHeader(http.StatusInternalServerError)
	})
	c := start(t, caddyfile("report {\nevery 1s\nwebhook http://"+hook+"\n}", ""))
	awaitFindings(t, c, "", finding.FailingReport)
	runAll(t, c, []command{{args("doctor"), 1, "status 500"}})
	c.Kill()
	up.Store(true)
	c.Start()
	gt.Eventually(t, "a report", func() bool { return deliveredUntil.Load() != nil })
	if deliveredUntil.Load() != refusedUntil.Load() {
		t.Errorf("the first report is until %v, and the refused one was until %v", deliveredUntil.Load(), refusedUntil.Load())
	}
	awaitFindings(t, c, "")
}
