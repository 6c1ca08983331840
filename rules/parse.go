package rules

import (
	"slices"
	"strings"
)

// Parse reads a robots.txt. It never fails: what it cannot use becomes a
// warning. It keeps no reference to body.
func Parse(body []byte) *File {
	text, message := plainText(body)
	if message != "" {
		return &File{warnings: []Warning{{Message: message}}}
	}
	var p parser
	if len(body) > MaxSize {
		p.lint.file(warnTooLarge)
	}
	p.read(text)

	f := &File{sitemaps: p.sitemaps}
	x := newIndex(p.rules, p.patterns)
	agents := p.agentLines
	if len(p.signals) > 0 && p.signals[0].block == 0 {
		agents = slices.Insert(slices.Clone(agents), 0, agentLine{name: "*", block: &block{}})
	}
	f.addGroups(agents, x)
	f.addUses(agents, p.signals, &p.lint)
	p.lint.sharedSections(f, p.agentLines, p.restricts)
	p.lint.gaps(p.agentLines, x)
	findContradictions(f, agents, x, func(loser, winner Rule) {
		p.lint.line(loser.Line, warnOverruled, loser.Text, winner.Text, winner.Line)
	})
	f.warnings = p.lint.sorted()
	return f
}

// A section is what RFC 9309 calls a group: User-agent lines, then rules.
// Sections are numbered from 1 in the order of the file.
type section uint32

// A block is an unbroken run of User-agent lines. A section has more than one
// if a line such as Crawl-delay or Sitemap stands between its agents, and many libraries
// then give its rules to the last block alone.
type block struct {
	number  section // from 1, in the order of the file
	section section
	pace    pace
	next    int  // line of the section's next block, or 0 for the last
	closed  bool // another kind of line has followed
	used    bool // a line addressed to these agents has followed
	star    bool // "*" is among them
}

// An agentLine is one User-agent line.
type agentLine struct {
	name      string
	block     *block
	line      int
	misspelt  bool
	malformed bool
}

type parser struct {
	agentLines []agentLine
	rules      []Rule
	patterns   []pattern
	restricts  []bool // by section, less one: it has a rule that can match
	signals    []signal
	sitemaps   []string
	lint       linter

	block    *block
	section  section
	hasRules bool // the current section has had an Allow or Disallow line
	apart    bool // a blank or Sitemap line has followed the last line of the group
	// commentedAgent is a line whose comment holds a User-agent, if no real one
	// has followed.
	commentedAgent int
}

func (p *parser) read(text string) {
	// Blank lines must not inflate the estimate.
	most := min(strings.Count(text, "\n")+1, strings.Count(text, ":"), len(text)/len("Allow:/\n"))
	p.rules = make([]Rule, 0, most)
	p.patterns = make([]pattern, 0, most)

	number, hidden := 0, false
	for raw := range strings.SplitSeq(text, "\n") {
		number++
		l := readLine(number, raw)
		if l.text != "" {
			p.add(&l)
		} else if strings.TrimSpace(raw) == "" {
			p.apart = true
		}
		if _, comment, ok := strings.Cut(raw, "#"); ok && l.key != keyUserAgent && namesAgent(comment) {
			p.commentedAgent = number
			hidden = hidden || strings.Contains(comment, "llow:")
		}
	}
	switch {
	case p.block == nil && hidden:
		p.lint.file(warnOneComment)
	case p.block != nil && !p.block.used:
		p.lint.line(p.lastAgent().line, warnNoRules, p.lastAgent().name)
	}
}

func namesAgent(comment string) bool {
	return strings.Contains(comment, ":") && strings.Contains(lowerName(comment), "user-agent:")
}

func (p *parser) lastAgent() agentLine { return p.agentLines[len(p.agentLines)-1] }

func (p *parser) add(l *line) {
	if l.key != keyUserAgent && p.addMalformedAgent(l) {
		return
	}
	switch l.key {
	case keyUserAgent:
		p.lint.agent(l)
		p.addAgent(agentLine{name: trimName(l.value), line: l.number, misspelt: l.typos != 0})
	case keyAllow, keyDisallow:
		p.checkOrphan(l)
		if p.closeBlock(l) {
			p.hasRules = true
			p.addRule(l)
		}
	case keyCrawlDelay:
		if p.closeBlock(l) {
			p.addDelay(l)
		}
	case keyRequestRate:
		if p.closeBlock(l) {
			p.addRate(l)
		}
	case keyContentSignal, keyContentUsage:
		p.addSignal(l)
	case keyNoindex, keyVisitTime:
		if p.block != nil {
			p.closeBlock(l)
		}
		if l.key == keyNoindex && l.value == "/" {
			p.lint.line(l.number, warnNoindex, l.text)
		}
	default:
		p.addUngrouped(l)
	}
	p.lint.typos(l)
}

// closeBlock ends the run of User-agent lines above l, and reports whether
// there is one.
func (p *parser) closeBlock(l *line) bool {
	if p.block == nil {
		p.lint.line(l.number, warnNoGroup, l.text)
		return false
	}
	p.block.closed, p.block.used, p.apart = true, true, false
	return true
}

