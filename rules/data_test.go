package rules

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// dataPath finds third-party test data, which cannot be shipped with the project.
func dataPath(t *testing.T, name string) string {
	t.Helper()
	dir := os.Getenv("GATEKEEPER_TEST_DATA")
	if dir == "" {
		t.Skip("GATEKEEPER_TEST_DATA is not set")
	}
	return filepath.Join(dir, name)
}

// decidedAgainst matches the cases that we fail on purpose. Those on paths
// predate RFC 9309, under which "/%62%61%7A" is "/baz" and "/%E3%83%84" is "/ツ".
// Those on names cut "Foo Bar" to "Foo"; here a first word never refuses.
var decidedAgainst = regexp.MustCompile(`^(non-ascii-paths/(2/2|3/2|4/1)|user-agent-name/(1/2|[234]/[34]))$`)

func TestGoogleConformanceCases(t *testing.T) {
	data, err := os.ReadFile(dataPath(t, "robots-spec-cases.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	standard := 0
	for line := range bytes.Lines(data) {
		var c struct {
			ID, Kind, Agent, URL string
			Robots               []byte `json:"robots_b64"`
			Allowed              bool
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		got := Parse(c.Robots).Allowed(c.Agent, c.URL)
		if want := c.Allowed != decidedAgainst.MatchString(c.ID); got != want {
			t.Errorf("%s: allowed = %v", c.ID, got)
		}
		if c.Kind == "standard" && got == c.Allowed {
			standard++
		}
	}
	if standard != 121 {
		t.Errorf("%d standard cases pass, want 121", standard)
	}
}

func TestRealFiles(t *testing.T) {
	names, _ := filepath.Glob(dataPath(t, "robots/*"))
	if len(names) == 0 {
		t.Fatal("no files")
	}
	for _, name := range names {
		body, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		all := rulesOf(body)
		for i := 0; i < len(all.patterns); i += 1 + len(all.patterns)/32 {
			if url := strings.NewReplacer("*", "x/y", "$", "").Replace(all.patterns[i].text); !all.agree(url) {
				t.Errorf("%s: the tree and its patterns differ for %q", name, url)
			}
		}
	}
}

// A URL that leads into a real file's wildcards, and is then padded, must not use up the budget.
func TestPaddingDoesNotDefeatRealFiles(t *testing.T) {
	names, _ := filepath.Glob(dataPath(t, "robots/*"))
	bare := strings.NewReplacer("*", "", "$", "")
	for _, name := range names {
		body, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		g := Parse(body).Group("*")
		if g == nil {
			continue
		}
		url := "/"
		for _, p := range rulesOf(body).patterns {
			if strings.Contains(p.text, "*") {
				url += bare.Replace(p.text)
			}
		}
		for _, padding := range []string{"/", "?", "=", "&", ".", "-", url} {
			if !g.search(access, url+strings.Repeat(padding, (64<<10)/len(padding)), new(ranks)) {
				t.Errorf("%s: gave up on a URL padded with %.9q", name, padding)
			}
		}
	}
}
