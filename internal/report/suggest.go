package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/advice"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

// Suggestion is what would make one site's crawl cost less.
type Suggestion struct {
	Site      string            `json:"site"`
	Rules     []advice.Rule     `json:"rules"`
	Challenge *advice.Challenge `json:"challenge,omitempty"`
	// NoRobots is set if the site's robots.txt was not at hand, so that its groups are unknown.
	NoRobots bool `json:"no_robots,omitempty"`
}

func (r *Report) suggest(sum *tally.Sum, q Query) {
	r.Suggestions, r.TooLittle = []Suggestion{}, true
	shapes, networks := bySite(sum.Rows[tally.Shapes]), bySite(sum.Rows[tally.Networks])
	for _, site := range sum.Sites[:min(len(sum.Sites), shownSites)] {
		if site.Name == tally.OtherSites {
			continue
		}
		var file *rules.File
		if q.Robots != nil {
			file = q.Robots(site.Name)
		}
		lines, enough := advice.Robots(shapes[site.Name], file)
		swarmed := slices.ContainsFunc(sum.Episodes, func(e episode.Episode) bool { return e.Site == site.Name && e.Kind == episode.Swarm && !e.Observed })
		s := Suggestion{site.Name, append([]advice.Rule{}, lines...), advice.Networks(networks[site.Name], shapes[site.Name], swarmed), file == nil}
		if r.TooLittle = r.TooLittle && !enough; len(lines) > 0 || s.Challenge != nil {
			r.Suggestions = append(r.Suggestions, s)
		}
	}
}

// work is what shares are of.
func (r *Report) work() string {
	if r.Cost.Total > 0 {
		return "time"
	}
	return "requests"
}

func (s Suggestion) saving() string {
	var share float64
	for _, rule := range s.Rules {
		share += rule.Share
	}
	return percent(min(share, 1), 1)
}

// SuggestedLines returns the suggestions as lines of robots.txt. All else is a comment, so that the whole can be pasted.
func (r *Report) SuggestedLines() (lines []string) {
	for _, s := range r.Suggestions {
		if lines != nil {
			lines = append(lines, "")
		}
		lines = append(lines, r.robotsLines(s)...)
		if c := s.Challenge; c != nil {
			lines = append(lines, comment(fmt.Sprintf("%s For the gatekeeper block of %s:", challengeSentence(c), s.Site))...)
			lines = append(lines, "#   "+c.Line)
		}
	}
	if lines == nil {
		return comment(r.nothingToSuggest())
	}
	return lines
}

func (r *Report) nothingToSuggest() string {
	if r.TooLittle {
		return fmt.Sprintf("There is too little traffic to suggest anything: it takes %d requests that bots were served on one site.", advice.EnoughRequests)
	}
	return "Nothing to suggest: what bots cost is closed already, or is small, or goes to pages that should stay open."
}

func challengeSentence(c *advice.Challenge) string {
	return fmt.Sprintf("A few hosting networks sent %s (%s) of the crawl under browsers' names, and readers there made %s.",
		plural(c.Requests, "request"), percent(c.Share, 1), number(c.Readers))
}

func (r *Report) robotsLines(s Suggestion) (lines []string) {
	if len(s.Rules) == 0 {
		return nil
	}
	intro := fmt.Sprintf("For the end of %s's robots.txt. These lines would have saved %s of the site's %s.", s.Site, s.saving(), r.work())
	if r.Cost.Total == 0 {
		intro += " No durations are known, so they go by the number of requests."
	}
	if s.NoRobots {
		intro += " The present file was not at hand: add them to each group that names a bot too."
	} else if slices.ContainsFunc(s.Rules, func(rule advice.Rule) bool { return !slices.Equal(rule.UserAgents, []string{"*"}) }) {
		intro += " Bots with a group of their own are named, as they take nothing from *."
	}
	lines = comment(intro)
	var groups []string
	for _, rule := range slices.SortedStableFunc(slices.Values(s.Rules), func(a, b advice.Rule) int { return slices.Compare(a.UserAgents, b.UserAgents) }) {
		if !slices.Equal(groups, rule.UserAgents) {
			groups, lines = rule.UserAgents, append(lines, "")
			for _, name := range groups {
				lines = append(lines, "User-agent: "+text.Printable(name))
			}
		}
		saved := plural(rule.Requests, "request")
		if rule.Seconds > 0 {
			saved = duration(rule.Seconds) + ", " + saved
		}
		stops := convert(rule.Stops, func(s tally.Share) Share { return Share{cmp.Or(strings.Trim(s.Name, "()"), "no name"), s.Requests} })
		lines = append(lines, comment(fmt.Sprintf("Saves %s: %s. Stops %s.", percent(rule.Share, 1), saved, shares(listOf(stops, 3, false))))...)
		lines = append(lines, "Disallow: "+text.Printable(rule.Disallow))
		for _, pattern := range rule.Allow {
			lines = append(lines, "Allow: "+text.Printable(pattern))
		}
	}
	return lines
}

func comment(s string) []string { return wrapped("# ", "# ", text.Printable(s)) }
