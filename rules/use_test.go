package rules

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPermits(t *testing.T) {
	const paths = "Content-Signal: search=yes, ai-train=no; Content-Signal: /m/ ai-input=no; Content-Usage: /p/ train-ai=y"
	const two = "Content-Signal: ai-train=no; User-agent: b; Content-Signal: ai-input=no; Disallow: /x"
	for _, c := range []struct {
		file, agent string
		use         Use
		url         string
		permitted   bool
		line        int
	}{
		{paths, "x", AITraining, "/", false, 2},
		{paths, "x", AITraining, "https://h/a?b", false, 2},
		{paths, "x", AITraining, "/robots.txt", true, 0},
		{paths, "x", AITraining, "/p/a", true, 4},
		{paths, "x", AITraining, "/m/a", true, 0},
		{paths, "x", AIInput, "/", true, 0},
		{paths, "x", AIInput, "/%6D/a", false, 3},
		{paths, "x", Search, "/", true, 2},
		{paths, "x", Use(9), "/", true, 0},
		{paths + "; User-agent: b; Allow: /", "b", AITraining, "/", true, 0},
		{"Disallow: /", "x", AITraining, "/", true, 0},
		{"Content-Usage: ai-use=n;a=b, search=n", "x", AIInput, "/", false, 2},
		{"Content-Usage: ai-use=n", "x", AIUserInput, "/", true, 0},
		{"Content-Usage: ai-use=n; Content-Signal: ai-input=no", "x", AIUserInput, "/", false, 3},
		{"Content-Usage: /a ai-use=n; Content-Signal: ai-input=no", "x", AIUserInput, "/a", false, 3},
		{"Content-Usage: /a ai-use=y; Content-Signal: ai-input=no", "x", AIUserInput, "/a", true, 2},
		{"Content-Usage: /*.pdf$\ttrain-ai=n", "x", AITraining, "/a.pdf", false, 2},
		{"Content-Usage: /*.pdf$\ttrain-ai=n", "x", AITraining, "/a.pdfs", true, 0},
		{"Content-Usage: train-ai=n, train-ai=y", "x", AITraining, "/", true, 2},
		{"Content-Usage: train-ai=y; Content-Signal: ai-train=no", "x", AITraining, "/", false, 3},
		{"Content-Signal: ai-train=no; Allow: /; User-agent: *; Content-Signal: ai-train=yes", "x", AITraining, "/", false, 2},
		{"Content-Signal: ai-train=maybe", "x", AITraining, "/", true, 0},
		{"Content-Signal: search=yes # ai-train=no", "x", AITraining, "/", true, 0},
		{"Content-Signal: docs/ ai-train=no", "x", AITraining, "/", true, 0},
		{"content-signals: Search = Yes;Train_AI=\"N\"", "x", AITraining, "/", false, 2},
		{"!Content-Signal: ai-train=no", "x", AITraining, "/", false, 1},
		{"!Content-Signal: ai-train=no; User-agent: b; Allow: /", "b", AITraining, "/", true, 0},
		{"!Content-Signal: ai-train=no; User-agent: b; Allow: /; User-agent: *; Allow: /", "x", AITraining, "/", false, 1},
		{two, "x", AITraining, "/", false, 2},
		{two, "x", AIInput, "/", true, 0},
		{two, "b", AITraining, "/", true, 0},
		{two, "b", AIInput, "/", false, 4},
		{"!User-agent: a b; Content-Signal: ai-train=no", "a", AITraining, "/", true, 0},
		{"Content-Signal: ai-train=no; User-agent: a b; Content-Signal: ai-train=yes", "a", AITraining, "/", true, 4},
	} {
		if got, rule := parseLines(c.file).Group(c.agent).Permits(c.use, c.url); got != c.permitted || rule.Line != c.line {
			t.Errorf("%q: %s, %v, %s: got %v by line %d, want %v by line %d", c.file, c.agent, c.use, c.url, got, rule.Line, c.permitted, c.line)
		}
	}
}

func TestPermitsAgreesWithSlowReading(t *testing.T) {
	seedRapid(t)
	rapid.Check(t, func(t *rapid.T) {
		url := "/" + joined(3, "a", "b").Draw(t, "url")
		var body strings.Builder
		// By agent: the longest matching path so far, and whether it said no.
		longest, refused := map[string]int{}, map[string]bool{}
		named := map[string]bool{}
		for range rapid.IntRange(1, 4).Draw(t, "groups") {
			agents := rapid.SliceOfN(rapid.SampledFrom([]string{"*", "a", "b"}), 1, 2).Draw(t, "agents")
			for _, agent := range agents {
				fmt.Fprintln(&body, "User-agent:", agent)
				named[agent] = true
			}
			for range rapid.IntRange(1, 3).Draw(t, "lines") {
				path := rapid.SampledFrom([]string{"", "/", "/a", "/b", "/ab"}).Draw(t, "path")
				says := rapid.SampledFrom([]string{"ai-train=no", "ai-train=yes", "search=no"}).Draw(t, "says")
				fmt.Fprintln(&body, "Content-Signal:", path, says)
				for _, agent := range agents {
					if strings.HasPrefix(url, path) && len(path) >= longest[agent] {
						refused[agent] = says == "ai-train=no" || refused[agent] && len(path) == longest[agent]
						longest[agent] = len(path)
					}
				}
			}
			body.WriteString(rapid.SampledFrom([]string{"", "Disallow: /\n", "Crawl-delay: 1\n"}).Draw(t, "end"))
		}
		f := Parse([]byte(body.String()))
		for _, agent := range []string{"a", "b", "c"} {
			want := refused[agent]
			if !named[agent] {
				want = refused["*"]
			}
			if permitted, _ := f.Group(agent).Permits(AITraining, url); permitted == want {
				t.Fatalf("Permits(%s, %s) = %v under\n%s", agent, url, permitted, &body)
			}
		}
	})
}

func FuzzSignal(f *testing.F) {
	f.Add("/a* Search = no;ai_train=N, use=full", "/a")
	f.Fuzz(func(t *testing.T, value, url string) {
		if strings.ContainsAny(value, "\r\n") || strings.Contains(lowerName(value), "agent") {
			return
		}
		file := Parse([]byte("User-agent: *\nContent-Signal: " + value + "\nUser-agent: b\nDisallow: /"))
		if !file.Allowed("x", url) {
			t.Error("a signal closed a URL")
		}
		for use := range useCount {
			if permitted, _ := file.Group("b").Permits(use, url); !permitted {
				t.Errorf("%v is refused to the next group", use)
			}
			if permitted, rule := file.Group("x").Permits(use, url); !permitted && (rule.Line != 2 || !strings.Contains(value, "=")) {
				t.Errorf("%v is refused by %+v", use, rule)
			}
		}
	})
}
