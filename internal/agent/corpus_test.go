package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// corpusPath locates third-party data that is not ours to ship.
// It holds agents/bots.txt and agents/people.txt, one User-Agent a line, and real robots.txt files under robots/.
func corpusPath(tb testing.TB, name string) string {
	tb.Helper()
	dir := os.Getenv("GATEKEEPER_TEST_DATA")
	if dir == "" {
		tb.Skip("GATEKEEPER_TEST_DATA is not set")
	}
	return filepath.Join(dir, name)
}

// TestAccuracy reports the halves apart: the rules were tuned on the even lines.
func TestAccuracy(t *testing.T) {
	c := newCatalog(t)
	for _, list := range []struct {
		file  string
		wrong Kind
		limit float64
	}{{"bots.txt", Person, 0.015}, {"people.txt", Crawler, 0.003}} {
		var counts [2][Crawler + 1]int
		lines := readLines(t, corpusPath(t, "agents/"+list.file))
		for i, ua := range lines {
			counts[(i+1)%2][c.Classify(ua, nil).Kind]++
		}
		for half, name := range []string{"even (tuned)", "odd (held out)"} {
			n := counts[half]
			t.Logf("%s, %s: %d people, %d helpers, %d crawlers; %.2f%% wrong", list.file, name,
				n[Person], n[Helper], n[Crawler], 100*float64(n[list.wrong])/float64(n[Person]+n[Helper]+n[Crawler]))
		}
		if wrong := counts[0][list.wrong] + counts[1][list.wrong]; float64(wrong) > list.limit*float64(len(lines)) {
			t.Errorf("%s: %d of %d taken for %s", list.file, wrong, len(lines), list.wrong)
		}
	}
}

func corpusRobotsNames(tb testing.TB) (names []string) {
	tb.Helper()
	files, err := filepath.Glob(corpusPath(tb, "robots/*"))
	if err != nil || len(files) == 0 {
		tb.Fatalf("no robots.txt files: %v", err)
	}
	for _, file := range files {
		for _, line := range readLines(tb, file) {
			line, _, _ = strings.Cut(line, "#")
			if key, name, ok := strings.Cut(line, ":"); ok && strings.EqualFold(strings.TrimSpace(key), "user-agent") {
				product, _, _ := strings.Cut(name, "/")
				names = append(names, strings.TrimSpace(name), strings.TrimSpace(product))
			}
		}
	}
	return names
}

func TestRealRobotsNamesLeavePeopleAlone(t *testing.T) {
	c, site := newCatalog(t), NewNames(append(corpusRobotsNames(t), carelessNames...))
	for _, ua := range append(people(t), readLines(t, corpusPath(t, "agents/people.txt"))...) {
		if id := c.Classify(ua, site); id.Kind != Person && c.Classify(ua, nil).Kind == Person {
			t.Errorf("%q becomes %s", ua, summary(id))
		}
	}
}

func TestTheNamesInAIRobotsTxtAreAIBots(t *testing.T) {
	// Names that no request bears, or that are too common a word to mean one bot.
	skip := []string{"Applebot-Extended", "Google-Extended", "ChatGPT Agent", "Code", "OpenAI", "Operator", "Spider"}
	// Search engines, a link preview, libraries and media monitors, which an opt-out of AI must not shut out.
	others := []string{"Applebot", "Bravebot", "PetalBot", "facebookexternalhit", "Lightpanda", "Scrapy", "Awario", "EchoboxBot", "WARDBot"}
	c := newCatalog(t)
	for _, line := range readLines(t, corpusPath(t, "robots/ai.robots.txt")) {
		name, ok := strings.CutPrefix(line, "User-agent: ")
		if !ok || slices.Contains(skip, name) {
			continue
		}
		if id := c.Classify(name, nil); id.Entry == nil || strings.HasPrefix(id.Purpose.String(), "ai-") == slices.Contains(others, name) {
			t.Errorf("%s is %s", name, summary(id))
		}
	}
}
