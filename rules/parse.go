package rules

import "strings"

// Parse reads a robots.txt. It never fails: what it cannot use becomes a
// warning. It keeps no reference to body.
func Parse(body []byte) *File {
	if message := unreadable(body); message != "" {
		return &File{warnings: []Warning{{Message: message}}}
	}
	var p parser
	if len(body) > MaxSize {
		p.lint.file(warnTooLarge)
	}
	p.read(string(trimBOM(trimToSize(body))))

	f := &File{sitemaps: p.sitemaps}
	f.addGroups(p.mentions, newIndex(p.rules, p.patterns))
	p.lint.sharedSections(f, p.mentions, p.ruled)
	p.lint.contradictions(p.rules, p.patterns)
	f.warnings = p.lint.sorted()
	return f
}

// A section is what RFC 9309 calls a group: User-agent lines, then rules.
// Sections are numbered from 1 in the order of the file.
type section uint32

// A block is an unbroken run of User-agent lines. A section has more than one
// if a line such as Crawl-delay stands between its agents, and most libraries
// then give its rules to the last block alone.
type block struct {
	section section
	pace    pace
	next    int  // line of the section's next block, or 0 for the last
	closed  bool // a line addressed to these agents has followed
}

// A mention is one User-agent line.
type mention struct {
	name     string
	block    *block
	line     int
	misspelt bool
	buried   bool
}

type parser struct {
	mentions []mention
	rules    []Rule
	patterns []pattern
	ruled    []bool // by section, less one: it has a rule that can match
	sitemaps []string
	lint     linter

	block    *block
	section  section
	hasRules bool // the current section has had an Allow or Disallow line
}

func (p *parser) read(text string) {
	if strings.Count(text, "\r") != strings.Count(text, "\r\n") {
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	}
	// Blank lines must not inflate the estimate.
	most := min(strings.Count(text, "\n")+1, strings.Count(text, ":"), len(text)/len("Allow:/\n"))
	p.rules = make([]Rule, 0, most)
	p.patterns = make([]pattern, 0, most)

	number := 0
	for raw := range strings.SplitSeq(text, "\n") {
		number++
		if l := readLine(number, strings.TrimSuffix(raw, "\r")); l.text != "" {
			p.add(&l)
		}
	}
	if p.block != nil && !p.block.closed {
		last := p.mentions[len(p.mentions)-1]
		p.lint.line(last.line, warnNoRules, last.name)
	}
}

func (p *parser) add(l *line) {
	switch l.key {
	case keyUserAgent:
		p.lint.agent(l)
		p.addMention(mention{name: trimName(l.value), line: l.number, misspelt: l.slips != 0})
	case keyAllow, keyDisallow:
		if p.addressAgents(l) {
			p.hasRules = true
			p.addRule(l)
		}
	case keyCrawlDelay:
		if p.addressAgents(l) {
			p.addDelay(l)
		}
	case keyRequestRate:
		if p.addressAgents(l) {
			p.addRate(l)
		}
	case keyNoindex, keyVisitTime, keyContentSignal, keyContentUsage:
		if p.block != nil {
			p.block.closed = true
		}
	default:
		p.addUngrouped(l)
	}
	p.lint.slips(l)
}

// addressAgents ends the run of User-agent lines above l, and reports whether
// there is one.
func (p *parser) addressAgents(l *line) bool {
	if p.block == nil {
		p.lint.line(l.number, warnNoGroup, l.text)
		return false
	}
	p.block.closed = true
	return true
}

func (p *parser) addMention(m mention) {
	switch {
	case p.block == nil || p.hasRules:
		p.section++
		p.ruled = append(p.ruled, false)
		p.hasRules = false
		p.block = &block{section: p.section}
	case p.block.closed:
		p.block.next = m.line
		p.block = &block{section: p.section}
	}
	m.block = p.block
	p.mentions = append(p.mentions, m)
}

func (p *parser) addUngrouped(l *line) {
	if name, ok := buriedAgent(l.text); ok {
		// Skipped, it would hand the rules below it to the group above.
		p.lint.line(l.number, warnBuriedAgent, l.text)
		p.addMention(mention{name: trimName(name), line: l.number, buried: true})
		return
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

func (p *parser) addRule(l *line) {
	path := l.value
	if path == "" {
		return
	}
	if path[0] != '/' && path[0] != '*' {
		p.lint.unrooted(l)
		return
	}
	p.lint.path(l)
	p.ruled[p.section-1] = true
	rule := l.rule()
	rule.Misspelt = rule.Misspelt || hasBlank(path)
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

	// Google lets the permission for an index page cover its directory.
	if slash := strings.LastIndexByte(path, '/'); pat.effect == allows && strings.HasPrefix(path[slash+1:], "index.htm") {
		pat.text, pat.length = normalPattern(path[:slash+1] + "$")
		pat.implied = true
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

func hasBlank(s string) bool {
	return strings.IndexByte(s, ' ') >= 0 || strings.IndexByte(s, '\t') >= 0
}
