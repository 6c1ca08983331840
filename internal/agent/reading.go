package agent

import "cmp"

// span is a stretch of the User-Agent. The zero value is none.
type span struct{ start, end int }

func (s span) found() bool { return s.end > 0 }

// reading is one pass over a User-Agent. It gathers evidence, and [reading.identity] weighs it.
type reading struct {
	terms *phrases[term]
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
	stranger  span // the first unknown word
	own       span // the client's name for itself, where the catalogue does not have it
	declared  bool // a bot's convention was used: "compatible; Name" or "+URL"
	hints     hint
	contact   string
	domain    string // the contact of last resort
	bot       claim
	library   claim
	mention   mention
}

func (r *reading) scan() {
	for i := 0; i < len(r.ua); {
		if isAlnum(r.ua[i]) {
			i = r.word(i)
			continue
		}
		switch r.ua[i] {
		case '(':
			r.depth++
			r.likening = false
		case ')':
			r.depth = max(r.depth-1, 0)
			if r.depth < r.modelDepth {
				r.modelDepth = 0
			}
			if r.depth < r.addOnDepth {
				r.addOnDepth = 0
			}
			r.likening, r.nameIsNext = false, false
		case ';':
			r.likening = false
		}
		i++
	}
	r.contact = cmp.Or(r.contact, r.domain)
}

func (r *reading) has(roles role) bool { return r.seen&roles != 0 }

// word reads the word at start, and returns where to go on.
func (r *reading) word(start int) (next int) {
	w := span{start, wordEnd(r.ua, start)}
	if isDigit(r.ua[start]) && r.first.found() && r.isNumber(w) {
		return w.end
	}
	if contact, end := contactAt(r.ua, w.start, w.end); contact != "" {
		r.contact = cmp.Or(r.contact, contact)
		r.declared = r.declared || at(r.ua, start-1) == '+' && r.has(roleMozilla)
		r.nameIsNext = false
		return end
	}
	if !r.first.found() {
		r.first = w
	}
	announced := r.nameIsNext
	r.nameIsNext = false

	known := r.termAt(w)
	if known == nil {
		return r.unknownWord(w, announced)
	}
	w.end = w.start + len(known.text)
	if known.value.entry != nil {
		return r.token(claim{w, known.value}, announced)
	}
	r.vocabularyWord(w, known.value.role, announced)
	return wordEnd(r.ua, w.end)
}

// isNumber tells a version from a name that starts with a digit, such as 360Spider.
func (r *reading) isNumber(w span) bool {
	if r.ua[w.start-1] == '/' {
		return true
	}
	for i := w.start; i < w.end; i++ {
		if !isDigit(r.ua[i]) && !isJoiner(r.ua[i]) {
			return false
		}
	}
	return at(r.ua, w.end) != '@'
}

// termAt looks up the word, or the phrase that it opens. A term may cover only the head of
// a word if it is a maker (LG-D802) or a bot with variants (SemrushBot-BA). A name that
// can be refuted may not: Googlebot-Checker makes no claim to be Google's.
func (r *reading) termAt(w span) *phrase[term] {
	known := r.terms.longest(r.ua[w.start:], true)
	if known == nil {
		return nil
	}
	end := w.start + len(known.text)
	if endsName(r.ua, end) {
		return known
	}
	hints := hintsIn(r.ua[end:wordEnd(r.ua, end)])
	switch t := known.value; {
	case t.role == roleDevice && hints == 0:
		return known
	case t.entry != nil && !t.leading && !t.entry.refutable() && r.ua[end] != '.' &&
		(hints&hintCrawl == 0 || !t.entry.Purpose.Helps()):
		return known
	}
	return r.terms.longest(r.ua[w.start:], false)
}

func (r *reading) vocabularyWord(w span, part role, announced bool) {
	if w.start == r.first.start {
		r.firstRole = part
	}
	if part == roleApp && announced {
		r.declare(w)
	} else {
		r.seen |= part
	}
	// A site's name may open with a common word, as Web Downloader does.
	r.noteMention(w, announced)
	if r.modelDepth > 0 && part != roleCompatible {
		return
	}
	r.likening = part == roleLikeness || r.likening && part == rolePlatform
	switch part {
	case roleCompatible:
		r.nameIsNext, r.modelDepth = true, 0
	case roleLikeGecko:
		r.nameIsNext = r.depth > 0
	case roleBrowser, roleEngine:
		if r.addOnDepth == 0 && (announced || part == roleEngine) {
			r.addOnDepth = r.depth
		}
	case roleDevice:
		r.modelDepth = r.depth
	}
}

func (r *reading) unknownWord(w span, announced bool) (next int) {
	if r.modelDepth > 0 {
		return w.end
	}
	if r.likening {
		r.likening = false
		return w.end
	}
	r.noteMention(w, announced)
	text := r.ua[w.start:w.end]
	hints := r.credible(hintsIn(text), w)
	if hints == 0 && hasSuffixFold(text, "browser") {
		r.seen |= roleBrowser
		return w.end
	}
	r.hints |= hints
	if !r.stranger.found() {
		r.stranger = w
	}
	if announced {
		r.declare(w)
	} else if !r.own.found() && (w == r.first || hints != 0) {
		r.own = w
	}
	if hints&hintsOfBots != 0 && at(r.ua, w.end) == '/' && r.borrowed() {
		r.bot, r.own = claim{}, w
	}
	if !isDomain(text) || r.inPhoneApp() {
		return w.end
	}
	// The path is part of the address, so a name in it is no claim. A version is not.
	end := w.end
	for at(r.ua, end) == '/' && isAlnum(at(r.ua, end+1)) && !isDigit(r.ua[end+1]) {
		end = wordEnd(r.ua, end+1)
	}
	r.domain = cmp.Or(r.domain, r.ua[w.start:end])
	return end
}

// credible drops the hints of a word that may be one of the details, the model among
// them, that apps on phones append.
func (r *reading) credible(hints hint, w span) hint {
	switch {
	case !r.inPhoneApp():
		return hints
	case at(r.ua, w.end) == '/':
		return hints & hintsOfBots
	}
	return 0
}

func (r *reading) inPhoneApp() bool { return r.seen&(roleApp|roleDevice) == roleApp|roleDevice }

func (r *reading) declare(w span) {
	if !r.own.found() || !r.declared && r.has(roleDevice) {
		r.own = w
	}
	r.declared = true
}
