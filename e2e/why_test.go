package e2e

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

// adviceCase is a client that meets a reason, and what why must tell its site's owner.
type adviceCase struct {
	options string
	request gt.Request
	before  history
	outcome string // a reason, or "served" for a flag
	cause   string
	advice  []string // with ADDR for its address
}

// history is what happens before a client's request.
type history func(*gt.Caddy, gt.Request)

func takes(pages int) history {
	return func(c *gt.Caddy, r gt.Request) {
		for n := range pages {
			r.Target = fmt.Sprint("/page/", n)
			c.Do(r)
		}
	}
}

func fallsIntoTrap(c *gt.Caddy, r gt.Request) {
	r.Target = "/trap/a"
	c.Expect("trapped", r)
}

func isBannedByHand(c *gt.Caddy, r gt.Request) { c.Gatekeeper("ban", r.From, "--site", "site.test") }
func losesItsName(c *gt.Caddy, r gt.Request)   { c.DNS.Remove(r.From) }
func lookUpFails(c *gt.Caddy, r gt.Request)    { c.DNS.Fail(r.From) }

const (
	allowCommand = "caddy gatekeeper allow ADDR --site site.test"
	allowLine    = "allow client_ip ADDR"
	banCommand   = "caddy gatekeeper ban ADDR --site site.test"
)

func adviceCases() map[string]adviceCase {
	refused := args(allowCommand, allowLine, banCommand)
	reader, curl, polite := gt.Person("", "/"), bot("curl/8.5.0", "", "/"), bot(gt.Polite, "", "/")
	noMetadata := gt.Request{Agent: gt.Chrome, Target: "/private/a", Headers: gt.Headers{"Accept": "text/html", "X-Forwarded-Proto": "https"}}
	otherHints := reader.With("Sec-CH-UA", `"Chromium";v="99"`)
	closedToHints := otherHints
	closedToHints.Target = "/private/a"
	return map[string]adviceCase{
		"denied":         {"deny path /", reader, nil, "denied", "`deny` line", args(allowCommand, allowLine)},
		"trapped":        {"trap /trap/*", bot(gt.Polite, "", "/trap/a"), nil, "trapped", "is a trap", refused},
		"trapped reader": {"trap /trap/*", gt.Person("", "/trap/a"), nil, "trapped", "is a trap", refused},
		"probing":        {"", bot(gt.Polite, "", "/.env"), nil, "probing", "GET /.env", refused},
		"spoofed":        {"", bot(gt.Googlebot, "", "/"), nil, "spoofed", "proof: refuted", refused},
		"disallowed":     {"", bot(gt.Polite, "", "/private/a"), nil, "disallowed", "Disallow: /private/", refused},
		"opted_out":      {"", bot("Bytespider", "", "/"), nil, "opted_out", "ai-train=no", refused},
		"unidentified":   {"", bot("", "", "/"), nil, "unidentified", "does not say who", refused},
		"scraping":       {"scraping {\nrun 3\n}", curl, takes(4), "scraping", "3 pages", refused},
		"challenged":     {"challenge path /", reader, nil, "challenged", "`challenge` line", refused},
		"swarm":          {"swarm always", gt.Person("", "/private/a"), nil, "swarm", "press", refused},
		"heavy":          {"heavy 3/10m\non heavy block", polite, takes(4), "heavy", "3 pages within 10m (`heavy`)", refused},

		"banned":            {"trap /trap/*", polite, fallsIntoTrap, "banned", "It earned this", args(allowCommand, allowLine, banCommand)},
		"banned by hand":    {"", polite, isBannedByHand, "banned", "banned by hand", args(allowCommand, allowLine)},
		"anonymous":         {"on anonymous block", curl, nil, "anonymous", "not who runs it", refused},
		"proof_unavailable": {"", bot(gt.Googlebot, "", "/private/a"), lookUpFails, "proof_unavailable", "proof: unknown", refused},
		"no_rdns":           {"on no_rdns block", polite, losesItsName, "no_rdns", "no reverse DNS name", refused},
		"unread":            {"on unread block", polite, takes(10), "unread", "has not fetched", refused},
		"too_fast":          {"", bot("SlowBot/1.0 (+https://slow.example)", "", "/"), takes(6), "too_fast", "Crawl-delay: 3600", refused},

		"certain disguise":     {"", noMetadata, nil, "disallowed", "no Sec-Fetch headers", refused},
		"likely disguise":      {"on disguised flag", closedToHints, nil, "disallowed", "Sec-CH-UA", refused},
		"disguised and strict": {"strict", otherHints, nil, "disguised", "Sec-CH-UA", refused},

		"flagged as disguised": {"", otherHints, nil, "served", "Sec-CH-UA", args("on disguised block", banCommand)},
		"flagged as heavy":     {"heavy 3/10m\non heavy flag", reader, takes(4), "served", "3 pages within 10m (`heavy`)", args("on heavy block", banCommand)},
		"flagged as unread":    {"", polite, takes(10), "served", "has not fetched", args("deny gatekeeper_bot name HeronBot", banCommand)},
		"where bans are off":   {"on banned off", curl, nil, "served", "flagged it as anonymous", args("on anonymous block", "deny client_ip ADDR")},
	}
}

