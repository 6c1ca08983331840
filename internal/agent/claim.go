package agent

import "strings"

// claim is a catalogue token and where it stands.
type claim struct {
	span
	term
}

// token weighs a catalogue token, and returns where to go on.
func (p *parser) token(c claim, announced bool) (next int) {
	next = wordEnd(p.ua, c.end)
	opens := c.start == p.first.start || announced
	isLibrary := c.entry.Purpose == Library && !c.custom || c.appStack
	if c.appStack && !p.likening {
		p.seen |= roleNative
	}
	hints := hintsIn(p.ua[c.start:next]) & hintsOfBots
	mayBeModel := p.modelDepth > 0 || p.inDetails() && !opens && hints == 0
	switch {
	case mayBeModel && (c.leading || at(p.ua, next) != '/'):
		return next
	case p.likening || !opens && p.likenedAfter(c.end):
		p.hints |= c.entry.Purpose.hint()
		return next
	case c.leading && !opens && (isLibrary || !p.library.found() || p.own.found()):
		if !isLibrary && p.has(roleMozilla) {
			p.seen |= roleApp
		}
		return next
	case isLibrary:
		if !p.library.found() {
			p.library = c
		}
	case c.custom && !p.bot.custom:
		p.bot = c
	case p.bot.found():
		return next
	case p.inPassing(c):
		p.hints |= c.entry.Purpose.hint()
		p.declared = true
		// A group for a name that can be proved is not to be had without the proof.
		if !c.entry.Verifiable() {
			p.noteMention(c.span, announced)
		}
		return next
	default:
		p.bot = c
	}
	p.hints |= hints
	return next
}

// likenedAfter reports whether the name that ends here is only an adjective: "Googlebot compatible".
func (p *parser) likenedAfter(end int) bool {
	if c := at(p.ua, end); c != ' ' && c != '-' {
		return false
	}
	word := p.ua[end+1 : wordEnd(p.ua, end+1)]
	return strings.EqualFold(word, "compatible") || strings.EqualFold(word, "like") && !isAlnum(at(p.ua, end+len(" like ")))
}

// inPassing reports whether the client has already given a name that outranks this token.
func (p *parser) inPassing(c claim) bool {
	switch {
	case !p.own.found():
		return false
	case p.siteNamesOwn():
		return true
	case p.has(roleDevice|roleEngine) && !p.declared && p.hints&hintsOfBots == 0:
		// What opens a feature phone's User-Agent is its model, and crawlers copy those too.
		return false
	case c.entry.Purpose.Helps():
		return c.entry.Verifiable() || p.hints&hintCrawl != 0
	}
	return c.entry.Verifiable() || p.hints&hintsOfBots != 0
}

// borrowed reports whether the claim so far is one to drop when a second bot's name follows.
// The real Googlebot never gives another, so that is the client's own.
func (p *parser) borrowed() bool {
	return p.bot.found() && !p.bot.custom && p.bot.entry.Refutable()
}
