package caddyfile_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	_ "github.com/caddyserver/caddy/v2/modules/standard"
	"github.com/google/go-cmp/cmp"

	_ "github.com/caddygatekeeper/caddy-gatekeeper"
)

var update = flag.Bool("update", false, "rewrite the golden JSON")

func adapt(caddyfile string) ([]byte, error) {
	adapted, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(caddyfile), map[string]any{"filename": "Caddyfile"})
	return adapted, err
}

// The golden file is the promised JSON form: a name in it may be added to, never changed.
func TestEveryOptionHasItsJSONForm(t *testing.T) {
	const golden = "testdata/everything.json"
	caddyfile, err := os.ReadFile("testdata/everything.Caddyfile")
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean": string(caddyfile), "from Notepad": "\ufeff" + strings.ReplaceAll(string(caddyfile), "\n", "\r\n"),
	} {
		adapted, err := adapt(text)
		var got bytes.Buffer
		if err == nil {
			err = json.Indent(&got, append(adapted, '\n'), "", "\t")
		}
		if err == nil && *update {
			err = os.WriteFile(golden, got.Bytes(), 0o644)
		}
		if err != nil {
			t.Fatal(name, err)
		}
		want, _ := os.ReadFile(golden)
		if diff := cmp.Diff(strings.ReplaceAll(string(want), "\r", ""), got.String()); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func inDirective(lines string) string { return ":80 {\ngatekeeper {\n" + lines + "\n}\n}\n" }
func inGlobal(lines string) string    { return "{\ngatekeeper {\n" + lines + "\n}\n}\n" }

func TestABadConfigNamesItsLineAndWhatIsAccepted(t *testing.T) {
	for _, c := range []struct{ caddyfile, line, says string }{
		{inDirective("obsrve"), "3", "accepted: observe, enforce, strict, robots_file"},
		{inDirective("observe yes"), "3", "accepted: observe"},
		{inDirective("strict\nstrict"), "4", "strict is given twice"},
		{inDirective("observe\nenforce"), "4", "accepted: one of them"},
		{inDirective("opt_out search"), "3", "every search engine"},
		{inDirective("opt_out ai"), "3", "ai-training"},
		{inDirective("probe /*"), "3", "would catch the site's readers"},
		{inDirective("scraping off"), "3", "accepted: scraping { pages, run, disallowed_run }"},
		{inDirective("scraping {\nrun 0\n}"), "4", "a whole number from 1"},
		{inDirective("robots_file"), "3", "accepted: robots_file PATH"},
		{inDirective("robots_file a {\nb\n}"), "3", "accepted: robots_file PATH"},
		{inDirective("robots_refresh 0s"), "3", "a positive length of time"},
		{inDirective("allow"), "3", "MATCHER_DEFINITION"},
		{inDirective("deny {\n}"), "3", "MATCHER_DEFINITION"},
		{inDirective("deny *"), "3", "MATCHER_DEFINITION"},
		{inDirective("allow /a /b"), "3", "allow path /a/*"},
		{inDirective("allow @missing"), "3", "@missing"},
		{inDirective("allow paths /a"), "3", "paths"},
		{inDirective("deny gatekeeper_bot purpose ai"), "3", "ai-training"},
		{inDirective("deny gatekeeper_bot GPTBot"), "3", "accepted: name NAME..."},
		{inDirective("deny gatekeeper_bot name"), "3", "accepted: name NAME..."},
		{inDirective("deny gatekeeper_bot {\nverified yes\n}"), "4", "accepted: name NAME..."},
		{inDirective("on toofast block"), "3", "too_fast"},
		{inDirective("on heavy deny"), "3", "accepted: block, flag, off"},
		{inDirective("on heavy flag\non heavy off"), "4", "on heavy is given twice"},
		{inDirective("exempt none feed"), "3", "or none, alone"},
		{inDirective("contact javascript:alert(1)"), "3", "an e-mail address"},
		{inDirective("feed_url feed.xml"), "3", "accepted: a path"},
		{inDirective("refuse_with 404"), "3", "accepted: page, error"},
		{inDirective("ban"), "3", "accepted: ban off"},
		{inDirective("ban on"), "3", "accepted: ban off"},
		{inDirective("ban {\nafter 10\n}"), "4", "COUNT/DURATION"},
		{inDirective("ban {\nscope world\n}"), "4", "accepted: site, server"},
		{inDirective("ban {\nfor 2d\nmax 1h\n}"), "3", "for (2d) is longer than max (1h)"},
		{inDirective("trap bait"), "3", "such as /trap/*"},
		{inDirective("trap /*"), "3", "would catch the site's readers"},
		{inDirective("heavy 0/1m"), "3", "a count from 1"},
		{inDirective("swarm on"), "3", "or always"},
		{":80 {\ngatekeeper observe\n}", "2", "with any options in a block"},
		{":80 {\ngatekeeper /srv/robots.txt\n}", "2", "robots_file /srv/robots.txt"},
		{":80 {\ngatekeeper_dashboard {\nopen\n}\n}", "3", "accepted: all_sites, no_auth"},
		{inGlobal("observe"), "3", "accepted: defaults, resolvers, verify_timeout"},
		{inGlobal("resolvers 1.2.3"), "3", "1.2.3"},
		{inGlobal("catalog_downloads no"), "3", "on|off"},
		{inGlobal("max_clients lots"), "3", "a whole number"},
		{inGlobal("store bolt"), "3", "file [PATH], memory, redis URL"},
		{inGlobal("store memory big"), "3", "file [PATH], memory, redis URL"},
		{inGlobal("store redis"), "3", "file [PATH], memory, redis URL"},
		{inGlobal("store redis http://:hunter2@host"), "3", "redis://"},
		{inGlobal("report {\nevery 1h\n}"), "3", "to DIR, webhook URL"},
		{inGlobal("report {\nwebhook hooks.example/hunter2\n}"), "4", "https://"},
		{inGlobal("crawler"), "3", "crawler NAME"},
		{inGlobal("crawler A {\ndns com\n}"), "4", "a domain such as"},
		{inGlobal("crawler A {\naddresses 192.0.2.0/33\n}"), "4", "CIDR"},
		{inGlobal("crawler A {\naddress_list list.txt\n}"), "4", "https://"},
		{inGlobal("crawler A {\npurpose spying\n}"), "4", "ai-training"},
		{inGlobal("crawler OneBot\ncrawler onebot"), "4", "given twice"},
		{inGlobal("crawler OneBot {\ntoken Mozilla\n}"), "3", "Mozilla"},
		{"{\ngatekeeper\ngatekeeper\n}", "3", "given twice"},
	} {
		_, err := adapt(c.caddyfile)
		if err == nil || !strings.Contains(err.Error(), c.says) || !strings.Contains(err.Error(), "Caddyfile:"+c.line) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q:\ngot  %v\nwant %q at line %s", c.caddyfile, err, c.says, c.line)
		}
	}
}

func FuzzOptions(f *testing.F) {
	for _, seed := range []string{"observe", "ban {\nafter 1/1s\n}", "allow gatekeeper_bot name a", "crawler A {\ndns a.b\n}", "store file a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		if strings.Contains(lines, "import") {
			t.Skip("it would read this machine's files")
		}
		for _, caddyfile := range []string{inDirective(lines), inGlobal(lines)} {
			if adapted, err := adapt(caddyfile); err == nil && !json.Valid(adapted) {
				t.Errorf("%q gives %s", lines, adapted)
			}
		}
	})
}

func TestACrawlerNamedLikeABrowserMayGiveItsTokenLast(t *testing.T) {
	if _, err := adapt(inGlobal("crawler Orion {\ndns crawl.orion.example\ntoken OrionFetch\n}")); err != nil {
		t.Error(err)
	}
}