var (
	pasteable    = regexp.MustCompile(`(?m)^  (?:To |Or |This site ).*: (.+)$`)
	replacedLine = regexp.MustCompile("in place of (?:the|any) `([a-z_ ]+)` line")
)

// adviceOn returns the lines of advice on a client's requests, each with the part of it that is to be pasted.
func adviceOn(told string) (advice [][]string) {
	_, told, _ = strings.Cut(told, "Reference: ")
	return pasteable.FindAllStringSubmatch(told, -1)
}

func adviceConfig(options string) string {
	return "http:// {\ngatekeeper {\n" + options + "\n}\nrespond /robots.txt `Content-Signal: ai-train=no\n" + robots + "`\n" +
		"@page not path /robots.txt\nheader @page Content-Type text/html\nrespond page\n}\n"
}

// paste does as a line of advice says, and returns the gatekeeper block's options afterwards.
func paste(t *testing.T, c *gt.Caddy, options string, advice []string) string {
	t.Helper()
	if strings.HasPrefix(advice[1], "caddy ") {
		caddy := c.Command()
		shell := exec.Command("sh", "-c", `caddy() { "$0" "$@"; }; `+advice[1], caddy.Path)
		shell.Env, shell.Dir = caddy.Env, caddy.Dir
		if result := gt.Run(t, shell); result.Status != 0 || result.Err != "" {
			t.Errorf("%s: %+v", advice[1], result)
		}
		return options
	}
	if replaced := replacedLine.FindStringSubmatch(advice[0]); replaced != nil {
		options = regexp.MustCompile(`(?m)^`+replaced[1]+`.*$`).ReplaceAllString(options, "")
	}
	options += "\n" + advice[1]
	c.Caddyfile = adviceConfig(options)
	c.Reload()
	return options
}

func TestEachLineThatWhyGivesHasItsEffect(t *testing.T) {
	t.Parallel()
	c, clients := start(t, adviceConfig("")), 0
	for name, tc := range adviceCases() {
		// Each line is tried by itself, on a client of its own.
		for i, line := range tc.advice {
			clients++
			request := tc.request
			request.From = fmt.Sprint("198.51.100.", clients)
			advice := provoke(t, c, name, tc, request)
			paste(t, c, tc.options, advice[i])
			if got, want := c.Do(request).Outcome(), effectOf(line); got != want {
				t.Errorf("%s: after %q the client is %s, want %s", name, advice[i][0], got, want)
			}
		}
	}
}

// provoke has the client meet its reason, and returns why's advice, which must be the case's.
func provoke(t *testing.T, c *gt.Caddy, name string, tc adviceCase, request gt.Request) [][]string {
	if config := adviceConfig(tc.options); c.Caddyfile != config {
		c.Caddyfile = config
		c.Reload()
	}
	c.DNS.Host("host."+strings.ReplaceAll(request.From, ".", "-")+".example", request.From)
	c.Do(gt.Person("192.0.2.1", "/open")) // shows that fetch metadata gets through the proxy
	if tc.before != nil {
		tc.before(c, request)
	}
	query := request.From
	if id := c.Expect(tc.outcome, request).Header.Get("Gatekeeper-Id"); id != "" {
		query = "Reference: " + id
	}
	told := c.Gatekeeper("why", query)
	reverseDNS := "Its reverse DNS name is host.198-51-100-"
	if tc.outcome == "no_rdns" || tc.outcome == "proof_unavailable" {
		reverseDNS = "No reverse DNS name was found"
	}
	gt.Contains(t, told, tc.cause, reverseDNS)
	var lines []string
	advice := adviceOn(told)
	for _, line := range advice {
		lines = append(lines, strings.ReplaceAll(line[1], request.From, "ADDR"))
	}
	if !slices.Equal(lines, tc.advice) {
		t.Fatalf("%s: want the advice %q in:\n%s", name, tc.advice, told)
	}
	return advice
}

func effectOf(line string) string {
	switch words := strings.Fields(line); {
	case line == banCommand:
		return "banned"
	case words[0] == "deny":
		return "denied"
	case words[0] == "on" && words[2] == "block":
		return words[1]
	}
	return "served"
}

func TestWhyOnASiteThatOnlyObserves(t *testing.T) {
	t.Parallel()
	c, request := start(t, adviceConfig("observe")), bot(gt.GPTBot, stranger, "/")
	c.Expect("served", request)
	told := c.Gatekeeper("why", stranger)
	gt.Contains(t, told, "would have refused")
	expectCount(t, told, "gatekeeper ban", 0)
	advice := adviceOn(told)
	paste(t, c, "observe", advice[len(advice)-1])
	c.Expect("disallowed", request)
}

func TestAHostNameStaysTextInAPastedCommand(t *testing.T) {
	t.Parallel()
	c := start(t, adviceConfig(""))
	request := bot(gt.GPTBot, "2001:db8::1", "/").On("a';b&$(c)*.test")
	c.Expect("disallowed", request)
	paste(t, c, "", adviceOn(c.Gatekeeper("why", request.From))[0])
	c.Expect("served", request)
	c.Expect("disallowed", request.On("site.test"))
}
