package advice

import (
	"cmp"
	"slices"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
)

// Challenge is a line that asks the browsers of a few networks to press Continue, and what it would have done.
type Challenge struct {
	Line     string  `json:"line"`
	Requests int64   `json:"requests"`
	Share    float64 `json:"share"`   // of the requests of unproven browsers and impostors
	Readers  int64   `json:"readers"` // requests of readers from there
}

// Networks returns a challenge if a few hosting networks make up most of one site's crawl under browsers' names.
// The database does not say which networks host servers, so it goes by where the site's readers are not.
// The shapes give the whole crawl, with its part in unknown networks. swarmed says that the gate has found a swarm.
func Networks(networks, shapes []*tally.Row, swarmed bool) *Challenge {
	const most = 5
	all := sumOf(shapes)
	crawl := all.Bots().Requests - all.Crawlers
	// Where nobody is ever seen to read, as when another host serves the images, the unproven are the site's people.
	if crawl < EnoughRequests || all.Readers == 0 && !swarmed {
		return nil
	}
	browsers := func(r *tally.Row) int64 { return r.Cost.Bots().Requests - r.Cost.Crawlers }
	c, covered := &Challenge{Line: "challenge gatekeeper_network"}, int64(0)
	busiest := slices.SortedStableFunc(slices.Values(networks), func(a, b *tally.Row) int { return cmp.Compare(browsers(b), browsers(a)) })
	for _, r := range busiest[:min(len(busiest), most)] {
		if n := browsers(r); n*20 >= crawl && r.Cost.Readers*100 <= n && r.Cost.Readers*20 <= all.Readers {
			if covered += n; r.Cost.Challenged == 0 {
				c.Line, c.Requests, c.Readers = c.Line+" "+r.Name, c.Requests+n, c.Readers+r.Cost.Readers
			}
		}
	}
	if c.Requests == 0 || covered*2 <= crawl {
		return nil
	}
	c.Share = min(1, float64(c.Requests)/float64(crawl))
	return c
}
