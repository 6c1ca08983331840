package agent

import (
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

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
	userAgent = userAgent[:min(len(userAgent), maxUserAgent)]
	if userAgent == discordPictures {
		userAgent = "Discordbot"
	}
	if s := (stock{rest: userAgent}); s.matches() {
		return s.identity()
	}
	id := c.parseCached(userAgent, site)
	if added := c.added.Load(); len(added.entries) > 0 {
		return c.withAdditions(added, id, userAgent)
	}
	return id
}

func (c *Catalog) parse(userAgent string, site *Names) Identity {
	p := parser{terms: c.terms, site: site, ua: userAgent}
	p.scan()
	return p.identity()
}

func (p *parser) identity() Identity {
	var id Identity
	switch {
	case p.bot.found():
		id = p.catalogued(p.bot)
	case p.library.found() && !p.namesItself():
		id = p.catalogued(p.library)
	case p.isPerson():
		return Identity{Kind: Person}
	default:
		id = p.uncatalogued()
	}
	id.Kind = id.Purpose.Kind()
	id.Name = text.Shorten(id.Name, maxName)
	id.Contact = text.Shorten(p.contact, maxContact)
	id.CallsItselfBot = p.hints&hintsOfBots != 0
	return id
}

// namesItself reports whether a library is only the means of a client with a name of its own.
func (p *parser) namesItself() bool {
	return p.own.found() || p.mention.found() && !p.mention.ofApp
}

func (p *parser) looksLikeBrowser() bool {
	switch {
	case p.has(roleBrowser):
		return true
	case p.has(roleEngine | roleLikeGecko):
		// Every browser on Blink goes on to say Chrome or Safari. Scripts stop short.
		return p.has(roleDevice|roleApp) || !strings.Contains(p.ua, "AppleWebKit/537.36")
	}
	// Consoles and browsers older than Gecko name a platform and no engine.
	return p.has(roleMozilla) && (p.has(roleDevice) || p.has(rolePlatform) && at(p.ua, len("Mozilla/")) < '5')
}

// isPerson gives a browser the benefit of the doubt. An unknown word is taken for
// a new browser, an extension or an app unless something marks it as automation.
func (p *parser) isPerson() bool {
	// After "compatible", a television or a feature phone names its own browser.
	declared := p.declared && (p.contact != "" || !p.has(roleAppliance))
	if declared || p.library.found() || p.hints&hintsOfBots != 0 {
		return false
	}
	if !p.looksLikeBrowser() {
		return p.firstRole&roleApp != 0 && p.isNativeApp()
	}
	if p.mention.provesBot(p.has(roleDevice)) {
		return false
	}
	// On a phone, a bare domain is an app's name, as Booking.com is.
	hasContact := p.contact != "" && (!p.has(roleDevice) || p.contact != p.domain || strings.Contains(p.domain, "/"))
	switch {
	case p.has(roleDevice) && p.has(roleMozilla) && !p.has(roleBrowser) && !hasContact:
		// Apps on phones may add any words, and often drop the browser's own.
		return true
	case p.firstRole == roleMozilla && (p.has(roleView) || p.has(roleApp) && p.has(roleDevice) && !hasContact):
		// So may any app with a web view. On a desktop, a company's name alone shows none.
		return true
	}
	// A small browser may link to its home page.
	return !p.hinted() && (!hasContact || !p.has(roleMozilla|roleEngine|roleCompatible))
}

// isNativeApp reports whether an app on someone's phone or Mac made the request itself.
func (p *parser) isNativeApp() bool {
	return p.has(roleNative|roleDevice) && !p.looksLikeBrowser() && !p.declared && !p.hinted() && p.contact == ""
}

// hinted reports whether a word gave automation away. On a phone a mere "scan" or
// "check" does not: people's apps have such names.
func (p *parser) hinted() bool {
	if p.has(roleNative|roleDevice) && (p.hints == 0 || !p.extendsMobileChrome()) {
		return p.hints&^hintAutomation != 0
	}
	return p.hints != 0
}

// extendsMobileChrome reports whether words follow the User-Agent of Android's Chrome, as when
// a tool emulates a phone. An app's web view always gives a Version too.
func (p *parser) extendsMobileChrome() bool {
	return strings.Contains(p.ua, " Mobile Safari/537.36 ") && !strings.Contains(p.ua, "Version/")
}

func (p *parser) catalogued(c claim) Identity {
	id := Identity{Purpose: c.entry.Purpose, Name: c.entry.Name, Entry: c.entry, OwnDevice: c.ownDevice}
	end := wordEnd(p.ua, c.end)
	if endsName(p.ua, c.end) {
		end = c.end
	}
	id.Version = versionAt(p.ua, end)
	// Only a name for the token itself counts. Any other word that the site happens to
	// name, or "Googlebot/2.1", would take the real Googlebot out of its own group.
	if !c.entry.Verifiable() {
		end = len(p.ua)
	}
	if name := p.site.longest(p.ua[c.start:end]); name != nil && len(name.text) >= c.end-c.start {
		id.RobotsName = name.value.spelling
	}
	return id
}

func (p *parser) uncatalogued() Identity {
	id := Identity{Purpose: p.hints.purpose()}
	if p.isNativeApp() {
		id.Purpose, id.OwnDevice = Tool, true
	}
	if m := p.mention; m.found() {
		id.Name, id.RobotsName, id.Version = m.spelling, m.spelling, versionAt(p.ua, m.end)
		return id
	}
	name := p.ownName()
	if !name.found() {
		id.Name = p.contact
		return id
	}
	id.Name, id.Version = p.ua[name.start:name.end], versionAt(p.ua, name.end)
	return id
}

// ownName picks the likeliest name, with the words that follow it: "Download Ninja".
func (p *parser) ownName() span {
	name := p.first
	switch {
	case p.firstRole&(roleApp|roleDevice|rolePlatform) != 0 && !p.has(roleMozilla):
	case p.own.found():
		name = p.own
	case p.unknown.found():
		name = p.unknown
	}
	for name.found() && at(p.ua, name.end) == ' ' && isAlnum(at(p.ua, name.end+1)) && versionAt(p.ua, name.end) == "" {
		end := wordEnd(p.ua, name.end+1)
		contact, _ := contactAt(p.ua, name.end+1, end)
		known := p.terms.get(p.ua[name.end+1 : end])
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
	return text.Shorten(ua[i:wordEnd(ua, i)], maxVersion)
}
