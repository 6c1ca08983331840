package agent

import (
	"cmp"
	"sync"

	"github.com/ua-parser/uap-go/uaparser"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

var describer = sync.OnceValues(func() (*uaparser.Parser, error) { return uaparser.New() })

// Describe names the browser, system and device, as in "Mobile Safari 18.5 on iOS 18.5 (iPhone)". It runs
// over a thousand regular expressions, which takes milliseconds, so no request may wait for it.
func Describe(userAgent string) string {
	const unknown = "unknown client"
	parser, err := describer()
	if err != nil {
		// The definitions are compiled in, and a description is only a courtesy.
		return unknown
	}
	// The parser's caches would otherwise pin the whole of an oversized header.
	userAgent = text.Clip(userAgent, maxUserAgent)
	browser, system := parser.ParseUserAgent(userAgent), parser.ParseOs(userAgent)
	s := cmp.Or(label(browser.Family, browser.Major, browser.Minor), unknown)
	if name := label(system.Family, system.Major, system.Minor); name != "" {
		s += " on " + name
	}
	if name := label(parser.ParseDevice(userAgent).Family, "", ""); name != "" {
		s += " (" + name + ")"
	}
	return s
}

func label(family, major, minor string) string {
	switch {
	case family == "Other":
		return ""
	case major == "":
		return family
	case minor == "" || minor == "0":
		return family + " " + major
	}
	return family + " " + major + "." + minor
}
