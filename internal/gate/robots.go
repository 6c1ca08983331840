package gate

import (
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

// uses gives the use that a crawler of each purpose exists for.
var uses = map[agent.Purpose]rules.Use{
	agent.AITraining: rules.AITraining, agent.AISearch: rules.AIInput, agent.AIUser: rules.AIUserInput, agent.Search: rules.Search,
}

// readRobots finds what the site's robots.txt says of the request.
func (g *Gate) readRobots(r *request) {
	robots, file := &r.Facts.Robots, r.Site.Robots().File
	robots.Star = r.match(file.Group("*"), true)
	if r.Kind == agent.Person {
		robots.Own = robots.Star
		return
	}
	robots.Unavailable = r.Site.RulesUnavailable()
	robots.ReadsHidden = r.Site.ReadsHidden() || r.Proxied && r.Has(visit.CDNLoop)
	own := r.ownGroup(file, false)
	group := r.groupIn(file, own)
	// Whoever signed a helper in has overruled its group.
	robots.Named = own != nil && !r.url.Robots() && (r.Kind != agent.Helper || !r.Has(visit.Authorization))
	if robots.Own = r.judge(file, group, true); robots.Own.Closed {
		robots.Own.Honest = robots.Own.Honest || own == nil && r.fallbackGroup(file) != nil
		// It may be obeying a copy from before the rule.
		for _, earlier := range r.Site.Robots().Cached(r.Time) {
			if !r.judge(earlier, r.groupIn(earlier, r.ownGroup(earlier, true)), false).Closed {
				robots.Own.Honest, robots.Own.Recent = true, true
			}
		}
	}
	if use, ok := uses[r.Purpose]; ok {
		permitted, rule := group.Permits(use, r.Target)
		if served, moved := r.url.Served(); permitted && moved {
			permitted, rule = group.Permits(use, served)
		}
		if !permitted {
			robots.Use = rule
		}
	}
	if g.Policy.Action(reason.TooFast) != reason.Off {
		robots.Interval, robots.Pace = group.Interval(r.Time)
	}
}

// ownGroup returns the group that names the client, or its operator's. The site's names were not looked for in an earlier file.
func (r *request) ownGroup(file *rules.File, earlier bool) *rules.Group {
	if r.RobotsName != "" && !r.FollowsEntry() && file.Names(r.RobotsName) {
		return file.Group(r.RobotsName)
	}
	if r.Entry != nil {
		if group := firstGroup(file, r.Entry.RobotsNames); group != nil {
			return group
		}
	}
	if earlier && r.Name != "" && file.Names(r.Name) {
		return file.Group(r.Name)
	}
	return nil
}

// fallbackGroup returns another operator's group that the bot says it follows, if the file has one.
func (r *request) fallbackGroup(file *rules.File) *rules.Group {
	if r.Entry == nil {
		return nil
	}
	return firstGroup(file, r.Entry.FallbackNames)
}

func firstGroup(file *rules.File, names []string) *rules.Group {
	for _, name := range names {
		if file.Names(name) {
			return file.Group(name)
		}
	}
	return nil
}

// groupIn returns the group that binds the client as a crawler, or nil.
func (r *request) groupIn(file *rules.File, own *rules.Group) *rules.Group {
	if own != nil {
		return own
	}
	if r.Entry != nil && r.Facts.Client.Trusted() {
		// While its proof is unknown, proof_unavailable holds such a crawler back instead.
		if fallback := r.fallbackGroup(file); fallback != nil || r.Entry.IgnoresStar {
			return fallback
		}
	}
	// What is left is a name that is the first word of a group's, which may only
	// grant. A name that was not recognised, such as Mozilla, gets no group of its own.
	if r.Name == "" || file.Names(r.Name) {
		return file.Group("*")
	}
	return file.Group(r.Name)
}

// judge adds to the ruling of the client's group those of the other groups that speak to it.
func (r *request) judge(file *rules.File, group *rules.Group, cleaned bool) decide.Ruling {
	ruling := r.match(group, cleaned)
	if !ruling.Closed && r.ClaimedName != "" && file.Names(r.ClaimedName) {
		// The name that it gave itself is not proved, so that group may refuse but not grant.
		if claimed := r.match(file.Group(r.ClaimedName), cleaned); claimed.Closed {
			return claimed
		}
	}
	if ruling.Closed && r.Entry != nil {
		for _, name := range r.Entry.AlsoAllowedAs {
			if !file.Names(name) {
				continue
			}
			if other := r.match(file.Group(name), cleaned); !other.Closed {
				return other
			}
		}
	}
	return ruling
}

// match judges the URL as it was sent and, if asked, the path that a server would
// really serve. A crawler can only work out the first, so the second is an honest mistake.
func (r *request) match(group *rules.Group, cleaned bool) decide.Ruling {
	allowed, rule := group.Match(r.Target)
	if !allowed || !cleaned || group == nil {
		return decide.Ruling{Closed: !allowed, Rule: rule, Honest: rule.Misspelt}
	}
	served, moved := r.url.Served()
	// "Allow: /wiki/Help%3A" means what it says, although the server decodes it.
	if served == r.Target || !moved && strings.Contains(rule.Text, "%") {
		return decide.Ruling{Rule: rule}
	}
	allowed, rule = group.Match(served)
	return decide.Ruling{Closed: !allowed, Rule: rule, Honest: true}
}
