package traffic

import (
	"math/rand/v2"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

const (
	// Host is the site's name.
	Host = "www.example.test"
	// Style is the style sheet of its pages.
	Style = "/site.css"
	// Trap is a path that Robots disallows and nothing links to.
	Trap = "/honeypot/"
)

// Robots is the robots.txt of a shop with a blog.
const Robots = `User-agent: *
Disallow: /admin/
Allow: /admin/ajax.php
Disallow: /account/
Disallow: /api/
Disallow: /cart
Disallow: /checkout
Disallow: /cgi-bin/
Disallow: /honeypot/
Disallow: /login
Disallow: /members/
Disallow: /orders/
Disallow: /print/
Disallow: /private/
Disallow: /search
Disallow: /tmp/
Disallow: /wishlist
Disallow: /*?sort=
Disallow: /*&filter=
Disallow: /*/preview/
Disallow: /*.pdf$

User-agent: Googlebot
Disallow: /admin/
Disallow: /account/
Disallow: /cart
Disallow: /checkout
Disallow: /honeypot/
Disallow: /private/
Disallow: /search
Disallow: /*?sort=
Disallow: /*/preview/

User-agent: PacedBot
Crawl-delay: 10
Disallow: /private/

User-agent: GPTBot
User-agent: ClaudeBot
User-agent: CCBot
User-agent: Bytespider
User-agent: Google-Extended
User-agent: meta-externalagent
Disallow: /

Sitemap: https://www.example.test/sitemap.xml
`

// letters draws from only four, so that a long URL holds nearly every short run.
func letters(random *rand.Rand, n int) string {
	run := make([]byte, n)
	for i := range run {
		run[i] = "abcd"[random.IntN(4)]
	}
	return string(run)
}

// WildcardRobots returns a robots.txt of just under size bytes. A URL of
// LongURLs matches each rule up to its last part, so none can be dropped early.
func WildcardRobots(size int) string {
	const last, longestRule = "Disallow: /*closed$\n", 64
	random := rand.New(rand.NewPCG(1, 1))
	var file strings.Builder
	file.WriteString("User-agent: *\n")
	for file.Len() < min(size, rules.MaxSize)-len(last)-longestRule {
		file.WriteString("Disallow: /")
		for range 5 {
			file.WriteString("*" + letters(random, 2+random.IntN(3)))
		}
		file.WriteString("*" + letters(random, 4) + "z\n")
	}
	return file.String() + last
}

// LongURLs asks for URLs of size bytes. Only the last rule of WildcardRobots
// disallows any, and that is every other one.
func LongURLs(size int) Source {
	random := rand.New(rand.NewPCG(2, 2))
	stems := make([]string, 61)
	for i := range stems {
		stems[i] = "/" + letters(random, size-len("/closed"))
	}
	return func(i int) Request {
		r := namedBot(i)
		if r.Target = stems[i%len(stems)] + "opened"; i%2 == 1 {
			r.Target, r.Want = stems[i%len(stems)]+"closed", forbidden("disallowed")
		}
		return r
	}
}
