// Package peers measures this project's packages beside the libraries that
// would otherwise do their work.
package peers

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/temoto/robotstxt"

	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

var pathWords = strings.Fields(`about account admin api archive article assets author blog calendar cart category
	checkout comments docs download events export feed files forum gallery help images jobs login media members news
	orders pages photos print private products profile reviews search settings shop static support tags user video wiki`)

// site makes up a robots.txt group and the URLs that a crawler asks for.
type site struct{ *rand.Rand }

func (s site) word() string { return pathWords[s.IntN(len(pathWords))] }

func (s site) page() string {
	url := fmt.Sprintf("/%s/%s-%s-%d", s.word(), s.word(), s.word(), s.IntN(10000))
	switch s.IntN(20) {
	case 0:
		return url + "/caf%C3%A9"
	case 1, 2, 3:
		return url + ".html"
	case 4, 5, 6, 7:
		return fmt.Sprintf("%s?%s=%d", url, s.word(), s.IntN(100))
	}
	return url
}

// pattern returns the path of rule i, and a URL that it matches. Every fifth
// has a wildcard, in the four shapes that are common in real files.
func (s site) pattern(i int) (path, url string) {
	name := fmt.Sprint(s.word(), i)
	if i%5 != 4 {
		path = "/" + name
		if s.IntN(2) == 0 {
			path = "/" + s.word() + path
		}
		return path + "/", path + s.page()
	}
	switch i / 5 % 4 {
	case 0:
		return "/*?" + name + "=", fmt.Sprintf("/%s/%s?%s=1", s.word(), s.word(), name)
	case 1:
		return "/*." + name + "$", fmt.Sprintf("/%s/%s.%s", s.word(), s.word(), name)
	case 2:
		dir := "/" + s.word()
		return dir + "/*/" + name, dir + "/" + s.word() + "/" + name
	default:
		return "/*/" + name + "/", "/" + s.word() + "/" + name + s.page()
	}
}

// workload returns a file of n rules and 1,024 URLs, a third of which are made
// to match a rule.
func workload(n int) (body []byte, urls []string) {
	s := site{rand.New(rand.NewPCG(1, uint64(n)))}
	body = []byte("User-agent: *\n")
	matching := make([]string, n)
	for i := range n {
		key := "Disallow"
		if i%7 == 6 {
			key = "Allow"
		}
		var path string
		path, matching[i] = s.pattern(i)
		body = fmt.Appendf(body, "%s: %s\n", key, path)
	}
	for range 1024 {
		if s.IntN(3) == 0 {
			urls = append(urls, matching[s.IntN(n)])
		} else {
			urls = append(urls, s.page())
		}
	}
	return body, urls
}

func BenchmarkRulesMatch(b *testing.B) {
	for _, n := range []int{10, 300, 10000} {
		body, urls := workload(n)
		if len(body) > rules.MaxSize {
			b.Fatalf("%d rules take %d bytes, so only the peer would read them all", n, len(body))
		}
		ours := rules.Parse(body).Group("*")
		file, err := robotstxt.FromBytes(body)
		if err != nil {
			b.Fatal(err)
		}
		peer := file.FindGroup("*")

		b.Run(fmt.Sprintf("%d/ours", n), func(b *testing.B) {
			for i := uint(0); b.Loop(); i++ {
				ours.Match(urls[i%1024])
			}
		})
		b.Run(fmt.Sprintf("%d/peer", n), func(b *testing.B) {
			for i := uint(0); b.Loop(); i++ {
				peer.Test(urls[i%1024])
			}
		})
	}
}

// BenchmarkRulesParse parses and compiles every file in the directory robots
// under $GATEKEEPER_TEST_DATA. Both sides get the first 500 KiB of each.
func BenchmarkRulesParse(b *testing.B) {
	dir := os.Getenv("GATEKEEPER_TEST_DATA")
	if dir == "" {
		b.Skip("GATEKEEPER_TEST_DATA is not set")
	}
	names, _ := filepath.Glob(filepath.Join(dir, "robots", "*"))
	if len(names) == 0 {
		b.Fatalf("no files in %s/robots", dir)
	}
	var bodies [][]byte
	for _, name := range names {
		body, err := os.ReadFile(name)
		if err != nil {
			b.Fatal(err)
		}
		bodies = append(bodies, body[:min(len(body), rules.MaxSize)])
	}
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			for _, body := range bodies {
				rules.Parse(body)
			}
		}
	})
	b.Run("peer", func(b *testing.B) {
		for b.Loop() {
			for _, body := range bodies {
				// The peer rejects some real files, after it has read them.
				_, _ = robotstxt.FromBytes(body)
			}
		}
	})
}
