package rules

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
)

// hostileFiles each make one line, or a few, from a counter.
var hostileFiles = map[string]func(i int) string{
	"one scan a rule": func(i int) string { return fmt.Sprintf("Disallow: /*a*aaaaaaaa%d*z\n", i) },
	"nested words":    func(i int) string { return "Disallow: /*" + strings.Repeat("a", i+1) + "*z\n" },
	"many stars":      func(i int) string { return fmt.Sprintf("Disallow: /%s*z%d\n", strings.Repeat("*a", 4000), i) },
	"many live stars": func(i int) string {
		return "Disallow: /*" + strings.NewReplacer("0", "a*", "1", "aa*").Replace(fmt.Sprintf("%b", i)) + "az\n"
	},
	"many sections": func(i int) string { return fmt.Sprintf("User-agent: *\nUser-agent: b%d\nDisallow: /*a*z\n", i) },
	"many signals":  func(i int) string { return fmt.Sprintf("User-agent: b%d\nContent-Usage: /*a%d*z search=n\n", i, i) },
	"many ties": func(i int) string {
		if i < 10000 {
			return fmt.Sprintf("User-agent: b%d\n", i)
		}
		return fmt.Sprintf("Disallow: /%d\nAllow: /%d\n", i, i)
	},
	"shared rules": func(i int) string {
		if i < 10000 {
			return fmt.Sprintf("User-agent: b%d c\n", i)
		}
		return fmt.Sprintf("Disallow: /*a%d*z\n", i)
	},
}

func fill(size int, lines func(int) string) []byte {
	body := []byte("User-agent: *\n")
	for i := 0; len(body) < size; i++ {
		body = append(body, lines(i)...)
	}
	return body
}

var longURL = "/" + strings.Repeat("a", 8<<10)

func TestConcurrentSearchesFindEveryNestedWord(t *testing.T) {
	g := Parse(fill(40<<10, hostileFiles["nested words"])).Group("*")
	var wg sync.WaitGroup
	for start := range 4 {
		wg.Go(func() {
			for n := 1 + start; n < 250; n += 4 {
				url := "/" + strings.Repeat(strings.Repeat("a", n)+"b", 3) + "z"
				if _, got := g.Match(url); got.Line != n+1 {
					t.Errorf("runs of %d match line %d", n, got.Line)
				}
			}
		})
	}
	wg.Wait()
}

func TestGivingUpRefusesOnlyWhatIsCertain(t *testing.T) {
	for name, lines := range hostileFiles {
		for rules, want := range map[string]bool{"Disallow: /aa\n": false, "Disallow: /aa\nAllow: /*b*c\n": true} {
			body := append(fill(MaxSize/2, lines), "User-agent: *\n"+rules...)
			if got := Parse(body).Allowed("*", longURL+"bc"); got != want {
				t.Errorf("%s with %q: allowed = %v", name, rules, got)
			}
		}
	}
}

func TestRequestPathDoesNotAllocate(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector empties pools at random")
	}
	f := parseLines("Disallow: /*é; Disallow: /" + strings.Repeat("*a", 40) + "; Request-rate: 1/5 0100-0200; Content-Signal: /*a ai-train=no; User-agent: Bot x; Allow: /a")
	longName, escaped := strings.Repeat("N", 300), strings.Repeat("/é%61", 2000)
	allocs := testing.AllocsPerRun(50, func() {
		for _, agent := range []string{"BOT", "Bot X", longName} {
			f.Names(agent)
			f.Group(agent).Interval(time.Time{})
			for _, url := range []string{"/a", "https://h?q", escaped, longURL} {
				f.Allowed(agent, url)
				f.Group(agent).Permits(AITraining, url)
			}
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

// BenchmarkHostile doubles the file and the URL together, so the time doubles
// if it is linear, and quadruples if it follows their product.
func BenchmarkHostile(b *testing.B) {
	for name, lines := range hostileFiles {
		for _, part := range []int{2, 1} {
			g, url := Parse(fill(MaxSize/part, lines)).Group("*"), longURL[:len(longURL)/part]
			b.Run(fmt.Sprintf("%s/%dKiB", name, MaxSize>>10/part), func(b *testing.B) {
				g.Match(url)
				for b.Loop() {
					g.Match(url)
				}
			})
		}
	}
}
