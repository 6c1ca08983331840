package rules

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"
)

// effect is what a matching pattern does to a URL.
type effect uint8

const (
	allows effect = iota
	disallows
	disallowsMisspelt
	// No pattern has these two of itself; they come from its binding to a group.
	allowsShared
	disallowsShared
	effects
)

// A pattern is the path of an Allow or Disallow line.
type pattern struct {
	text    string // in normal form
	length  uint32
	rule    uint32 // into index.rules
	section section
	effect  effect
	implied bool // not what its line says in so many words, so lint passes it over
}

// rank orders patterns: the longer wins, then Allow, then the earlier line.
// Zero is below them all.
type rank uint64

const ruleBits = 1<<31 - 1

func (p *pattern) rank() rank {
	r := rank(p.length)<<32 | rank(ruleBits-p.rule)
	if p.effect == allows {
		r |= 1 << 31
	}
	return r
}

func (r rank) rule() int { return int(ruleBits - r&ruleBits) }

// sectionFilter is a set of sections that may hold more than was put in.
type sectionFilter uint32

func filterOf(s section) sectionFilter { return 1 << (s % 32) }

// An index holds the patterns of all groups in one radix tree. One tree for
// each group would grow with the number of agents times the rules they share.
type index struct {
	rules    []Rule
	patterns []pattern // ordered by text, then section
	nodes    []node    // the root first
	stars    uint32    // how many of the nodes are "*"

	bestWildAllow rank // of the Allow patterns with a wildcard
}

// A node's text is literal, or else "*" or "$" alone.
type node struct {
	text     string
	branches byteSet // the first bytes of the children
	children uint32  // the first child; the others follow in byte order
	from, to uint32  // the patterns that end here
	sections sectionFilter
	number   uint32 // among the "*" nodes
}

// maxStars is how many wildcards of a pattern the tree holds. It bounds the
// depth of recursion, and the nodes that one line can make. A "*" node without
// children marks the cut, at which a search gives up.
const maxStars = 64

// byteSet is a set of ASCII bytes.
type byteSet [2]uint64

const operators = 1<<'*' | 1<<'$'

func (s *byteSet) add(c byte)      { s[c>>6&1] |= 1 << (c & 63) }
func (s *byteSet) has(c byte) bool { return s[c>>6&1]>>(c&63)&1 != 0 }
func (s *byteSet) len() int        { return bits.OnesCount64(s[0]) + bits.OnesCount64(s[1]) }

// child returns the position of the child that starts with c, which must exist.
func (n *node) child(c byte) uint32 {
	below := uint64(1)<<(c&63) - 1
	if c < 64 {
		return n.children + uint32(bits.OnesCount64(n.branches[0]&below))
	}
	return n.children + uint32(bits.OnesCount64(n.branches[0])+bits.OnesCount64(n.branches[1]&below))
}

// newIndex sorts patterns in place, and keeps both slices.
func newIndex(rules []Rule, patterns []pattern) *index {
	slices.SortFunc(patterns, func(a, b pattern) int {
		if order := strings.Compare(a.text, b.text); order != 0 {
			return order
		}
		// Rules are numbered in the order of the file, and so of their sections.
		return cmp.Compare(a.rule, b.rule)
	})
	x := &index{rules: rules, patterns: patterns, nodes: make([]node, 1, 2+len(patterns)*3/2)}
	for i := range patterns {
		if p := &patterns[i]; p.effect == allows && strings.Contains(p.text, "*") {
			x.bestWildAllow = max(x.bestWildAllow, p.rank())
		}
	}
	x.grow(0, 0, len(patterns), 0, 0)
	return x
}

// grow builds the tree below a node for patterns[from:to], which agree in their
// first depth bytes, stars of them wildcards.
func (x *index) grow(at uint32, from, to, depth, stars int) {
	n := &x.nodes[at]
	n.from = uint32(from)
	for ; from < to && len(x.patterns[from].text) == depth; from++ {
		n.sections |= filterOf(x.patterns[from].section)
	}
	n.to = uint32(from)
	for i := from; i < to; i++ {
		n.sections |= filterOf(x.patterns[i].section)
		if stars <= maxStars {
			n.branches.add(x.patterns[i].text[depth])
		}
	}
	first, count := len(x.nodes), n.branches.len()
	n.children = uint32(first)
	x.nodes = slices.Grow(x.nodes, count)[:first+count]

	for child := first; child < first+count; child++ {
		text, end := x.patterns[from].text[depth:], from+1
		for end < to && x.patterns[end].text[depth] == text[0] {
			end++
		}
		text = sharedText(text, x.patterns[end-1].text[depth:])
		x.nodes[child].text = text
		childStars := stars
		if text == "*" {
			x.nodes[child].number = x.stars
			x.stars++
			childStars++
		}
		x.grow(uint32(child), from, end, depth+len(text), childStars)
		from = end
	}
}

// sharedText returns the operator that a and b both start with, or else their
// common prefix up to the first operator.
func sharedText(a, b string) string {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] && a[n] != '*' && a[n] != '$' {
		n++
	}
	return a[:max(n, 1)]
}
