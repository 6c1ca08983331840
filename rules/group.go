package rules

import (
	"cmp"
	"slices"
	"strings"
	"unsafe"
)

// A topic is what a rule decides: a [Use] of a URL, or access to it.
type topic = Use

const (
	access topic = AIUserInput + 1
	topics       = access + 1
)

// Group is all that a file asks of one agent: the rules and the pace of every
// place that names it, merged. It is immutable and safe for concurrent use.
// A nil *Group allows everything, at any pace.
type Group struct {
	file    *File
	members [topics][]member // in the order of the file
	paced   []*block         // those with limits
	// alternative is the group that a crawler may believe to be its own while the
	// file, read strictly, leaves it to "*". Only what both refuse is refused.
	alternative *Group
	named       bool
}

// A member is a tree of rules, and how far they bind a group.
type member struct {
	tree    *tree
	binding binding
}

type binding uint8

const (
	// shared: the rules are this agent's under RFC 9309, but not to most
	// libraries. Only what is refused both with and without them is refused.
	shared binding = iota
	// allowOnly: the rules are this agent's only by a guess at the name. The
	// Allow lines count and the Disallow lines do not.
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
func (g *Group) Match(url string) (allowed bool, rule Rule) { return g.match(access, url) }

func (g *Group) match(t topic, url string) (allowed bool, rule Rule) {
	if g == nil || len(g.members[t]) == 0 {
		return true, Rule{}
	}
	if !strings.HasPrefix(url, "/") {
		url = requestTarget(url)
	}
	if strings.HasPrefix(url, "/") && isPlain(url) {
		return g.matchNormal(t, url)
	}
	buf := buffers.Get().(*[]byte)
	*buf = appendNormalTarget((*buf)[:0], url)
	// The string does not outlive the call, so the buffer need not be copied.
	allowed, rule = g.matchNormal(t, unsafe.String(unsafe.SliceData(*buf), len(*buf)))
	buffers.Put(buf)
	return allowed, rule
}

func (g *Group) matchNormal(t topic, target string) (allowed bool, rule Rule) {
	if rest, ok := strings.CutPrefix(target, "/robots.txt"); ok && (rest == "" || rest[0] == '?') {
		return true, Rule{}
	}
	var best ranks
	complete := g.search(t, target, &best)
	switch {
	case best[disallows] > best[allows]:
		rule = g.file.rules[best[disallows].rule()]
	case best[disallowsMisspelt] > best[allows]:
		rule = g.file.rules[best[disallowsMisspelt].rule()]
		rule.Misspelt = true
	case best[allows] != 0 && complete:
		return true, g.file.rules[best[allows].rule()]
	default:
		return true, Rule{}
	}
	if g.alternative != nil {
		if allowed, grant := g.alternative.matchNormal(t, target); allowed {
			return true, grant
		}
	}
	return false, rule
}

// shares reports whether the rules in t bind the group, but only as shared ones.
func (g *Group) shares(t *tree) bool {
	if g == nil || t == nil {
		return false
	}
	i, ok := slices.BinarySearchFunc(g.members[access], t.first, func(m member, first uint32) int { return cmp.Compare(m.tree.first, first) })
	return ok && g.members[access][i].binding == shared
}

// join adds a block, which must not precede one that was added before.
func (g *Group) join(b *block, strength binding) {
	for t, tree := range b.trees {
		m, members := member{tree, strength}, g.members[t]
		if topic(t) == access && b.next != 0 && strength != allowOnly {
			m.binding = shared
		}
		if last := len(members) - 1; last >= 0 && members[last].tree == tree {
			members[last].binding = max(members[last].binding, m.binding)
		} else if tree != nil {
			g.members[t] = append(members, m)
		}
	}
	if last := len(g.paced) - 1; len(b.limits) > 0 && strength != allowOnly && (last < 0 || g.paced[last] != b) {
		g.paced = append(g.paced, b)
	}
}

// addGroups gives every name its group.
func (f *File) addGroups(agents []agentLine) {
	f.groups = make(map[string]*Group, len(agents))
	for _, a := range agents {
		if id := lowerName(a.name); id != "" && !a.malformed && f.groups[id] == nil {
			f.groups[id] = &Group{file: f, named: id != "*"}
			if id != "*" {
				f.agents = append(f.agents, a.name)
			}
		}
	}
	f.star = f.groups["*"]

	alternatives := map[string]*Group{}
	for _, a := range agents {
		guess := firstWord(a.name)
		if a.malformed {
			guess = cmp.Or(guess, a.name)
		} else if g := f.lookUp(a.name); g != nil {
			g.join(a.block, a.binding)
			a.block.groups = append(a.block.groups, g)
		}
		if g := f.lookUp(guess); g != nil {
			g.join(a.block, allowOnly)
		} else if id := lowerName(guess); id != "" && f.star != nil {
			alternatives[id] = cmp.Or(alternatives[id], &Group{file: f})
			alternatives[id].join(a.block, full)
		}
	}
	for id, alternative := range alternatives {
		g := *f.star
		g.alternative = alternative
		f.groups[id] = &g
	}
}
