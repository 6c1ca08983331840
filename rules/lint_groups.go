package rules

import (
	"maps"
	"slices"
)

// checkGroups looks at whole groups; the checks in lint.go, at one line.
func (p *parser) checkGroups(f *File) {
	for use := range useCount {
		findContradictions(p.patterns[use], p.rules, func(loser, winner Rule) {
			p.warnAt(loser.Line, `%s has no effect on %s, since %s on line %d, for the same crawlers and paths, wins; make them agree`,
				loser.Text, use.String(), winner.Text, winner.Line)
		})
	}
	for use := range useCount {
		p.checkHiddenSignals(use)
	}
	p.checkLists(f)
	findContradictions(p.patterns[access], p.rules, func(loser, winner Rule) {
		p.warnAt(loser.Line, `%s has no effect, since %s on line %d, for the same crawlers and paths, wins the tie; remove one of them`, loser.Text, winner.Text, winner.Line)
	})
}

// checkLists warns of agents that get rules which were most likely written for others.
func (p *parser) checkLists(f *File) {
	var warned *block
	for i, a := range p.agents {
		b, above := a.block, p.agents[max(i-1, 0)]
		if b.next != 0 && b != warned && f.lookUp(a.name).shares(b.trees[access]) {
			p.warnAt(b.next, `this line does not start a new group under RFC 9309, so some crawlers apply the rules below it to %s as well (they are not enforced on it here); end the group above with a rule, or with an empty "Disallow:"`,
				a.name)
			warned = b
		}
		// Where "*" and a name stand apart in one list, one of them had a group
		// of its own until its rules were deleted or made comments.
		if b.closing.Line != 0 && b == above.block && a.line != above.line+1 && (a.name == "*") != (above.name == "*") {
			p.warnAt(a.line, `a blank line or a comment does not end a group, so %s on line %d closes the site to %s as well; if that is not meant, end the group above with an empty "Disallow:"`,
				b.closing.Text, b.closing.Line, above.name)
		}
	}
}

// maxComparisons bounds the search for contradictions, which a hostile file
// could make as long as its agents times its rules.
const maxComparisons = 1 << 18

// findContradictions reports each rule that never decides for some group, because
// one with the opposite effect covers the same paths and outranks it.
func findContradictions(patterns []pattern, rules []Rule, report func(loser, winner Rule)) {
	allowed, contested := map[string]bool{}, map[string][]pattern{}
	for _, p := range patterns {
		if p.effect == allows {
			allowed[p.text] = true
		}
	}
	for _, p := range patterns {
		if allowed[p.text] {
			contested[p.text] = append(contested[p.text], p)
		}
	}
	reported, budget := map[uint32]bool{}, maxComparisons
	for _, text := range slices.Sorted(maps.Keys(contested)) {
		same := contested[text]
		if !slices.ContainsFunc(same, func(p pattern) bool { return p.effect != allows }) {
			continue
		}
		winners := map[*Group]*pattern{}
		for i := range same {
			for _, g := range same[i].block.groups {
				if budget--; budget < 0 {
					return
				}
				winner, loser := &same[i], winners[g]
				if loser != nil && loser.rank() > winner.rank() {
					winner, loser = loser, winner
				}
				winners[g] = winner
				if loser != nil && (loser.effect == allows) != (winner.effect == allows) && !reported[loser.rule] {
					reported[loser.rule] = true
					report(rules[loser.rule], rules[winner.rule])
				}
			}
		}
	}
}

// checkHiddenSignals warns of a line for some paths that is silent on a use which
// its group refuses for the whole site. Its author will expect the "no" to hold.
func (p *parser) checkHiddenSignals(use Use) {
	refusing, stated := map[*block]signal{}, map[string]uint32{}
	for _, s := range p.signals {
		if s.path == "/" && s.answers[use] == no {
			refusing[s.block] = s
		}
		if s.answers[use] != unstated {
			stated[s.path] = max(stated[s.path], s.length)
		}
	}
	for _, s := range p.signals {
		if whole, ok := refusing[s.block]; ok && s.length > max(whole.length, stated[s.path]) {
			p.warnAt(s.rule.Line, `%s lifts the "no" to %s of line %d from its paths, since the longest path decides alone; say yes or no to that use here too`,
				s.rule.Text, use.String(), whole.rule.Line)
		}
	}
}
