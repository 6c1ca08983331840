package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

func TestADownloadedListSurvivesAReloadAndARestart(t *testing.T) {
	t.Parallel()
	var fetches atomic.Int32
	var down atomic.Bool
	list := "http://" + origin(t, func(w http.ResponseWriter, _ *http.Request) {
		if fetches.Add(1); down.Load() {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		fmt.Fprint(w, `{"prefixes":[{"ip_prefix":"192.0.2.0/28"}],"ipv6_prefixes":[{"ipv6_prefix":"2001:db8::/48"}]}`)
	})
	c := start(t, caddyfile("verify_timeout 30s", "deny gatekeeper_list "+list))
	if result := c.Run("validate", "--config", c.ConfigFile()); result.Status != 0 || fetches.Load() != 0 {
		t.Fatalf("%d fetches before the first request; %s", fetches.Load(), result.Err)
	}
	c.Expect("denied", gt.Person("192.0.2.1", "/"))
	c.Expect("served", gt.Person("192.0.2.16", "/"))
	down.Store(true)
	c.Reload()
	if c.Expect("denied", gt.Person("2001:db8::1", "/")); fetches.Load() != 1 {
		t.Errorf("%d fetches, want 1", fetches.Load())
	}
	c.Stop()
	c.Start()
	c.Expect("denied", gt.Person("192.0.2.1", "/"))
}

func TestAListFileIsFollowedAndAMissingDownloadMatchesNobody(t *testing.T) {
	t.Parallel()
	file, gone := filepath.Join(t.TempDir(), "partners.txt"), "http://"+origin(t, http.NotFound)
	write(t, file, "")
	c := start(t, caddyfile("verify_timeout 30s", "allow gatekeeper_list "+gone+" "+file))
	c.Expect("disallowed", bot("GPTBot/1.2", stranger, "/a"))
	c.AwaitLog("could not download the address list")

	write(t, file, "192.0.2.0/24 # the partner\r\n")
	c.Reload()
	c.Expect("served", bot("GPTBot/1.2", "192.0.2.1", "/a"))
	write(t, file, stranger)
	c.Await("served", bot("GPTBot/1.2", stranger, "/a"))
}

func TestAMistypedListFailsTheReloadAndTheLastGoodCopyStays(t *testing.T) {
	t.Parallel()
	file := write(t, filepath.Join(t.TempDir(), "denied.txt"), "192.0.2.1\n")
	c := start(t, caddyfile("", "deny gatekeeper_list "+file))
	write(t, file, "192.0.2.1\n192.0.2.300\n")
	answer := c.Admin(http.MethodPost, "/load", []byte(read(t, c.ConfigFile())))
	if gt.Contains(t, answer.Body, file, "line 2", "192.0.2.300"); answer.Status == http.StatusOK {
		t.Error("the reload succeeded")
	}
	c.Expect("denied", gt.Person("192.0.2.1", "/"))
}

func TestOneLongListOnManySitesIsHeldOnceAndBindsAtOnce(t *testing.T) {
	t.Parallel()
	var list, sites strings.Builder
	for n := range 100_000 {
		fmt.Fprintf(&list, "%d.%d.%d.7\n", 11+n%80, n/80%256, n/80/256)
	}
	for n := range 50 {
		fmt.Fprintf(&sites, "http://site%d.test {\ngatekeeper\nrespond page\n}\n", n)
	}
	file := write(t, filepath.Join(t.TempDir(), "denied.txt"), list.String())
	c := start(t, "{\ngatekeeper {\nverify_timeout 1ms\ndefaults {\ndeny gatekeeper_list "+file+"\n}\n}\n}\n"+sites.String())
	for range 2 {
		for n := range 50 {
			c.Expect("denied", gt.Person("11.0.0.7", "/").On(fmt.Sprintf("site%d.test", n)))
		}
		c.Reload()
	}
	_, stat, _ := strings.Cut(c.Admin(http.MethodGet, "/debug/pprof/heap?debug=1&gc=1", nil).Body, "# HeapAlloc = ")
	var heap int
	if _, err := fmt.Sscan(stat, &heap); err != nil || heap > 100<<20 {
		t.Errorf("the heap holds %d MiB; %v", heap>>20, err)
	}
}

func TestABlocklistWithPrivateRangesDeniesNoReaderBehindPortForwarding(t *testing.T) {
	t.Parallel()
	file := write(t, filepath.Join(t.TempDir(), "list.txt"), "10.0.0.0/8\n127.0.0.0/8\n")
	for options, want := range map[string]string{
		"deny gatekeeper_list $F": "served", "challenge gatekeeper_list $F": "served", "deny not gatekeeper_list $F": "served",
		"deny gatekeeper_list $F\ndeny path /a": "denied", "allow gatekeeper_list $F\ndeny path /a": "served",
	} {
		c := gt.Start(t, gt.Setup{NoProxy: true, Caddyfile: caddyfile("", strings.ReplaceAll(options, "$F", file))})
		c.Expect(want, gt.Person("", "/a"))
	}
}

func TestAListMatchesWithoutAGate(t *testing.T) {
	t.Parallel()
	file := write(t, filepath.Join(t.TempDir(), "cloud.csv"), "192.0.2.0/24,NL,NL-NH,Amsterdam,\n")
	c := gt.Start(t, gt.Setup{Env: []string{"LIST=" + file}, Caddyfile: `http:// {
		@elsewhere not gatekeeper_list {env.LIST}
		respond @elsewhere elsewhere
		respond listed
	}`})
	for from, want := range map[string]string{"192.0.2.1": "listed", stranger: "elsewhere"} {
		if got := c.Do(gt.Person(from, "/")).Body; got != want {
			t.Errorf("%s: got %q, want %q", from, got, want)
		}
	}
	gt.Contains(t, c.Admin(http.MethodGet, "/config/", nil).Body, `"gatekeeper_list":{"sources":["{env.LIST}"]}`)
}

func TestAMistakenListFailsTheLoad(t *testing.T) {
	t.Parallel()
	for arguments, want := range map[string]string{
		"":                       "takes its lists on the same line",
		"/no/such/list.txt":      "no such file",
		"192.0.2.0/24":           "use the client_ip matcher",
		"ftp://lists.example/ip": "accepted: http:// or https:// URLs, or paths of files",
	} {
		c := gt.New(t, gt.Setup{})
		gt.Must(t, os.WriteFile(c.Path("Caddyfile"), []byte(caddyfile("", "deny gatekeeper_list "+arguments)), 0o600))
		result := c.Run("validate", "--config", c.Path("Caddyfile"))
		if gt.Contains(t, result.Err, want); result.Status == 0 {
			t.Errorf("%q was accepted", arguments)
		}
	}
}

func TestAnOfflineReplayReadsListFilesAndDownloadsNothing(t *testing.T) {
	t.Parallel()
	list := origin(t, func(http.ResponseWriter, *http.Request) { t.Error("the list was downloaded") })
	dir := t.TempDir()
	file := write(t, filepath.Join(dir, "blocked.txt"), stranger)
	config := write(t, filepath.Join(dir, "Caddyfile"), caddyfile("", "deny gatekeeper_list http://"+list+" "+file))
	log := write(t, filepath.Join(dir, "access.log"), stranger+` - - [01/Jan/2025:10:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "Heron/1"`+"\n")
	gt.Contains(t, gt.New(t, gt.Setup{}).Gatekeeper("replay", "--config", config, "--format", "json", log), `"denied"`)
}

func TestABrowserInAListIsChallenged(t *testing.T) {
	t.Parallel()
	file := write(t, filepath.Join(t.TempDir(), "cloud.txt"), "192.0.2.0/24\n")
	c := start(t, caddyfile("verify_timeout 30s", "challenge gatekeeper_list "+file))
	c.Expect("served", gt.Person(stranger, "/a"))
	listed := gt.Person("192.0.2.1", "/a")
	c.Expect("challenged", listed)
	c.Expect("served", listed.With("Cookie", c.Continue(listed)))
}
