package gatekeeper

import (
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func (d *decision) disallowed() result {
	if d.Kind == agent.Person && d.Disguise == visit.NoDisguise || d.url.Robots() && d.Excuse == visit.Protocol {
		return no
	}
	allowed, found := d.judge(d.file, true)
	if allowed {
		d.Granted = found.rule
		return no
	}
	d.evidence = found
	return d.withGrace()
}

// optedOut holds a crawler to what its group says of the use that the crawler exists for.
func (d *decision) optedOut() result {
	var use rules.Use
	switch d.Purpose {
	case agent.AITraining:
		use = rules.AITraining
	case agent.AISearch:
		use = rules.AIInput
	case agent.AIUser:
		use = rules.AIUserInput
	case agent.Search:
		use = rules.Search
	default:
		return no
	}
	permitted, rule := d.group(d.file).Permits(use, d.Target)
	if served, moved := d.url.Served(); permitted && moved {
		permitted, rule = d.group(d.file).Permits(use, served)
	}
	if permitted {
		return no
	}
	d.evidence.rule = rule
	// A line that was copied in passing must not take a site out of a search engine.
	return flagOnlyIf(use == rules.Search && !d.policy.SetByOwner(reason.OptedOut))
}

// withGrace forgives a client that may be obeying a copy from before the rule.
func (d *decision) withGrace() result {
	for _, other := range d.Site.Robots().Cached(d.Time) {
		if allowed, _ := d.judge(other, false); allowed {
			d.evidence.honest = true
			return flagOnlyIf(d.Proof == verify.Verified && d.Purpose == agent.Search)
		}
	}
	return yes
}

func (d *decision) trapped() result {
	if !d.policy.IsTrap(&d.url) {
		return no
	}
	closed, found := d.closedToAll()
	if !closed {
		return no
	}
	if d.Kind != agent.Crawler || d.Excuse != visit.NoExcuse {
		// Only a crawler can have misread the file, so this is no honest mistake.
		d.evidence.rule = found.rule
		return yes
	}
	if allowed, _ := d.judge(d.file, true); allowed {
		return no
	}
	d.evidence = found
	return d.withGrace()
}

// ownGroup returns the group that names the client, or its operator's.
func (d *decision) ownGroup(file *rules.File) *rules.Group {
	if d.RobotsName != "" && !d.FollowsEntry() && file.Names(d.RobotsName) {
		return file.Group(d.RobotsName)
	}
	if d.Entry != nil {
		for _, name := range d.Entry.RobotsNames {
			if file.Names(name) {
				return file.Group(name)
			}
		}
	}
	// The site's names were looked for in the current file only.
	if file != d.file && d.Name != "" && file.Names(d.Name) {
		return file.Group(d.Name)
	}
	return nil
}

// group returns the group that binds the client, or nil.
func (d *decision) group(file *rules.File) *rules.Group {
	if file != d.file {
		return d.findGroup(file)
	}
	if !d.groupFound {
		d.boundBy, d.groupFound = d.findGroup(file), true
	}
	return d.boundBy
}

// fallbackGroup returns another operator's group that the bot says it follows, if the file has one.
func (d *decision) fallbackGroup(file *rules.File) *rules.Group {
	if d.Entry != nil {
		for _, name := range d.Entry.FallbackNames {
			if file.Names(name) {
				return file.Group(name)
			}
		}
	}
	return nil
}

func (d *decision) findGroup(file *rules.File) *rules.Group {
	switch {
	case d.Kind == agent.Person && d.spared(), d.Kind == agent.Helper && d.Has(visit.Authorization):
		return nil
	case d.Kind == agent.Person:
		return file.Group("*")
	}
	if own := d.ownGroup(file); own != nil || d.spared() {
		return own
	}
	if fallback := d.fallbackGroup(file); fallback != nil && d.Vouched() {
		return fallback
	}
	// While its proof is unknown, proof_unavailable holds such a crawler back instead.
	if d.Entry != nil && d.Entry.IgnoresStar && d.Vouched() {
		return nil
	}
	// What is left is a name that is the first word of a group's, which may only
	// grant. A name that was not recognised, such as Mozilla, gets no group of its own.
	if d.Name == "" || file.Names(d.Name) {
		return file.Group("*")
	}
	return file.Group(d.Name)
}

// judge reports whether file lets the client fetch the URL.
func (d *decision) judge(file *rules.File, cleaned bool) (bool, evidence) {
	allowed, found := d.match(d.group(file), cleaned)
	if allowed && d.ClaimedName != "" && file.Names(d.ClaimedName) {
		// The name that it gave itself is not proved, so that group may refuse but not grant.
		if granted, refusal := d.match(file.Group(d.ClaimedName), cleaned); !granted {
			return false, refusal
		}
	}
	if !allowed && d.Entry != nil {
		for _, name := range d.Entry.AlsoAllowedAs {
			if !file.Names(name) {
				continue
			}
			if granted, grant := d.match(file.Group(name), cleaned); granted {
				return true, grant
			}
		}
	}
	return allowed, found
}

func (d *decision) closedToAll() (bool, evidence) {
	allowed, found := d.match(d.file.Group("*"), true)
	return !allowed, found
}

func (d *decision) isClosed() bool {
	closed, _ := d.closedToAll()
	return closed
}

// match judges the URL as it was sent and, if asked, the path that a server would
// really serve. A crawler can only work out the first, so the second is an honest mistake.
func (d *decision) match(group *rules.Group, cleaned bool) (bool, evidence) {
	allowed, rule := group.Match(d.Target)
	if !allowed || !cleaned || group == nil {
		return allowed, evidence{rule: rule, honest: rule.Misspelt}
	}
	served, moved := d.url.Served()
	// "Allow: /wiki/Help%3A" means what it says, although the server decodes it.
	if served == d.Target || !moved && strings.Contains(rule.Text, "%") {
		return true, evidence{rule: rule}
	}
	allowed, rule = group.Match(served)
	return allowed, evidence{rule: rule, honest: true}
}
