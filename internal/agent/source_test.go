package agent

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	heronJSON = `{
  "HeronBot": {"operator": "Heron", "function": "AI Data Scrapers"},
  "HeronBot/2.0": {"function": "AI Assistants"},
  "Egret-User": {"function": "AI Assistants"},
  "Ibis": {"function": "AI Search Crawlers"},
  "Stork": {"function": "Research, and training of search models"},
  "GPTBot": {"function": "AI Assistants"},
  "Code": {"function": "AI Coding Agents", "has_name_and_version": true},
  "Spider": {"function": "AI Data Scrapers"},
  "Firefox": {"function": "AI Agents"},
  "x\nDisallow: /": {"function": "AI Agents"}
}`
	heronTOML = `[[group]]
purpose = "ai-training"
dns = ["heron.example"]
complete = "dns"
names = ["Googlebot", "Yandex", "GPTBot2"]
bots = [
  { name = "HeronBot", tokens = ["Wader", "Safari", "bingbot"], robots = ["HeronBot", "Googlebot"], fallbacks = ["bingbot"], training_token = "Slurp" },
  { name = "Avocet", purpose = "feed" },
]
`
	editor = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Code/1.99.0 Chrome/132.0.0.0 Electron/34.3.2 Safari/537.36"
)

func load(tb testing.TB, c *Catalog, n int, body string) SourceSummary {
	tb.Helper()
	summary, err := c.LoadSource(n, []byte(body))
	if err != nil {
		tb.Fatal(err)
	}
	return summary
}

func expectIdentities(t *testing.T, c *Catalog, site *Names, want map[string]string) {
	t.Helper()
	for ua, want := range want {
		if got := summary(c.Classify(ua, site)); got != want {
			t.Errorf("%q is %q, want %q", ua, got, want)
		}
	}
}

func TestARobotsJSONAddsItsUnknownNames(t *testing.T) {
	c := newCatalog(t)
	if got := load(t, c, 0, heronJSON); got.Added != 5 || len(got.Unfit) != 3 {
		t.Errorf("%+v", got)
	}
	expectIdentities(t, c, NewNames(c.OptOutTokens([]Purpose{AITraining, AIUser})), map[string]string{
		"Mozilla/5.0 (compatible; HeronBot/1.0)": "crawler ai-training HeronBot v1.0 listed robots=HeronBot says-bot",
		chrome + " HeronBot/1.0":                 "crawler ai-training HeronBot v1.0 listed robots=HeronBot says-bot",
		"egret-user":                             "crawler ai-user Egret-User listed robots=Egret-User",
		"python-requests/2.32 Ibis/3":            "crawler ai-search Ibis v3 listed",
		"Stork/1":                                "crawler ai-training Stork v1 listed robots=Stork",
		"GPTBot/1.2":                             "crawler ai-training GPTBot v1.2 listed robots=GPTBot says-bot",
		"Acme Spider":                            "crawler other Acme Spider says-bot",
		"Stork/7 CFNetwork/1.0 Darwin/24.0":      "helper tool Stork v7 own-device",
		"AcmeFeedReader/1.0 Stork/1":             "helper feed AcmeFeedReader v1.0",
		editor:                                   "person",
	})
}

func TestASourceGivesNoProofAndNobodysGroup(t *testing.T) {
	c := newCatalog(t)
	google := *c.Lookup("Googlebot")
	if got := load(t, c, 0, heronTOML); got.Added != 2 || !slices.Equal(got.Unproved, []string{"HeronBot", "Avocet"}) {
		t.Errorf("%+v", got)
	}
	if e := c.Lookup("HeronBot"); e.Verifiable() || e.Refutable() || len(e.RobotsNames) != 1 || e.FallbackNames != nil || e.TrainingToken != "" {
		t.Errorf("%+v", e)
	}
	if e := c.Lookup("Googlebot"); e.Purpose != Search || !slices.Equal(e.DNS, google.DNS) || c.Lookup("Yandex") != nil {
		t.Errorf("%+v", e)
	}
	expectIdentities(t, c, nil, map[string]string{
		"Wader/2":     "crawler ai-training HeronBot v2 listed",
		"Avocet/1":    "helper feed Avocet v1 listed",
		"bingbot/2.0": "crawler search bingbot v2.0 listed says-bot",
	})
}

