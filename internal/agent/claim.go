package agent

// claim is a catalogue token and where it stands.
type claim struct {
	span
	term
}

// token weighs a catalogue token, and returns where to go on.
func (r *reading) token(c claim, announced bool) (next int) {
	next = wordEnd(r.ua, c.end)
	opens := c.start == r.first.start || announced
	isLibrary := c.entry.Purpose == Library && !c.custom
	hints := hintsIn(r.ua[c.start:next]) & hintsOfBots
	mayBeModel := r.modelDepth > 0 || r.inPhoneApp() && !opens && hints == 0
	switch {
	case mayBeModel && (c.leading || at(r.ua, next) != '/'):
		return next
	case r.likening || !opens && r.likenedAfter(c.end):
		r.hints |= c.entry.Purpose.hint()
		return next
	case c.leading && !opens && (isLibrary || !r.library.found() || r.own.found()):
		if !isLibrary && r.has(roleMozilla) {
			r.seen |= roleApp
		}
		return next
	case isLibrary:
		if !r.library.found() {
			r.library = c
		}
	case c.custom && !r.bot.custom:
		r.bot = c
	case r.bot.found():
		return next
	case r.inPassing(c):
		r.hints |= c.entry.Purpose.hint()
		r.declared = true
		// A group for a name that can be proved is not to be had without the proof.
		if !c.entry.verifiable() {
			r.noteMention(c.span, announced)
		}
		return next
	default:
		r.bot = c
	}
	r.hints |= hints
	return next
}

// likenedAfter reports whether the name that ends here is only an adjective: "Googlebot compatible".
func (r *reading) likenedAfter(end int) bool {
	if c := at(r.ua, end); c != ' ' && c != '-' {
		return false
	}
	word := r.ua[end+1 : wordEnd(r.ua, end+1)]
	return len(word) == len("compatible") && hasPrefixFold(word, "compatible") ||
		len(word) == len("like") && hasPrefixFold(word, "like") && !isAlnum(at(r.ua, end+len(" like ")))
}

// inPassing reports whether the client has already given a name that outranks this token.
func (r *reading) inPassing(c claim) bool {
	switch {
	case !r.own.found():
		return false
	case r.siteNamesOwn():
		return true
	case r.has(roleDevice|roleEngine) && !r.declared && r.hints&hintsOfBots == 0:
		// What opens a feature phone's User-Agent is its model, and crawlers copy those too.
		return false
	case c.entry.Purpose.Helps():
		return c.entry.verifiable() || r.hints&hintCrawl != 0
	}
	return c.entry.verifiable() || r.hints&hintsOfBots != 0
}

// borrowed reports whether the claim so far is one to drop when a second bot's name follows.
// The real Googlebot never gives another, so that is the client's own.
func (r *reading) borrowed() bool {
	return r.bot.found() && !r.bot.custom && r.bot.entry.refutable()
}
