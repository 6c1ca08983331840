package agent

import "strings"

// stockBrowser recognises the exact forms that the most common browsers ship
// with, which are most of a site's traffic. They hold nothing but platform words and a
// model name, so no catalogue or robots.txt can make them anything but a person.
//
// Only those of Chrome, Edge, Firefox and Safari are trusted to send Sec-Fetch-Mode. One
// more word may mean a fork, a proxy or an app that makes the request itself.
func stockBrowser(ua string) (stock, sendsFetchMetadata bool) {
	c := cursor(ua)
	switch {
	case !c.take("Mozilla/5.0 ("):
		return false, false
	case c.take("iPhone; CPU iPhone OS "), c.take("iPad; CPU OS "):
		return c.iOS()
	case c.take("Linux; Android "):
		return c.android()
	case c.take("Android "):
		if c.version().ok() && (c.take("; Mobile") || c.take("; Tablet")) {
			return c.firefox()
		}
	case c.take("Macintosh; Intel Mac OS X "):
		c.version()
		if c.take(") AppleWebKit/605.1.15 (KHTML, like Gecko) Version/") {
			safari := c.version()
			return c.take(" Safari/605.1.15") && c == "", safari.atLeast(16, 4)
		}
		return c.desktop()
	case c.take("Windows NT "):
		c.version()
		_ = c.take("; Win64; x64") || c.take("; WOW64")
		return c.desktop()
	case c.take("X11; Linux x86_64"), c.take("X11; Ubuntu; Linux x86_64"):
		return c.desktop()
	case c.take("X11; CrOS x86_64 "):
		c.version()
		return c.chrome()
	}
	return false, false
}

// cursor is the part of a User-Agent that is still to be matched.
type cursor string

func (c *cursor) take(literal string) bool {
	if len(*c) < len(literal) || string((*c)[:len(literal)]) != literal {
		return false
	}
	*c = (*c)[len(literal):]
	return true
}

// version is the first two numbers of a version. The zero value is no version.
type version [2]int

func (v version) ok() bool { return v[0] > 0 }

func (v version) atLeast(major, minor int) bool {
	return v[0] > major || v[0] == major && v[1] >= minor
}

func (c *cursor) version() (v version) {
	const ceiling = 1 << 20 // against overflow
	s, i := *c, 0
	for part := 0; i < len(s) && (isDigit(s[i]) || s[i] == '.' || s[i] == '_'); i++ {
		if !isDigit(s[i]) {
			part++
		} else if part < len(v) {
			v[part] = min(v[part]*10+int(s[i]-'0'), ceiling)
		}
	}
	*c = s[i:]
	return v
}

// product takes a name and the version after it.
func (c *cursor) product(name string) bool {
	found := c.take(name)
	if found {
		c.version()
	}
	return found
}

func (c *cursor) desktop() (stock, sends bool) {
	if strings.HasPrefix(string(*c), ";") {
		return c.firefox()
	}
	return c.chrome()
}

func (c *cursor) firefox() (stock, sends bool) {
	if !c.take("; rv:") || !c.version().ok() || !c.take(") Gecko/") || !c.version().ok() || !c.take(" Firefox/") {
		return false, false
	}
	firefox := c.version()
	return *c == "", firefox.atLeast(90, 0)
}

func (c *cursor) chrome() (stock, sends bool) {
	if !c.take(") AppleWebKit/537.36 (KHTML, like Gecko) ") {
		return false, false
	}
	fork := c.product("SamsungBrowser/") && c.take(" ")
	if !c.take("Chrome/") {
		return false, false
	}
	sends = c.version().atLeast(80, 0)
	fork = c.product(" YaBrowser/") || fork
	c.take(" Mobile")
	if !c.take(" Safari/537.36") {
		return false, false
	}
	if !c.product(" Edg/") && !c.product(" EdgA/") {
		fork = c.product(" OPR/") || fork
	}
	return *c == "", sends && !fork
}

func (c *cursor) android() (stock, sends bool) {
	if !c.version().ok() || !c.take("; ") {
		return false, false
	}
	end := 0
	for end < len(*c) && (isAlnum((*c)[end]) || isJoiner((*c)[end]) || (*c)[end] == ' ') {
		end++
	}
	model := string((*c)[:end])
	*c = (*c)[end:]
	stock, sends = c.chrome()
	return stock, sends && (model == "K" || !isTelevision(model))
}

func isTelevision(model string) bool {
	return strings.Contains(model, "TV") || strings.Contains(model, "BRAVIA") || strings.HasPrefix(model, "AFT")
}

// iOS goes by the system's version, because every browser there is the system's WebKit.
func (c *cursor) iOS() (stock, sends bool) {
	sends = c.version().atLeast(16, 4)
	if !c.take(" like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) ") {
		return false, false
	}
	switch {
	case c.take("Version/"):
		sends = c.version().atLeast(16, 4) && sends
	case c.product("CriOS/"), c.product("FxiOS/"):
	case c.product("GSA/"):
		sends = false
	default:
		return false, false
	}
	return c.take(" Mobile/15E148 Safari/") && c.version().ok() && *c == "", sends
}
