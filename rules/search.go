package rules

import (
	"cmp"
	"slices"
	"strings"
)

// A search finds the best pattern of each effect that binds a group and matches
// a URL, by walking the index. A file made for the purpose can have it scan the
// URL once for each of thousands of rules, so it has a budget.
type search struct {
	group  *Group
	nodes  []node
	budget int // below zero, the search has given up on wildcards
	best   [effects]rank
	// scanned is the set of the "*" nodes that have been scanned, as far as it has room. The
	// walk reaches a node at the earliest place first, so a second scan could find nothing new.
	scanned [16]uint64
}

// A unit of the budget is a few nanoseconds. It grows with the URL, so that padding does not use it up.
const (
	baseBudget    = 1 << 20
	budgetPerByte = 64
	stepCost      = 2
	bytesPerUnit  = 8 // in a vectorised search or comparison
)

// fewChildren is the most children of a "*" node for which a vectorised search
// for each beats one pass that tests every byte.
const fewChildren = 3

func (s *search) run(target string) {
	s.nodes, s.budget = s.group.index.nodes, baseBudget+budgetPerByte*len(target)
	root := &s.nodes[0]
	if root.from == root.to && root.branches == (byteSet{1 << '/'}) && len(s.nodes[1].text) == 1 {
		// Every target starts with "/", as do all patterns of most files.
		s.walk(&s.nodes[1], target[1:])
	} else {
		s.walk(root, target)
	}
	if s.budget < 0 {
		// Any Allow with a wildcard may have been missed, and must not be overruled.
		s.best[allows] = max(s.best[allows], s.group.index.bestWildAllow)
	}
}

// walk follows rest down from n, whose own text has been matched.
func (s *search) walk(n *node, rest string) {
	for {
		if n.from != n.to {
			s.record(n)
		}
		if n.branches[0]&operators != 0 {
			if n.branches.has('*') {
				s.scan(&s.nodes[n.child('*')], rest)
			}
			if rest == "" && n.branches.has('$') {
				s.record(&s.nodes[n.child('$')])
			}
		}
		if rest == "" || !n.branches.has(rest[0]) {
			return
		}
		n = &s.nodes[n.child(rest[0])]
		s.budget -= stepCost + len(n.text)/bytesPerUnit
		if !continues(rest, n.text) {
			return
		}
		rest = rest[len(n.text):]
	}
}

// continues reports whether s starts with text, given that their first bytes
// agree. Most mismatches show in the last byte, which saves the call.
func continues(s, text string) bool {
	last := len(text) - 1
	return last < len(s) && s[last] == text[last] && (last < 2 || s[:last] == text[:last])
}

// scan tries the children of a "*" node at every place in rest.
func (s *search) scan(star *node, rest string) {
	if star.sections&s.group.sections == 0 || s.budget < 0 {
		return
	}
	if word, bit := int(star.number/64), uint64(1)<<(star.number%64); word < len(s.scanned) {
		if s.scanned[word]&bit != 0 {
			return
		}
		s.scanned[word] |= bit
	}
	switch count := star.branches.len(); {
	case count == 0:
		s.budget = -1
	case count <= fewChildren:
		children := s.nodes[star.children:][:count]
		for i := range children {
			s.scanFor(&children[i], rest)
		}
	default:
		s.budget -= len(rest)
		for i := range len(rest) {
			if !star.branches.has(rest[i]) {
				continue
			}
			n := &s.nodes[star.child(rest[i])]
			if s.budget -= 1 + len(n.text)/bytesPerUnit; s.budget < 0 {
				return
			}
			if continues(rest[i:], n.text) {
				s.walk(n, rest[i+len(n.text):])
			}
		}
	}
}

func (s *search) scanFor(n *node, rest string) {
	if n.branches == (byteSet{1 << '$'}) && n.from == n.to {
		// The text counts only at the end.
		s.budget -= stepCost + len(n.text)/bytesPerUnit
		if strings.HasSuffix(rest, n.text) {
			s.walk(n, "")
		}
		return
	}
	for s.budget >= 0 {
		i := strings.Index(rest, n.text)
		if i < 0 {
			s.budget -= stepCost + len(rest)/bytesPerUnit
			return
		}
		s.budget -= stepCost + (i+len(n.text))/bytesPerUnit
		s.walk(n, rest[i+len(n.text):])
		if n.branches[0]&^(1<<'*')|n.branches[1] == 0 {
			// Nothing below depends on where the text was found.
			return
		}
		rest = rest[i+1:]
	}
}

// record counts the patterns that end at n and bind the group.
func (s *search) record(n *node) {
	patterns, members := s.group.index.patterns[n.from:n.to], s.group.members
	if len(patterns) == 1 && len(members) == 1 {
		if patterns[0].section == members[0].section {
			s.count(&patterns[0], members[0].binding)
		}
		return
	}
	if n.sections&s.group.sections == 0 {
		return
	}
	// Hundreds of sections may say "Disallow: /", and hundreds may name "*", so
	// each list skips ahead to the other.
	for len(patterns) > 0 && len(members) > 0 {
		s.budget -= stepCost
		switch p, m := &patterns[0], members[0]; {
		case p.section < m.section:
			i, _ := slices.BinarySearchFunc(patterns, m.section, func(p pattern, s section) int { return cmp.Compare(p.section, s) })
			patterns = patterns[i:]
		case p.section > m.section:
			i, _ := findMember(members, p.section)
			members = members[i:]
		default:
			s.count(p, m.binding)
			patterns = patterns[1:]
		}
	}
}

func (s *search) count(p *pattern, strength binding) {
	e := p.effect
	switch {
	case strength == full:
	case strength == shared && e == allows:
		e = allowsShared
	case strength == shared:
		e = disallowsShared
	case e == allows:
	case strength == misspelt:
		e = disallowsMisspelt
	default:
		return
	}
	s.best[e] = max(s.best[e], p.rank())
}
