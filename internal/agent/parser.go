package agent

import (
	"cmp"
	"strings"
)

// span is a stretch of the User-Agent. The zero value is none.
type span struct{ start, end int }

func (s span) found() bool { return s.end > 0 }

// parser is one pass over a User-Agent. It gathers evidence, and [parser.identity] weighs it.
type parser struct {
	terms phrases[term]
	site  *Names
	ua    string

	depth      int  // of parentheses
	modelDepth int  // the depth of the comment that is giving a model name, or 0
	addOnDepth int  // the depth of the comment in which Internet Explorer lists its add-ons, or 0
	nameIsNext bool // after "compatible"
	likening   bool // after "like"

	seen      role
	firstRole role
	first     span // the first word
	unknown   span // the first unknown word
	own       span // the client's name for itself, where the catalogue does not have it
	declared  bool // a bot's convention was used: "compatible; Name" or "+URL"
	hints     hint
	contact   string
	domain    string // the contact of last resort
	bot       claim
	library   claim
	mention   mention
}

func (p *parser) scan() {
	for i := 0; i < len(p.ua); {
		if isAlnum(p.ua[i]) {
			i = p.word(i)
			continue
		}
		switch p.ua[i] {
		case '(':
			// What follows "Compatible (" describes the product before it, as on LG's televisions.
			p.depth++
			p.likening, p.nameIsNext = false, false
		case ')':
			p.depth = max(p.depth-1, 0)
			if p.depth < p.modelDepth {
				p.modelDepth = 0
			}
			if p.depth < p.addOnDepth {
				p.addOnDepth = 0
			}
			p.likening, p.nameIsNext = false, false
		case ';':
			p.likening = false
		}
		i++
	}
	p.contact = cmp.Or(p.contact, p.domain)
}

func (p *parser) has(roles role) bool { return p.seen&roles != 0 }

// word reads the word at start, and returns where to go on.
func (p *parser) word(start int) (next int) {
	w := span{start, wordEnd(p.ua, start)}
	if isDigit(p.ua[start]) && p.first.found() && p.isNumber(w) {
		return w.end
	}
	if contact, end := contactAt(p.ua, w.start, w.end); contact != "" {
		p.contact = cmp.Or(p.contact, contact)
		p.declared = p.declared || at(p.ua, start-1) == '+' && p.has(roleMozilla)
		p.nameIsNext = false
		return end
	}
	if !p.first.found() {
		p.first = w
	}
	announced := p.nameIsNext
	p.nameIsNext = false

	known := p.termAt(w)
	if known == nil {
		return p.unknownWord(w, announced)
	}
	w.end = w.start + len(known.text)
	if known.value.entry != nil {
		return p.token(claim{w, known.value}, announced)
	}
	p.vocabularyWord(w, known.value.role, announced)
	return wordEnd(p.ua, w.end)
}

// isNumber tells a version from a name that starts with a digit, such as 360Spider.
func (p *parser) isNumber(w span) bool {
	if p.ua[w.start-1] == '/' {
		return true
	}
	if p.nameIsNext && at(p.ua, w.end) == '/' {
		return false
	}
	for i := w.start; i < w.end; i++ {
		if !isDigit(p.ua[i]) && !isJoiner(p.ua[i]) {
			return false
		}
	}
	return at(p.ua, w.end) != '@'
}

// termAt looks up the word, or the phrase that it opens. A term may cover only the head of
// a word if it is a maker (LG-D802) or a bot with variants (SemrushBot-BA). A name that
// can be refuted may not: Googlebot-Checker makes no claim to be Google's.
func (p *parser) termAt(w span) *phrase[term] {
	known := p.terms.longest(p.ua[w.start:], true)
	if known == nil {
		return nil
	}
	end := w.start + len(known.text)
	if endsName(p.ua, end) {
		return known
	}
	hints := hintsIn(p.ua[end:wordEnd(p.ua, end)])
	switch t := known.value; {
	case t.role&roleDevice != 0 && hints == 0 && !isDomain(p.ua[w.start:w.end]):
		return known
	case t.entry != nil && !t.leading && !t.entry.Refutable() && p.ua[end] != '.' &&
		(hints&hintCrawl == 0 || !t.entry.Purpose.Helps()):
		return known
	}
	return p.terms.longest(p.ua[w.start:], false)
}

func (p *parser) vocabularyWord(w span, part role, announced bool) {
	if w.start == p.first.start {
		p.firstRole = part
	}
	if part&roleApp != 0 && announced {
		p.declare(w)
	} else {
		p.seen |= part
	}
	// A site's name may open with a common word, as Web Downloader does.
	p.noteMention(w, announced)
	if p.modelDepth > 0 && part != roleCompatible {
		return
	}
	p.likening = part == roleLikeness || p.likening && part == rolePlatform
	switch {
	case part == roleCompatible:
		p.nameIsNext, p.modelDepth = true, 0
	case part == roleLikeGecko:
		p.nameIsNext = p.depth > 0
	case part&roleDevice != 0:
		p.modelDepth = p.depth
	case part == roleApp && p.addOnDepth > 0:
		// A company's own edition of Internet Explorer.
		p.seen |= roleView
	case part == roleEngine, part == roleBrowser && announced:
		p.addOnDepth = cmp.Or(p.addOnDepth, p.depth)
	}
}

func (p *parser) unknownWord(w span, announced bool) (next int) {
	if p.modelDepth > 0 {
		return w.end
	}
	if p.likening {
		p.likening = false
		return w.end
	}
	p.noteMention(w, announced)
	text := p.ua[w.start:w.end]
	hints := p.credible(hintsIn(text), w)
	if hints == 0 && hasSuffixFold(strings.TrimRight(text, "0123456789._-"), "browser") {
		p.seen |= roleBrowser
		return w.end
	}
	if hints == 0 && !isDomain(text) {
		p.seen |= rolesGluedIn(p.terms, text)
	}
	p.hints |= hints
	if !p.unknown.found() {
		p.unknown = w
	}
	if announced {
		p.declare(w)
	} else if !p.own.found() && (w == p.first || hints != 0) {
		p.own = w
	}
	if hints&hintsOfBots != 0 && at(p.ua, w.end) == '/' && p.borrowed() {
		p.bot, p.own = claim{}, w
	}
	if !isDomain(text) || p.inDetails() {
		return w.end
	}
	// The path is part of the address, so a name in it is no claim. A version is not.
	end := w.end
	for at(p.ua, end) == '/' && isAlnum(at(p.ua, end+1)) && !isDigit(p.ua[end+1]) {
		end = wordEnd(p.ua, end+1)
	}
	p.domain = cmp.Or(p.domain, p.ua[w.start:end])
	return end
}

// credible drops the hints of a word that may be one of the details, the model among them.
func (p *parser) credible(hints hint, w span) hint {
	switch {
	case !p.inDetails():
		return hints
	case at(p.ua, w.end) == '/':
		return hints & hintsOfBots
	}
	return 0
}

// inDetails reports whether what follows is free text: a phone app's, a feature phone's or a television's.
func (p *parser) inDetails() bool { return p.has(roleDevice) && p.has(roleApp|roleAppliance) }

func (p *parser) declare(w span) {
	if !p.own.found() || !p.declared && p.has(roleDevice) {
		p.own = w
	}
	p.declared = true
}
