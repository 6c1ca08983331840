package accesslog

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
)

var (
	errTwoAddresses = fmt.Errorf("it begins with two addresses, and either may be the client's; %w", errAmbiguous)
	errOddHost      = fmt.Errorf("what stands before the client's address is no host name; %w", errAmbiguous)
	errOddUser      = fmt.Errorf("what stands in the place of the user's name may be something else, such as a request ID; "+
		"if it is a login, give --log-format combined (or main, or vhost_combined); if not, %w", errAmbiguous)
	errOddAgent = fmt.Errorf("its User-Agent is not where the combined format has it; %w", errAmbiguous)

	// notLogin is what else is put in the user's place: a duration, a protocol, a cache's status, a host.
	notLogin       = regexp.MustCompile(`^(?:\d+\.\d+|(?:TLSv|HTTP/)[\d.]+|https?|HIT|MISS|BYPASS|EXPIRED|www\.[^@]+|[^@]+\.(?:com|org|net|example|test))$`)
	numberedLogin  = regexp.MustCompile(`^\pL[\pL_-]*\d+$`)
	fourDigits     = regexp.MustCompile(`(?:\d\D*){4}`)
	productPattern = regexp.MustCompile(`"(?:[A-GI-Za-z]|H[^T"])[\w.-]*/\d`) // as in "curl/8", and not "HTTP/1.1"
	hostPattern    = regexp.MustCompile(`^(?:[\w.*-]|[^[:ascii:]])+$`)
)

// checkAmbiguity finds the signs that a line is in a format of the owner's own, which only has the outline of f.
func (c *logCounts) checkAmbiguity(f *Format, vs *values) error {
	if text := vs.text[forwardedFor]; text != "" {
		// The last entry is a proxy's word. An upstream's address would have a port.
		if _, err := netip.ParseAddr(strings.TrimSpace(text[strings.LastIndexByte(text, ',')+1:])); err != nil {
			return errUnknownFormat
		}
	}
	if isAddress(vs.text[ident]) {
		if isAddress(vs.text[peer]) {
			return errTwoAddresses
		}
		return errUnknownFormat
	}
	for word := range strings.FieldsSeq(vs.text[user]) {
		if word == "-" || isAddress(word) || isID(word) && !numberedLogin.MatchString(word) {
			return errOddUser
		}
	}
	if agent := vs.text[userAgent]; !strings.Contains(agent, "/") || strings.HasPrefix(agent, "http") {
		if productPattern.MatchString(`"` + vs.text[referer] + vs.text[restOfLine]) {
			return errOddAgent
		}
	}
	switch name := vs.text[host]; {
	case name == "":
	case f.parts[0].field == host:
		return c.checkHost(name)
	case f.parts[0].field == peer && (!strings.Contains(name, ".") || c.checkHost(name) != nil):
		return errUnknownFormat // what has the place of IONOS's host may be a duration
	}
	return nil
}

// checkHost takes an address for a host if it has a server's port, or if other lines have had dotted names there.
// Another word shows nothing: X-Forwarded-For may hold "unknown" or "localhost".
func (c *logCounts) checkHost(text string) error {
	name, port, err := net.SplitHostPort(text)
	if err != nil {
		name = text
	}
	switch _, hasPort := number(port); {
	case isAddress(name):
		if !c.sawHostName && mayBeClient(text) {
			return errTwoAddresses
		}
	case err == nil && !hasPort, !hostPattern.MatchString(name), strings.Trim(name, "0123456789.") == "", isID(name):
		return errOddHost
	case strings.Contains(name, "."):
		c.sawHostName = true
	}
	return nil
}

// Whether a log's user names are logins is judged by the first of them, and by their variety only if it has enough.
const userSample, minUserSample = 1000, 10

// addFields notes what is harmless in a few lines of text, and in most of a log puts a guessed format in doubt.
func (c *logCounts) addFields(f *Format, vs *values, guessed bool) {
	if name := vs.text[host]; guessed && f.parts[0].field == host && name != "" {
		if mayBeClient(name) {
			c.count(&c.ledByAddress, errTwoAddresses)
		} else {
			c.ledByName++
		}
	}
	if name := vs.text[user]; name != "" {
		c.count(&c.withUser, errOddUser)
		if guessed && c.withUser.count <= userSample {
			c.users = append(c.users, strings.Clone(name))
		}
	}
}

// noLogins reports whether the user's field is always filled, and mostly with other things or with a new value on nearly every line.
func (c *logCounts) noLogins() bool {
	n, odd, distinct := len(c.users), 0, map[string]bool{}
	for _, name := range c.users {
		distinct[name] = true
		if notLogin.MatchString(name) {
			odd++
		}
	}
	return c.withUser.count == c.entries && (odd > max(1, n/2) || n >= minUserSample && len(distinct) > n*9/10)
}

// mayBeClient reports whether text is an address without a server's port.
func mayBeClient(text string) bool {
	const firstClientPort = 10_000
	_, port, _ := net.SplitHostPort(text)
	portNumber, hasPort := number(port)
	return (!hasPort || portNumber >= firstClientPort) && isAddress(text)
}

func isAddress(s string) bool {
	first, _, _ := strings.Cut(s, ",")
	return strings.ContainsAny(first, ":0123456789") && clientip.ParseAddr(strings.Trim(first, `"()`)).IsValid()
}

// isID reports whether a word is as long and has as many digits as the IDs that servers give to requests.
func isID(word string) bool {
	return len(word) >= 16 && !strings.Contains(word, ".") && fourDigits.MatchString(word)
}
