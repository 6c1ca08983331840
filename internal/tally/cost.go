package tally

import (
	"cmp"
	"math/bits"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/shape"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

const (
	// Past 2^exactBits requests in a shard between saves, shapes and networks are counted
	// from a sample, which thins out to one in maxWeight. So the busier the gate, the less they cost.
	exactBits = 12
	maxWeight = 32

	// MaxOpenings is how many Allow patterns a shape keeps. With that many, some may be missing.
	MaxOpenings = 12
)

// The names under which browsers have a share in a shape. No bot's name can be one of them.
const (
	UnprovenName = "(unproven browsers)"
	ImpostorName = "(bots posing as browsers)"
)

// Cost is what the requests of one shape or network took of the site.
type Cost struct {
	Served Load `json:"served,omitzero"`
	// Wanted is the part of Served that no rule should stop: readers, helpers, assets and feeds.
	Wanted Load `json:"wanted,omitzero"`
	// Observed is the part of Served that the gate would have refused.
	Observed Load `json:"observed,omitzero"`

	Readers  int64 `json:"readers,omitzero"`  // a part of Wanted's requests
	Crawlers int64 `json:"crawlers,omitzero"` // named ones; a part of the requests that are not Wanted
	// Pages that search engines sent browsers to. A swarm can forge that, so readers are counted apart.
	FromSearch        int64 `json:"from_search,omitzero"`
	ReadersFromSearch int64 `json:"readers_from_search,omitzero"`
	Challenged        int64 `json:"challenged,omitzero"`

	View bool `json:"view,omitzero"` // as in shape.Shape
	// Openings are the Allow patterns that would keep the shape's assets and feeds open.
	// The shape's own pattern is among them if nothing in their URLs tells them apart.
	Openings []string `json:"openings,omitempty"`
}

// Load is some requests, and the site's time for those whose time is known.
type Load struct {
	Requests int64         `json:"requests,omitzero"`
	Time     time.Duration `json:"time,omitzero"`
}

// Add adds more to l.
func (l *Load) Add(more Load) { l.Requests, l.Time = l.Requests+more.Requests, l.Time+more.Time }

// Mean is the time of one request.
func (l Load) Mean() time.Duration { return l.Time / time.Duration(max(l.Requests, 1)) }

// Bots is what crawlers, impostors and unproven browsers were served.
func (c *Cost) Bots() Load {
	return Load{max(0, c.Served.Requests-c.Wanted.Requests), max(0, c.Served.Time-c.Wanted.Time)}
}

// Add shares no memory with more.
func (c *Cost) Add(more *Cost) {
	c.Served.Add(more.Served)
	c.Wanted.Add(more.Wanted)
	c.Observed.Add(more.Observed)
	c.Readers += more.Readers
	c.Crawlers += more.Crawlers
	c.FromSearch += more.FromSearch
	c.ReadersFromSearch += more.ReadersFromSearch
	c.Challenged += more.Challenged
	c.View = c.View || more.View
	for _, pattern := range more.Openings {
		c.addOpening(pattern)
	}
}

func (c *Cost) addOpening(pattern string) {
	if len(c.Openings) < MaxOpenings && !slices.Contains(c.Openings, pattern) {
		c.Openings = append(c.Openings, strings.Clone(pattern))
	}
}

// costSample is where a request was counted, and what to add there if its browser turns out to be a reader's.
type costSample struct {
	rows       [2]*Row // its shape's and its network's
	load       Load
	fromSearch int64
}

func (s *costSample) credit(b *bucket) {
	for _, r := range s.rows {
		if r != nil {
			// The row itself may belong to an earlier bucket.
			b.row(r.Key).Cost.Add(&Cost{Wanted: s.load, Readers: s.load.Requests, ReadersFromSearch: s.fromSearch})
		}
	}
}

// weight returns how many requests this one stands for, which is zero if it is not in the sample.
func (e *entry) weight() int64 {
	if e.tally.replay || e.bucket.requests < 1<<exactBits {
		return 1
	}
	weight := min(uint64(1)<<bits.Len64(e.bucket.requests>>exactBits), maxWeight)
	if e.bucket.dice.Uint64()&(weight-1) != 0 {
		return 0
	}
	return int64(weight)
}

// countCost counts the request under its shape and its network.
func (e *entry) countCost() (sample costSample) {
	weight := e.weight()
	if weight == 0 {
		return sample
	}
	f, c, s := Figures{Requests: weight}, Cost{}, shape.Of(e.Target)
	opening, load := "", Load{weight, e.SiteTime * time.Duration(weight)}
	if c.View = s.View; e.Reasons.Has(reason.Challenged) {
		c.Challenged = weight
	}
	// What a replay refuses did reach the site, unless the log shows that it was refused then too.
	if e.Outcome == reason.Refused && (!e.tally.replay || e.Status == e.Reason.Status()) {
		f.Refused = weight
	} else {
		opening = e.opening(s)
		c = e.costOf(c, load, opening != "")
		sample.load, sample.fromSearch = Load{load.Requests - c.Wanted.Requests, load.Time - c.Wanted.Time}, c.FromSearch
	}
	if r := e.count(Key{Section: Shapes, Site: e.siteName, Detail: s.Pattern}, &f); r != nil {
		sample.rows[0] = r
		r.Cost.Add(&c)
		if opening != "" {
			r.Cost.addOpening(opening)
		} else if c.Bots().Requests > 0 {
			e.addBot(r, weight)
		}
	}
	if e.visitor == Helper || e.visitor == VerifiedCrawler {
		return sample
	}
	if n := e.tally.networks.Load().Lookup(e.Address); n.Number != 0 {
		if r := e.count(Key{Section: Networks, Site: e.siteName, Name: n.Number.String(), Detail: text.Shorten(n.Name, maxName)}, &f); r != nil {
			sample.rows[1] = r
			r.Cost.Add(&c)
		}
	}
	return sample
}

// costOf adds a served request to c.
func (e *entry) costOf(c Cost, load Load, assetOrFeed bool) Cost {
	if c.Served = load; e.Blocked {
		c.Observed = load
	}
	if e.visitor <= Unproven && fromSearch(e.Get(visit.Referer), e.Site.Name) {
		c.FromSearch = load.Requests
	}
	switch {
	case e.visitor == Reader:
		c.Wanted, c.Readers, c.ReadersFromSearch = load, load.Requests, c.FromSearch
	case e.visitor == Helper || assetOrFeed:
		c.Wanted = load
	case e.visitor > Helper:
		c.Crawlers = load.Requests
	}
	return c
}

// addBot notes who asked for a shape, and for what. A reader's URLs are never kept.
func (e *entry) addBot(r *Row, weight int64) {
	name := cmp.Or(e.RobotsName, e.Name)
	switch e.visitor {
	case Unproven:
		name = UnprovenName
	case Impostor:
		name = ImpostorName
	default:
	}
	r.addName(Share{Name: text.Shorten(name, maxName), Requests: weight})
	// The URLs show whether a view has many pages. They are not needed of articles, which a person may have asked for.
	if r.Cost.View && len(r.URLs) < maxSamples && r.Cost.Bots().Requests <= sampledRequests*weight {
		e.addURL(r)
	}
}

// opening returns the Allow pattern that a served asset or feed needs, and for anything else nothing.
func (e *entry) opening(s shape.Shape) string {
	if strings.HasPrefix(e.ContentType, "text/html") {
		return ""
	}
	name, _, _ := strings.Cut(e.Target, "?")
	mark := feedWord(e.Target)
	switch {
	case mark != "":
	// Where the type is not known, as in most logs, /blame/app.js is a page.
	case !e.GotPage() && (e.ContentType != "" || !s.View || e.visitor == Reader):
		if mark = path.Ext(name); !e.ForAsset() {
			return s.Pattern
		}
	case strings.Contains(e.ContentType, "rss") || strings.Contains(e.ContentType, "atom"):
		return s.Pattern
	default:
		return ""
	}
	// Only a view is closed in part.
	if !s.View {
		return s.Pattern
	}
	return s.Opening(e.Target, mark)
}

// feedWord returns the word, if any, by which a URL asks for a feed.
func feedWord(target string) string {
	for _, word := range [...]string{"feed", "atom", "rss"} {
		before, after, found := strings.Cut(target, word)
		if found && strings.ContainsAny(before[max(0, len(before)-1):], "/.?&=") && (after == "" || after[0] < 'a') {
			return word
		}
	}
	return ""
}

var searchEngines = []string{"google", "bing", "duckduckgo", "yahoo", "yandex", "baidu", "ecosia", "qwant", "startpage", "brave", "kagi", "naver", "seznam"}

// fromSearch reports whether a Referer is a search engine's, under any of its domains or apps.
func fromSearch(referer, site string) bool {
	_, rest, _ := strings.Cut(referer, "://")
	host, _, _ := strings.Cut(rest, "/")
	if strings.HasPrefix(host, site) {
		return false
	}
	for label := range strings.SplitSeq(host, ".") {
		if slices.Contains(searchEngines, label) {
			return true
		}
	}
	return false
}
