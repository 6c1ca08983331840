package advice

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/shape"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

const (
	// EnoughRequests is how many bots must have been served before there is anything to go by.
	EnoughRequests = 100
	// enoughArrivals from search engines show which shapes they send readers to.
	enoughArrivals = 20
	// A rule must have stopped fewestStopped requests, and saved one in smallestSaving of the site's work.
	fewestStopped  = 3
	smallestSaving = 500

	maxRules = 30
)

// Rule is a Disallow line, and what it would have done.
type Rule struct {
	Disallow string   `json:"disallow"`
	Allow    []string `json:"allow,omitempty"` // keeps assets and feeds open
	// UserAgents are the groups that need the line. A bot with a group of its own takes nothing from *.
	UserAgents []string `json:"user_agents"`

	Requests int64   `json:"requests"`
	Seconds  float64 `json:"seconds"`
	// Share is of the site's time, or of its requests where no time is known.
	Share float64 `json:"share"`
	// Stops is the busiest of those who made the requests.
	Stops []tally.Share `json:"stops"`
}

// traffic is the sum of some shapes.
type traffic struct {
	tally.Cost
	names map[string]int64
	urls  []string
}

func sumOf(shapes []*tally.Row) (t traffic) {
	t.names = map[string]int64{}
	for _, r := range shapes {
		t.Add(r.Cost)
		t.urls = append(t.urls, r.URLs...)
		for _, share := range r.Names {
			t.names[share.Name] += share.Requests
		}
	}
	return t
}

// site is all the shapes of one.
type site struct {
	traffic
	articles traffic // the shapes that search engines send readers to, but for the front page
}

// arrivals goes by readers alone where there are enough of them, since a swarm may claim to come from a search.
func (s *site) arrivals(c *tally.Cost) int64 {
	if s.ReadersFromSearch >= enoughArrivals {
		return c.ReadersFromSearch
	}
	return c.FromSearch
}

func (s *site) share(l tally.Load) float64 {
	if s.Served.Time > 0 {
		return float64(l.Time) / float64(s.Served.Time)
	}
	return float64(l.Requests) / float64(s.Served.Requests)
}

// isFound reports whether search engines send more than a stray reader to a shape.
func (s *site) isFound(r *tally.Row) bool {
	n := s.arrivals(r.Cost)
	return n*50 > s.arrivals(&s.Cost) || n*100 > r.Cost.Served.Requests
}

// mayClose takes a shape's words for it that it is no article. Without such words it wants
// evidence: the shape is dear, while readers and search engines are seen to go elsewhere.
func (s *site) mayClose(r *tally.Row) bool {
	c := r.Cost
	if c.View {
		return true
	}
	return !strings.HasPrefix(r.Detail, shape.Other+"?") && r.Detail != shape.Other && r.Detail != shape.Front &&
		s.arrivals(&s.articles.Cost) >= enoughArrivals && s.arrivals(c) == 0 && c.Readers*100 <= s.Readers &&
		c.Served.Mean() > 2*s.articles.Served.Mean() && s.share(c.Bots()) >= 0.05
}

// Robots returns the lines that would close the shapes of one site where bots cost most, the best first.
// file is the site's robots.txt now. enough is false if bots were served too little to tell.
func Robots(shapes []*tally.Row, file *rules.File) (suggested []Rule, enough bool) {
	s := site{traffic: sumOf(shapes)}
	if s.Bots().Requests < EnoughRequests {
		return nil, false
	}
	s.articles = sumOf(slices.DeleteFunc(slices.Clone(shapes), func(r *tally.Row) bool { return !s.isFound(r) || r.Detail == shape.Front }))

	// A short pattern may match the URLs of longer ones too, which then need no line.
	left := slices.SortedFunc(slices.Values(shapes), func(a, b *tally.Row) int {
		return cmp.Or(cmp.Compare(len(a.Detail), len(b.Detail)), cmp.Compare(a.Detail, b.Detail))
	})
	for _, r := range slices.Clone(left) {
		if !s.mayClose(r) || !slices.Contains(left, r) {
			continue
		}
		line := rules.Parse([]byte("User-agent: *\nDisallow: " + r.Detail))
		spared := func(other *tally.Row) bool { return line.Allowed("", shape.Example(other.Detail)) }
		if rule, ok := s.ruleFor(r.Detail, slices.DeleteFunc(slices.Clone(left), spared), file); ok {
			suggested, left = append(suggested, rule), slices.DeleteFunc(left, func(other *tally.Row) bool { return !spared(other) })
		}
	}
	slices.SortStableFunc(suggested, func(a, b Rule) int { return cmp.Compare(b.Share, a.Share) })
	return suggested[:min(len(suggested), maxRules)], true
}

func (s *site) ruleFor(pattern string, closed []*tally.Row, file *rules.File) (rule Rule, ok bool) {
	t := sumOf(closed)
	mustStayOpen := func(r *tally.Row) bool { return s.isFound(r) || slices.Contains(r.Cost.Openings, r.Detail) }
	// An article may be called "history". A view has many URLs, or a query.
	onePage := len(t.urls) == 1 && !strings.Contains(t.urls[0], "?")
	if onePage || len(t.Openings) == tally.MaxOpenings || slices.ContainsFunc(closed, mustStayOpen) {
		return rule, false
	}
	rule = Rule{Disallow: pattern, Allow: t.Openings, UserAgents: openTo(file, pattern)}
	stopped := t.Bots()
	if len(rule.UserAgents) > 0 && rule.UserAgents[0] != "*" {
		// The owner has closed it already, and only the bots that came by their own groups are left to stop.
		maps.DeleteFunc(t.names, func(name string, _ int64) bool { return !slices.Contains(rule.UserAgents, name) })
		rule.UserAgents = slices.Sorted(maps.Keys(t.names))
		var requests int64
		for _, n := range t.names {
			requests += n
		}
		stopped = tally.Load{Requests: requests, Time: stopped.Mean() * time.Duration(requests)}
	}
	rule.Requests, rule.Seconds, rule.Share = stopped.Requests, stopped.Time.Seconds(), s.share(stopped)
	for _, name := range slices.Sorted(maps.Keys(t.names)) {
		rule.Stops = append(rule.Stops, tally.Share{Name: name, Requests: t.names[name]})
	}
	slices.SortStableFunc(rule.Stops, func(a, b tally.Share) int { return cmp.Compare(b.Requests, a.Requests) })
	return rule, len(rule.UserAgents) > 0 && rule.Requests >= fewestStopped && rule.Share*smallestSaving >= 1
}

// openTo lists the groups, * first, that leave a pattern's URLs open. It leaves out those that open them
// by an Allow line which the new line would not outrank, as that is the owner's wish.
func openTo(file *rules.File, pattern string) []string {
	return slices.DeleteFunc(append([]string{"*"}, file.Agents()...), func(name string) bool {
		open, by := file.Group(name).Match(shape.Example(pattern))
		_, path, _ := strings.Cut(by.Text, ":")
		return !open || len(strings.TrimSpace(path)) >= len(pattern)
	})
}
