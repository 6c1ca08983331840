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
	p := &parser{headed: map[string]*tree{}}
	if len(body) > MaxSize {
		p.warnAt(0, "the file is larger than 500 KiB and the rest is ignored; shorten it, for example with wildcards")
	}
	p.read(text)

	f := &File{rules: p.rules, sitemaps: p.sitemaps}
	if p.preamble.trees[Search] != nil {
		p.agents = slices.Insert(p.agents, 0, agentLine{name: "*", block: &p.preamble, binding: full})
	}
	f.addGroups(p.agents)
	p.checkGroups(f)
	f.warnings = p.sorted()
	return f
}

// A block is an unbroken run of User-agent lines, and what stands below it.
//
// A section, which RFC 9309 calls a group, is blocks and then rules. It has more than one block if a line
// such as Crawl-delay or Sitemap stands between its agents, and many libraries then give its rules to the last alone.
type block struct {
	trees  [topics]*tree // that of access is the section's
	limits []limit       // the smallest Crawl-delay, then each Request-rate
	groups []*Group      // those that it names

	previous *block // in the section
	next     int    // line of the section's next block, or 0 for the last
	closed   bool   // another kind of line has followed
	used     bool   // a line addressed to these agents has followed
	star     bool   // "*" is among them
	closing  Rule   // the last "Disallow: /"
}

// An agentLine is one User-agent line.
type agentLine struct {
	name      string
	block     *block
	line      int
	binding   binding
	malformed bool
}

type parser struct {
	linter
	agents   []agentLine
	rules    []Rule
	patterns [topics][]pattern // for lint: those that a line gives in so many words
	signals  []signal
	sitemaps []string
	preamble block            // holds the signals above every group
	headed   map[string]*tree // by heading

	block    *block
	heading  string // the current section's User-agent line, if it has only one, and that well spelt
	tree     *tree  // of the current section's rules, once it has one
	hasRules bool   // the current section has had an Allow or Disallow line
	apart    bool   // a blank or Sitemap line has followed the last line of the group
	// commentedAgent is a line whose comment holds a User-agent, if no real one
	// has followed.
	commentedAgent int
}

func (p *parser) read(text string) {
	// Blank lines must not inflate the estimate.
	most := min(strings.Count(text, "\n")+1, strings.Count(text, ":"), len(text)/len("Allow:/\n"))
	p.rules = make([]Rule, 1, 1+most)
	p.patterns[access] = make([]pattern, 0, most)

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
		p.warnAt(0, "the rules stand inside a comment, so everything is allowed; give each a line of its own, with real line breaks")
	case p.block != nil && !p.block.used:
		p.warnAt(p.lastAgent().line, `no rule follows the User-agent line for %s, so it restricts nothing; add rules below it, or "Disallow:" to allow everything`,
			p.lastAgent().name)
	}
}

func namesAgent(comment string) bool {
	return strings.Contains(comment, ":") && strings.Contains(lowerName(comment), "user-agent:")
}

func (p *parser) lastAgent() agentLine { return p.agents[len(p.agents)-1] }

func (p *parser) add(l *line) {
	if l.key != keyUserAgent && p.addMalformedAgent(l) {
		return
	}
	switch l.key {
	case keyUserAgent:
		p.checkName(l)
		p.addAgent(l, l.value)
	case keyAllow, keyDisallow:
		// Right below another User-agent line, a commented one only makes a shorter list.
		if p.commentedAgent != 0 && p.block != nil && p.block.closed && (l.value == "/" || l.value == "/*" || l.value == "*") {
			p.warn(l, `%s joins the group of %s, since the User-agent on line %d is inside a comment; make this line a comment too, or restore that one`,
				p.lastAgent().name, p.commentedAgent)
		}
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
	default:
		// To some libraries any "key: value" ends a list of agents.
		if p.block != nil && (l.key != keyUnknown || strings.Contains(l.text, ":")) {
			p.block.closed, p.apart = true, true
		}
		if l.key == keySitemap && l.value != "" {
			p.sitemaps = append(p.sitemaps, l.value)
		}
	}
	p.checkLine(l)
}

// closeBlock ends the run of User-agent lines above l, and reports whether
// there is one.
func (p *parser) closeBlock(l *line) bool {
	if p.block == nil {
		p.warn(l, `%s comes before any User-agent line, so it binds nobody; put "User-agent: *" above it`)
		return false
	}
	p.block.closed, p.block.used, p.apart = true, true, false
	return true
}

func (p *parser) addAgent(l *line, name string) {
	p.heading, p.commentedAgent = "", 0
	switch {
	case p.block == nil || p.hasRules:
		p.block, p.heading, p.tree, p.hasRules = new(block), l.text, nil, false
	case p.block.closed:
		p.block.next = l.number
		p.block = &block{previous: p.block}
	}
	a := agentLine{name: trimName(name), block: p.block, line: l.number, binding: full, malformed: l.key != keyUserAgent}
	if l.typo != "" {
		a.binding, p.heading = misspelt, ""
	}
	p.block.star = p.block.star || a.name == "*"
	p.agents = append(p.agents, a)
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
	p.warn(l, `%s is not read as a User-agent line, so the rules below it refuse nobody here, and some crawlers add them to the group above; write "User-agent: NAME" on a line of its own`)
	p.addAgent(l, name)
	return true
}

func (p *parser) addRule(l *line) {
	p.checkPath(l)
	path, rule := l.value, l.rule()
	if !isPath(path) {
		return
	}
	rule.Misspelt = rule.Misspelt || hasBlank(path)
	p.rules = append(p.rules, rule)

	pat := pattern{block: p.block, rule: uint32(len(p.rules) - 1), effect: disallows}
	switch {
	case l.key == keyAllow:
		pat.effect = allows
	case rule.Misspelt:
		pat.effect = disallowsMisspelt
	}
	pat.text, pat.length = normalPattern(path)
	p.patterns[access] = append(p.patterns[access], pat)
	p.sectionTree().add(pat)

	if pat.effect != allows {
		if pat.text == "/" {
			p.block.closing = rule
		}
		return
	}
	for _, pat.text = range spellings(pat.text) {
		p.tree.add(pat)
	}
	// Google lets the permission for an index page cover its directory.
	if slash := strings.LastIndexByte(path, '/'); strings.HasPrefix(path[slash+1:], "index.htm") {
		pat.text, pat.length = normalPattern(path[:slash+1] + "$")
		p.tree.add(pat)
	}
}

func isPath(s string) bool { return strings.HasPrefix(s, "/") || strings.HasPrefix(s, "*") }

// sectionTree returns the tree for the current section's rules. Some files repeat "User-agent: *"
// hundreds of times, so a section with an earlier one's heading adds to that one's tree.
func (p *parser) sectionTree() *tree {
	if p.tree == nil && p.heading != "" {
		p.tree = p.headed[p.heading]
	}
	if p.tree == nil {
		p.tree = &tree{first: uint32(len(p.rules) - 1)}
		p.headed[p.heading] = p.tree
		for b := p.block; b != nil; b = b.previous {
			b.trees[access] = p.tree
		}
	}
	return p.tree
}
