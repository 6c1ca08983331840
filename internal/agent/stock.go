package agent

import (
	"math"
	"strings"
)

// discordPictures is what Discord fetches linked pictures with. Firefox 92 itself never said 11.6.
const discordPictures = "Mozilla/5.0 (Macintosh; Intel Mac OS X 11.6; rv:92.0) Gecko/20100101 Firefox/92.0"

// version is the first two numbers of a version.
type version [2]int

func parseVersion(s string) (v version) {
	for i, part := 0, 0; i < len(s) && part < len(v); i++ {
		if isDigit(s[i]) {
			v[part] = min(v[part]*10+int(s[i]-'0'), math.MaxUint16)
		} else {
			part++
		}
	}
	return v
}

func (v version) atLeast(major, minor int) bool {
	return v[0] > major || v[0] == major && v[1] >= minor
}

// stock recognises the exact forms that the most common browsers ship
// with, which are most of a site's traffic. They hold nothing but platform words and a
// model name, so no catalogue or robots.txt can make them anything but a person.
type stock struct {
	rest    string // what is still to be matched
	last    string // the version of the last product taken
	engine  Engine
	version version // the browser's
	fork    bool    // or an app or a television, which may make its requests in its own way
}

func (s *stock) identity() Identity {
	if s.fork {
		return Identity{Kind: Person}
	}
	sends := s.engine == Blink && s.version.atLeast(80, 0) || s.engine == Gecko && s.version.atLeast(90, 0) ||
		s.engine == WebKit && s.version.atLeast(16, 4)
	return Identity{Kind: Person, Browser: Browser{s.engine, uint16(s.version[0])}, SendsFetchMetadata: sends}
}

func (s *stock) matches() bool {
	// A search engine's ends in a comment, after a browser's whole User-Agent.
	return !strings.HasSuffix(s.rest, ")") && s.take("Mozilla/5.0 (") && s.platform() && s.rest == ""
}

func (s *stock) take(literal string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, literal)
	return found
}

// product takes a name and the version after it, if both are there. One that starts with 0 counts as none.
func (s *stock) product(name string) bool {
	rest, found := strings.CutPrefix(s.rest, name)
	if !found || !isDigit(at(rest, 0)) || rest[0] == '0' {
		return false
	}
	end := 1
	for end < len(rest) && (isDigit(rest[end]) || rest[end] == '.' || rest[end] == '_') {
		end++
	}
	s.last, s.rest = rest[:end], rest[end:]
	return true
}

// browser takes the product that tells the engine and its version.
func (s *stock) browser(name string, engine Engine) bool {
	if !s.product(name) {
		return false
	}
	s.engine, s.version = engine, parseVersion(s.last)
	return true
}

func (s *stock) words() string {
	rest, end := s.rest, 0
	for end < len(rest) && (isAlnum(rest[end]) || isJoiner(rest[end]) || rest[end] == ' ') {
		end++
	}
	s.rest = rest[end:]
	return rest[:end]
}

func (s *stock) platform() bool {
	switch {
	case s.product("Windows NT "):
		_ = s.take("; Win64; x64") || s.take("; WOW64")
		return s.desktop()
	case s.product("Linux; Android "):
		return s.take("; ") && s.android()
	case s.browser("iPhone; CPU iPhone OS ", WebKit), s.browser("iPad; CPU OS ", WebKit):
		return s.take(" like Mac OS X") && s.webKit() && s.iOS()
	case s.product("Macintosh; Intel Mac OS X "):
		if safari := *s; safari.webKit() && safari.browser("Version/", WebKit) {
			*s = safari
			return s.product(" Safari/")
		}
		return s.desktop()
	case s.product("Android "):
		return (s.take("; Mobile") || s.take("; Tablet")) && s.firefox()
	case s.product("X11; CrOS x86_64 "):
		return s.chrome()
	case s.take("X11; "):
		_ = s.take("Ubuntu; ") || s.take("Fedora; ")
		return (s.take("Linux x86_64") || s.take("Linux i686")) && s.desktop()
	}
	return false
}

func (s *stock) desktop() bool {
	if strings.HasPrefix(s.rest, ";") {
		return s.firefox()
	}
	return s.chrome()
}

// webKit takes the end of the platform's comment and the engine after it.
func (s *stock) webKit() bool { return s.product(") AppleWebKit/") && s.take(" (KHTML, like Gecko) ") }

func (s *stock) firefox() bool {
	return s.product("; rv:") && s.product(") Gecko/") && s.browser(" Firefox/", Gecko)
}

func (s *stock) chrome() bool {
	if !s.webKit() {
		return false
	}
	frozen := s.last == "537.36" // since Chrome 28
	samsung := s.product("SamsungBrowser/") && s.take(" ")
	if !s.browser("Chrome/", Blink) {
		return false
	}
	s.fork = s.product(" YaBrowser/") || samsung || s.version.atLeast(28, 0) && !frozen
	s.take(" Mobile")
	switch {
	case !s.product(" Safari/"):
		return false
	case s.rest == "", s.product(" Edg/"), s.product(" EdgA/"):
	case s.browser(" Edge/", EdgeHTML):
		s.fork = s.fork || s.version.atLeast(19, 0)
	case s.product(" OPR/"):
		s.fork = true
	}
	return true
}

func (s *stock) android() bool {
	model := s.words()
	hasBuild := strings.HasSuffix(model, " Build") && s.take("/") && s.words() != ""
	television := strings.Contains(model, "TV") || strings.Contains(model, "BRAVIA") || strings.HasPrefix(model, "AFT")
	found := s.chrome()
	// Chrome 69 dropped the build, so whatever still sends it is not Chrome.
	s.fork = s.fork || television || hasBuild && s.version.atLeast(69, 0)
	return found
}

// iOS goes by the system's version, because every browser there is the system's WebKit.
func (s *stock) iOS() bool {
	switch {
	case s.product("Version/"):
		// Safari is part of the system. From 26 on it gives the system as 18; an old Safari on a new system is an app.
		if safari := parseVersion(s.last); safari.atLeast(26, 0) && s.version.atLeast(18, 0) {
			s.version = safari
		} else {
			s.fork = !safari.atLeast(16, 4) && s.version.atLeast(16, 4)
		}
		s.product(" EdgiOS/")
	case s.product("EdgiOS/"):
		s.product(" Version/")
	case s.product("CriOS/"), s.product("FxiOS/"):
	case s.product("GSA/"):
		s.fork = true
	default:
		return false
	}
	found := s.take(" Mobile/")
	s.rest = s.rest[wordEnd(s.rest, 0):]
	return found && s.product(" Safari/")
}