func (p *parser) addAgent(m agentLine) {
	number := section(1)
	if p.block != nil {
		number += p.block.number
	}
	switch {
	case p.block == nil || p.hasRules:
		p.section++
		p.restricts = append(p.restricts, false)
		p.hasRules = false
		p.block = &block{number: number, section: p.section}
	case p.block.closed:
		p.block.next = m.line
		p.block = &block{number: number, section: p.section}
	}
	m.block = p.block
	p.block.star = p.block.star || m.name == "*"
	p.commentedAgent = 0
	p.agentLines = append(p.agentLines, m)
}

// addMalformedAgent reports whether l hides a User-agent line. Skipped, that
// would hand the rules below it to the group above.
func (p *parser) addMalformedAgent(l *line) bool {
	isRule := l.key == keyAllow || l.key == keyDisallow
	if isRule && !strings.Contains(l.value, ": ") {
		// A path may be about anything, User-agents included.
		return false
	}
	name, ok := malformedAgent(l.text)
	if !ok {
		return false
	}
	if p.block != nil && l.key != keyUnknown {
		p.block.closed, p.hasRules = true, p.hasRules || isRule
	}
	p.lint.line(l.number, warnMalformedAgent, l.text)
	p.addAgent(agentLine{name: trimName(name), line: l.number, malformed: true})
	return true
}

func (p *parser) addSignal(l *line) {
	s := readSignal(l, &p.lint)
	if p.block == nil {
		p.lint.line(l.number, warnUseNoGroup, l.text)
	} else {
		// Pasted at the end of a file, it lands in whichever group is last.
		if p.apart && p.hasRules && !p.block.star {
			p.lint.line(l.number, warnUseAdrift, l.text, p.lastAgent().name)
		}
		p.closeBlock(l)
		s.block = p.block.number
	}
	p.signals = append(p.signals, s)
}

func (p *parser) addUngrouped(l *line) {
	// To some libraries any "key: value" ends a list of agents.
	if p.block != nil && (l.key != keyUnknown || strings.Contains(l.text, ":")) {
		p.block.closed, p.apart = true, true
	}
	switch l.key {
	case keySitemap:
		p.lint.sitemap(l)
		if l.value != "" {
			p.sitemaps = append(p.sitemaps, l.value)
		}
	case keyUnknown:
		p.lint.unknown(l)
	}
}

// checkOrphan warns of a rule for the whole site whose own User-agent line has
// been commented out. Right below another User-agent line, that is only a
// shorter list.
func (p *parser) checkOrphan(l *line) {
	if p.commentedAgent != 0 && p.block != nil && p.block.closed && (l.value == "/" || l.value == "/*" || l.value == "*") {
		p.lint.line(l.number, warnOrphan, l.text, p.lastAgent().name, p.commentedAgent)
	}
}

func (p *parser) addRule(l *line) {
	path := l.value
	if path == "" {
		if l.key == keyAllow {
			p.lint.line(l.number, warnEmptyAllow, l.text)
		}
		return
	}
	if path[0] != '/' && path[0] != '*' {
		p.lint.relativePath(l)
		return
	}
	spaced := hasBlank(path)
	p.lint.path(l, spaced)
	p.restricts[p.section-1] = true
	rule := l.rule()
	rule.Misspelt = rule.Misspelt || spaced
	p.rules = append(p.rules, rule)

	pat := pattern{section: p.section, rule: uint32(len(p.rules) - 1), effect: disallows}
	switch {
	case l.key == keyAllow:
		pat.effect = allows
	case rule.Misspelt:
		pat.effect = disallowsMisspelt
	}
	pat.text, pat.length = normalPattern(path)
	p.patterns = append(p.patterns, pat)

	if pat.effect != allows {
		return
	}
	pat.implied = true
	// Google lets the permission for an index page cover its directory.
	if slash := strings.LastIndexByte(path, '/'); strings.HasPrefix(path[slash+1:], "index.htm") {
		directory := pat
		directory.text, directory.length = normalPattern(path[:slash+1] + "$")
		p.patterns = append(p.patterns, directory)
	}
	for _, text := range otherSpellings(pat.text) {
		pat.text = text
		p.patterns = append(p.patterns, pat)
	}
}

func (p *parser) addDelay(l *line) {
	delay, ok := parseSeconds(l.value)
	if !ok {
		p.lint.line(l.number, warnBadDelay, l.text)
		return
	}
	current := &p.block.pace.delay
	if current.interval != 0 && current.interval != delay {
		p.lint.line(l.number, warnSecondDelay, l.text)
	}
	current.loosen(limit{delay, l.rule()})
}

func (p *parser) addRate(l *line) {
	rate, ok := parseRate(l.value)
	if !ok {
		p.lint.line(l.number, warnBadRate, l.text)
		return
	}
	p.block.pace.rates = append(p.block.pace.rates, rateLimit{rate, limit{rate.interval(), l.rule()}})
}

func hasBlank(s string) bool { return strings.Contains(s, " ") || strings.Contains(s, "\t") }
