package agent

import "strings"

const (
	maxUserAgent = 1024
	maxName      = 64
	maxVersion   = 32
	maxContact   = 256
)

// Classify tells who a User-Agent says is asking. The site's names may be nil.
//
// It reads the first 1 KiB, takes no lock, and allocates only to remember a User-Agent
// that comes again. One without a word in it is a crawler with no name.
func (c *Catalog) Classify(userAgent string, site *Names) Identity {
	userAgent = clip(userAgent, maxUserAgent)
	if stock, sends := stockBrowser(userAgent); stock {
		return Identity{Kind: Person, SendsFetchMetadata: sends}
	}
	return c.recall(userAgent, site)
}

func (c *Catalog) read(userAgent string, site *Names) Identity {
	r := reading{terms: &c.terms, site: site, ua: userAgent}
	r.scan()
	return r.identity()
}

func (r *reading) identity() Identity {
	var id Identity
	switch {
	case r.bot.found():
		id = r.catalogued(r.bot)
	case r.library.found() && !r.namesItself():
		id = r.catalogued(r.library)
	case r.isPerson():
		return Identity{Kind: Person}
	default:
		id = r.uncatalogued()
	}
	id.Kind = id.Purpose.kind()
	id.Name = clip(id.Name, maxName)
	id.Contact = clip(r.contact, maxContact)
	id.CallsItselfBot = r.hints&hintsOfBots != 0
	return id
}

// namesItself reports whether a library is only the means of a client with a name of its own.
func (r *reading) namesItself() bool {
	return r.own.found() || r.mention.found() && !r.mention.ofApp
}

func (r *reading) looksLikeBrowser() bool {
	if r.has(roleBrowser | roleEngine | roleLikeGecko) {
		return true
	}
	// Consoles and browsers older than Gecko name a platform and no engine.
	return r.has(roleMozilla) && (r.has(roleDevice) || r.has(rolePlatform) && at(r.ua, len("Mozilla/")) < '5')
}

// isPerson gives a browser the benefit of the doubt. An unknown word is taken for
// a new browser, an extension or an app unless something marks it as automation.
func (r *reading) isPerson() bool {
	if r.declared || r.library.found() || r.hints&hintsOfBots != 0 {
		return false
	}
	if !r.looksLikeBrowser() {
		return r.firstRole == roleApp && r.isNativeApp()
	}
	if r.mention.provesBot(r.has(roleDevice)) {
		return false
	}
	// Apps on phones may add any words, a name like Booking.com too, and often drop the browser's own.
	if r.has(roleDevice) && r.has(roleMozilla) && !r.has(roleBrowser) && r.contact == r.domain {
		return true
	}
	if r.has(roleApp) && r.firstRole == roleMozilla {
		return true
	}
	// A small browser may link to its home page.
	return !r.hinted() && (r.contact == "" || !r.has(roleMozilla|roleEngine|roleCompatible))
}

// isNativeApp reports whether an app on someone's phone or Mac made the request itself.
func (r *reading) isNativeApp() bool {
	return r.has(roleNative|roleDevice) && !r.looksLikeBrowser() && !r.declared && !r.hinted() && r.contact == ""
}

// hinted reports whether a word gave automation away. On a phone a mere "scan" or
// "check" does not: people's apps have such names.
func (r *reading) hinted() bool {
	if r.has(roleNative | roleDevice) {
		return r.hints&^hintAutomation != 0
	}
	return r.hints != 0
}

func (r *reading) catalogued(c claim) Identity {
	id := Identity{Purpose: c.entry.Purpose, Name: c.entry.Name, Entry: c.entry, OwnDevice: c.ownDevice}
	end := wordEnd(r.ua, c.end)
	if endsName(r.ua, c.end) {
		end = c.end
	}
	id.Version = versionAt(r.ua, end)
	// Only a name for the token itself counts. Any other word that the site happens to
	// name, or "Googlebot/2.1", would take the real Googlebot out of its own group.
	if !c.entry.verifiable() {
		end = len(r.ua)
	}
	if name := r.site.longest(r.ua[c.start:end]); name != nil && len(name.text) >= c.end-c.start {
		id.RobotsName = name.value.spelling
	}
	return id
}

func (r *reading) uncatalogued() Identity {
	id := Identity{Purpose: r.hints.purpose()}
	if r.isNativeApp() {
		id.Purpose, id.OwnDevice = Tool, true
	}
	if m := r.mention; m.found() {
		id.Name, id.RobotsName, id.Version = m.spelling, m.spelling, versionAt(r.ua, m.end)
		return id
	}
	name := r.ownName()
	if !name.found() {
		id.Name = r.contact
		return id
	}
	id.Name, id.Version = r.ua[name.start:name.end], versionAt(r.ua, name.end)
	return id
}

// ownName picks the likeliest name, with the words that follow it: "Download Ninja".
func (r *reading) ownName() span {
	name := r.first
	switch {
	case r.firstRole&(roleApp|roleDevice|rolePlatform) != 0 && !r.has(roleMozilla):
	case r.own.found():
		name = r.own
	case r.stranger.found():
		name = r.stranger
	}
	for name.found() && at(r.ua, name.end) == ' ' && isAlnum(at(r.ua, name.end+1)) && versionAt(r.ua, name.end) == "" {
		end := wordEnd(r.ua, name.end+1)
		contact, _ := contactAt(r.ua, name.end+1, end)
		known := r.terms.get(r.ua[name.end+1 : end])
		if end-name.start > maxName || contact != "" || known != nil && known.value.role&(rolePlatform|roleApp) == 0 {
			break
		}
		name.end = end
	}
	return name
}

// versionAt returns the version that follows a name: "/2.1", "/v1.4.8", " 7.0" or "-1.10".
func versionAt(ua string, i int) string {
	if strings.IndexByte("/ -_", at(ua, i)) < 0 {
		return ""
	}
	i++
	if lower(at(ua, i)) == 'v' {
		i++
	}
	if !isDigit(at(ua, i)) {
		return ""
	}
	return clip(ua[i:wordEnd(ua, i)], maxVersion)
}
