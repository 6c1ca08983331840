package rules

import "strings"

// A search finds the best pattern of each effect that matches a URL, by walking a tree. A file
// made for the purpose can have it scan the URL once for each of thousands of rules, so it has a budget.
type search struct {
	budget int // below zero, the search has given up on wildcards
	best   ranks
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

// search raises best by the patterns that match target and bind the group, and reports whether it has tried them all.
func (g *Group) search(t topic, target string, best *ranks) (complete bool) {
	var ofShared ranks
	budget := baseBudget + budgetPerByte*len(target)
	for _, m := range g.members[t] {
		s := search{budget: budget}
		if root := &m.tree.root; root.branches == (byteSet{1 << '/'}) && len(root.children[0].text) == 1 {
			// Every target starts with "/", as do all patterns of most files.
			s.walk(&root.children[0], target[1:])
		} else {
			s.walk(root, target)
		}
		if budget = s.budget; budget < 0 {
			// Any Allow with a wildcard may have been missed, and must not be overruled.
			s.best[allows] = max(s.best[allows], m.tree.bestWildAllow)
		}
		switch m.binding {
		case full:
			best.raise(&s.best)
		case misspelt:
			best.raise(&ranks{allows: s.best[allows], disallowsMisspelt: max(s.best[disallows], s.best[disallowsMisspelt])})
		case allowOnly:
			best.raise(&ranks{allows: s.best[allows]})
		case shared:
			ofShared.raise(&s.best)
		}
	}
	// Shared rules can turn a refusal only if, among themselves, they allow.
	if ofShared[allows] > max(ofShared[disallows], ofShared[disallowsMisspelt]) {
		best[allows] = max(best[allows], ofShared[allows])
	}
	return budget >= 0
}

// walk follows rest down from n, whose own text has been matched.
func (s *search) walk(n *node, rest string) {
	for {
		if n.best != nil {
			s.best.raise(n.best)
		}
		if n.branches[0]&operators != 0 {
			if n.branches.has('*') {
				s.scan(n.child('*'), rest)
			}
			if rest == "" && n.branches.has('$') {
				s.best.raise(n.child('$').best)
			}
		}
		if rest == "" || !n.branches.has(rest[0]) {
			return
		}
		n = n.child(rest[0])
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
	if word, bit := int(star.number/64), uint64(1)<<(star.number%64); word < len(s.scanned) {
		if s.scanned[word]&bit != 0 {
			return
		}
		s.scanned[word] |= bit
	}
	switch {
	case s.budget < 0, len(star.children) == 0:
		s.budget = -1
	case len(star.children) <= fewChildren:
		for i := range star.children {
			s.scanFor(&star.children[i], rest)
		}
	default:
		s.budget -= len(rest)
		for i := range len(rest) {
			if !star.branches.has(rest[i]) {
				continue
			}
			n := star.child(rest[i])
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
	if n.branches == (byteSet{1 << '$'}) && n.best == nil {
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
