package rules

import (
	"cmp"
	"slices"
	"strings"
	"unsafe"
)

// Group is all that a file asks of one agent: the rules and the pace of every
// place that names it, merged. It is immutable and safe for concurrent use.
// A nil *Group allows everything, at any pace.
type Group struct {
	index   *index
	members []member                 // ordered by section, one for each
	uses    *[AIUserInput + 1]*Group // nil in a file that speaks of no use
	paces   []*pace
	// alternative is the group that a crawler may believe to be its own while the
	// file, read strictly, leaves it to "*". Only what both refuse is refused.
	alternative *Group
	sections    sectionFilter
	named       bool
}

// A member is a section, and how far its rules bind a group.
type member struct {
	section section
	binding binding
}

type binding uint8

const (
	// shared: the section is this agent's under RFC 9309, but not to most
	// libraries. Only what is refused both with and without it is refused.
	shared binding = iota
	// allowOnly: the section is this agent's only by a guess at the name. Its
	// Allow lines count and its Disallow lines do not.
	allowOnly
	// misspelt: the User-agent line was read as meant, not as written.
	misspelt
	full
)

// Match reports whether the group allows url, and by which rule. The url is
// absolute, or a path with its query, still escaped as it is sent. With no rule
// that matches, it is allowed and the Rule is zero. A misspelt rule is given
// for a refusal only if no well-spelt one refuses the URL too.
//
// Match does not allocate, except to fill its pooled buffers. Its work is bounded:
// where a URL leads into thousands of wildcards, or more than 64 of one rule, it gives up on
// them, and refuses only by a rule that it has matched and that no Allow could overrule.
func (g *Group) Match(url string) (allowed bool, rule Rule) {
	if g == nil {
		return true, Rule{}
	}
	if !strings.HasPrefix(url, "/") {
		url = requestTarget(url)
	}
	if strings.HasPrefix(url, "/") && isPlain(url) {
		return g.matchNormal(url)
	}
	buf := buffers.Get().(*[]byte)
	*buf = appendNormalTarget((*buf)[:0], url)
	// The string does not outlive the call, so the buffer need not be copied.
	allowed, rule = g.matchNormal(unsafe.String(unsafe.SliceData(*buf), len(*buf)))
	buffers.Put(buf)
	return allowed, rule
}

func (g *Group) matchNormal(target string) (allowed bool, rule Rule) {
	const self = "/robots.txt"
	if strings.HasPrefix(target, self) && (len(target) == len(self) || target[len(self)] == '?') {
		return true, Rule{}
	}
	s := search{group: g}
	s.run(target)
	best := &s.best
	// Shared sections can turn a refusal only if, among themselves, they allow.
	if best[allowsShared] > best[disallowsShared] {
		best[allows] = max(best[allows], best[allowsShared])
	}
	switch {
	case best[disallows] > best[allows]:
		rule = g.index.rules[best[disallows].rule()]
	case best[disallowsMisspelt] > best[allows]:
		rule = g.index.rules[best[disallowsMisspelt].rule()]
		rule.Misspelt = true
	case best[allows] != 0 && s.budget >= 0:
		return true, g.index.rules[best[allows].rule()]
	default:
		return true, Rule{}
	}
	if g.alternative != nil {
		if allowed, grant := g.alternative.matchNormal(target); allowed {
			return true, grant
		}
	}
	return false, rule
}

// bindingOf returns how the section binds the group, if it does at all.
func (g *Group) bindingOf(s section) (binding, bool) {
	i, ok := findMember(g.members, s)
	if !ok {
		return 0, false
	}
	return g.members[i].binding, true
}

func findMember(members []member, s section) (int, bool) {
	return slices.BinarySearchFunc(members, s, func(m member, s section) int { return cmp.Compare(m.section, s) })
}

// join adds a block, which must not precede one that was added before.
func (g *Group) join(b *block, strength binding) {
	if b.next != 0 && strength != allowOnly {
		strength = shared
	}
	g.sections |= filterOf(b.section)
	if last := len(g.members) - 1; last >= 0 && g.members[last].section == b.section {
		g.members[last].binding = max(g.members[last].binding, strength)
	} else {
		g.members = append(g.members, member{b.section, strength})
	}
}

func (g *Group) addPace(p *pace) {
	if last := len(g.paces) - 1; !p.isZero() && (last < 0 || g.paces[last] != p) {
		g.paces = append(g.paces, p)
	}
}

// addGroups gives every name its group. A group only lists the sections that
// bind it, so agents that share rules do not multiply them.
func (f *File) addGroups(agentLines []agentLine, x *index) {
	f.groups = make(map[string]*Group, len(agentLines))
	for _, m := range agentLines {
		if id := lowerName(m.name); id != "" && !m.malformed && f.groups[id] == nil {
			f.groups[id] = &Group{index: x, named: id != "*"}
			if id != "*" {
				f.agents = append(f.agents, m.name)
			}
		}
	}
	f.star = f.groups["*"]

	alternatives := map[string]*Group{}
	for _, m := range agentLines {
		guess := firstWord(m.name)
		if m.malformed {
			guess = cmp.Or(guess, m.name)
		} else if g := f.lookUp(m.name); g != nil {
			g.join(m.block, m.binding())
			g.addPace(&m.block.pace)
		}
		if guess == "" {
			continue
		}
		if g := f.lookUp(guess); g != nil {
			g.join(m.block, allowOnly)
			continue
		}
		id := lowerName(guess)
		if alternatives[id] == nil {
			alternatives[id] = &Group{index: x}
		}
		alternatives[id].join(m.block, full)
		alternatives[id].addPace(&m.block.pace)
	}
	if f.star == nil {
		return
	}
	for id, alternative := range alternatives {
		g := *f.star
		g.alternative = alternative
		f.groups[id] = &g
	}
}

func (m agentLine) binding() binding {
	if m.misspelt {
		return misspelt
	}
	return full
}

func lowerName(name string) string {
	return string(appendLower(make([]byte, 0, 64), name))
}