func TestSourcesAreReplacedOneByOne(t *testing.T) {
	c := newCatalog(t)
	load(t, c, 1, heronJSON)
	load(t, c, 0, "[[group]]\nnames = [\"Ibis\"]")
	if c.Lookup("Ibis").Purpose != Other || c.Lookup("Stork") == nil {
		t.Error("the first source should win, and the second stay")
	}
	load(t, c, 1, `{"Crane": {"operator": "Crane"}}`)
	if c.Lookup("Stork") != nil || c.Lookup("Crane") == nil {
		t.Error("a new copy should replace the old")
	}
}

func TestABadSourceChangesNothing(t *testing.T) {
	c := newCatalog(t)
	load(t, c, 0, heronJSON)
	for body, says := range map[string]string{
		"":                             "names no bot",
		"{}":                           "names no bot",
		"# nothing yet":                "names no bot",
		"<!doctype html>":              "neither",
		"User-agent: GPTBot":           "neither",
		heronJSON[:200]:                "unexpected end",
		`{"error": {"code": 404}}`:     `"operator"`,
		"[[group]]\nname = [\"A\"]":    "unknown key group.name",
		"[[group]]\npurpose = \"bad\"": "unknown purpose",
		"[[group]]\nnames = [" + strings.Repeat(`"Tern",`, maxSourceBots+1) + "]": "more than 5000",
	} {
		if _, err := c.LoadSource(0, []byte(body)); err == nil || !strings.Contains(err.Error(), says) || c.Lookup("Stork") == nil {
			t.Errorf("%.40q: got %v, want %q and the last good copy", body, err, says)
		}
	}
}

func TestASourceIsReadAsWindowsSavesIt(t *testing.T) {
	for _, clean := range []string{heronJSON, heronTOML} {
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		want := load(t, newCatalog(t), 0, clean).Added
		for _, saved := range []string{"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), wide} {
			if got := load(t, newCatalog(t), 0, saved).Added; got != want {
				t.Errorf("%.20q adds %d bots, want %d", saved, got, want)
			}
		}
	}
}

// The worst source there is names every word that people send, and the owner opts out of them all.
func TestNoSourceMakesABotOfAPerson(t *testing.T) {
	agents := append(people(t), editor)
	if os.Getenv("GATEKEEPER_TEST_DATA") != "" {
		agents = append(agents, readLines(t, corpusPath(t, "agents/people.txt"))...)
	}
	plain := newCatalog(t)
	for some := range slices.Chunk(agents, 200) {
		var source strings.Builder
		source.WriteString("[[group]]\npurpose = \"ai-training\"\nnames = [")
		for _, word := range slices.Compact(slices.Sorted(slices.Values(strings.FieldsFunc(strings.Join(some, " "),
			func(r rune) bool { return r > 'z' || !isAlnum(byte(r)) && !isJoiner(byte(r)) })))) {
			fmt.Fprintf(&source, "%q,", word)
		}
		c := newCatalog(t)
		if load(t, c, 0, source.String()+"]").Added == 0 {
			t.Fatal("no word was taken for a name")
		}
		site, without := NewNames(c.OptOutTokens([]Purpose{AITraining})), NewNames(plain.OptOutTokens([]Purpose{AITraining}))
		for _, ua := range some {
			if id := c.Classify(ua, site); id.Kind != Person && plain.Classify(ua, without).Kind == Person {
				t.Errorf("%q becomes %s", ua, summary(id))
			}
		}
	}
}

func FuzzLoadSource(f *testing.F) {
	f.Add(heronJSON)
	f.Add(heronTOML)
	c := newCatalog(f)
	builtIn := len(c.Entries())
	f.Fuzz(func(t *testing.T, body string) {
		if _, err := c.LoadSource(0, []byte(body)); err != nil {
			return
		}
		for _, e := range c.Entries()[builtIn:] {
			if e.Verifiable() || c.Lookup(e.Name) != e || strings.ContainsAny(strings.Join(e.RobotsNames, e.TrainingToken)+e.TrainingToken, "\r\n#*") {
				t.Errorf("%+v", e)
			}
		}
		site := NewNames(c.OptOutTokens(allPurposes()))
		if c.Classify(inApp, site).Kind != Person || c.Classify(editor, site).Kind != Person || c.Classify(googlebot, site).Name != "Googlebot" {
			t.Error("a person or Googlebot has become something else")
		}
	})
}
