package rules

import (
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
)

// A pattern is the path of a rule.
type pattern struct {
	text   string // in normal form
	length uint32
	rule   uint32 // into File.rules
	effect effect
	block  *block // the User-agent lines right above it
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

// ranks holds the best of some patterns for each effect.
type ranks [disallowsMisspelt + 1]rank

func (r *ranks) raise(other *ranks) {
	r[0], r[1], r[2] = max(r[0], other[0]), max(r[1], other[1]), max(r[2], other[2])
}

// A tree is the radix tree of the patterns below one list of agents. They share it,
// since a tree for each would grow with the number of agents times their rules.
type tree struct {
	root          node
	first         uint32 // its first rule, by which trees of access are ordered
	stars         uint32 // how many of the nodes are "*"
	bestWildAllow rank   // of the Allow patterns with a wildcard
}

// A node's text is literal, or else "*" or "$" alone.
type node struct {
	text     string
	branches byteSet // the first bytes of the children
	children []node  // in byte order
	best     *ranks  // of the patterns that end here, if any do
	number   uint32  // among the "*" nodes, from 1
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

// below counts the bytes in the set that are less than c.
func (s *byteSet) below(c byte) int {
	mask := uint64(1)<<(c&63) - 1
	if c < 64 {
		return bits.OnesCount64(s[0] & mask)
	}
	return bits.OnesCount64(s[0]) + bits.OnesCount64(s[1]&mask)
}

// child returns the child that starts with c, which must exist.
func (n *node) child(c byte) *node { return &n.children[n.branches.below(c)] }

func (t *tree) add(p pattern) {
	if p.effect == allows && strings.Contains(p.text, "*") {
		t.bestWildAllow = max(t.bestWildAllow, p.rank())
	}
	n, stars := &t.root, 0
	for rest := p.text; rest != ""; rest = rest[len(n.text):] {
		if n = n.grow(rest); n.text != "*" {
			continue
		}
		if n.number == 0 {
			t.stars++
			n.number = t.stars
		}
		if stars++; stars > maxStars {
			return
		}
	}
	if n.best == nil {
		n.best = new(ranks)
	}
	n.best[p.effect] = max(n.best[p.effect], p.rank())
}

// grow returns the child whose text starts rest, after adding or splitting one if need be.
func (n *node) grow(rest string) *node {
	if !n.branches.has(rest[0]) {
		n.branches.add(rest[0])
		n.children = slices.Insert(n.children, n.branches.below(rest[0]), node{text: sharedText(rest, rest)})
	}
	child := n.child(rest[0])
	if head := sharedText(child.text, rest); len(head) < len(child.text) {
		tail := *child
		tail.text = tail.text[len(head):]
		*child = node{text: head, children: append(make([]node, 0, 2), tail)}
		child.branches.add(tail.text[0])
	}
	return child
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
