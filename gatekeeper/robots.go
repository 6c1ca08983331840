package gatekeeper

import (
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func (t *trial) disallowed() answer {
	if t.Kind == agent.Person && !t.disguised {
		return no
	}
	allowed, found := t.judge(t.file, true)
	if allowed {
		t.Granted = found.rule
		return no
	}
	t.finding = found
	return t.withGrace()
}

// withGrace forgives a client that may be obeying a copy from before the rule.
func (t *trial) withGrace() answer {
	for _, earlier := range t.Site.Robots().Cached(t.Time) {
		if allowed, _ := t.judge(earlier, false); allowed {
			t.finding.honest = true
			return unless(t.Proof == verify.Verified && t.Purpose == agent.Search)
		}
	}
	return yes
}

func (t *trial) trapped() answer {
	if !t.policy.IsTrap(&t.url) {
		return no
	}
	closed, found := t.closedToAll()
	if !closed {
		return no
	}
	if t.Kind != agent.Crawler {
		// Only a crawler can have misread the file, so this is no honest mistake.
		t.finding.rule = found.rule
		return yes
	}
	if allowed, _ := t.judge(t.file, true); allowed {
		return no
	}
	t.finding = found
	return t.withGrace()
}

// ownGroup returns the group that names the client, or its documented fallback.
func (t *trial) ownGroup(file *rules.File) *rules.Group {
	if t.RobotsName != "" && !t.FollowsEntry() && file.Names(t.RobotsName) {
		return file.Group(t.RobotsName)
	}
	if t.Entry != nil {
		for _, name := range t.Entry.RobotsNames {
			if file.Names(name) {
				return file.Group(name)
			}
		}
	}
	// The site's names were looked for in the current file only.
	if file != t.file && t.Name != "" && file.Names(t.Name) {
		return file.Group(t.Name)
	}
	return nil
}

// group returns the group that binds the client, or nil.
func (t *trial) group(file *rules.File) *rules.Group {
	if file != t.file {
		return t.findGroup(file)
	}
	if !t.groupFound {
		t.boundBy, t.groupFound = t.findGroup(file), true
	}
	return t.boundBy
}

func (t *trial) findGroup(file *rules.File) *rules.Group {
	if t.Kind == agent.Person {
		return file.Group("*")
	}
	if own := t.ownGroup(file); own != nil || t.Kind == agent.Helper {
		return own
	}
	// While its proof is unknown, row 10 holds such a crawler back instead.
	if t.Entry != nil && t.Entry.IgnoresStar && t.Vouched() {
		return nil
	}
	// What is left is a name that is the first word of a group's, which may only
	// grant. A name that was not recognised, such as Mozilla, gets no group of its own.
	if t.Name == "" || file.Names(t.Name) {
		return file.Group("*")
	}
	return file.Group(t.Name)
}

// judge reports whether file lets the client fetch the URL.
func (t *trial) judge(file *rules.File, cleaned bool) (bool, finding) {
	allowed, found := t.match(t.group(file), cleaned)
	if !allowed && t.Entry != nil {
		for _, name := range t.Entry.AlsoAllowedAs {
			if !file.Names(name) {
				continue
			}
			if granted, grant := t.match(file.Group(name), cleaned); granted {
				return true, grant
			}
		}
	}
	return allowed, found
}

func (t *trial) closedToAll() (bool, finding) {
	allowed, found := t.match(t.file.Group("*"), true)
	return !allowed, found
}

// match judges the URL as it was sent and, if asked, the path that a server would
// really serve. A crawler can only work out the first, so the second is an honest mistake.
func (t *trial) match(group *rules.Group, cleaned bool) (bool, finding) {
	allowed, rule := group.Match(t.Target)
	if !allowed || !cleaned || group == nil {
		return allowed, finding{rule: rule, honest: rule.Misspelt}
	}
	served, moved := t.url.Served()
	// "Allow: /wiki/Help%3A" means what it says, although the server decodes it.
	if served == t.Target || !moved && strings.Contains(rule.Text, "%") {
		return true, finding{rule: rule}
	}
	allowed, rule = group.Match(served)
	return allowed, finding{rule: rule, honest: true}
}
