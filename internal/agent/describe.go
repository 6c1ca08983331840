package agent

import (
	"strings"
	"sync"

	"github.com/ua-parser/uap-go/uaparser"
)

// Description names a client's software and hardware for people to read.
// A part that is not recognised is empty.
type Description struct {
	Browser string
	System  string
	Device  string
}

// String gives, for instance, "Mobile Safari 18.5 on iOS 18.5 (iPhone)".
func (d Description) String() string {
	text := d.Browser
	if text == "" {
		text = "unknown client"
	}
	if d.System != "" {
		text += " on " + d.System
	}
	if d.Device != "" {
		text += " (" + d.Device + ")"
	}
	return text
}

var describer = sync.OnceValues(func() (*uaparser.Parser, error) { return uaparser.New() })

// Describe names the browser, system and device. It runs over a thousand regular
// expressions, which takes milliseconds, so no request may wait for it.
func Describe(userAgent string) Description {
	parser, err := describer()
	if err != nil {
		// The definitions are compiled in, and a description is only a courtesy.
		return Description{}
	}
	// The parser's caches would otherwise pin the whole of an oversized header.
	userAgent = strings.Clone(clip(userAgent, maxUserAgent))
	browser, system := parser.ParseUserAgent(userAgent), parser.ParseOs(userAgent)
	return Description{
		Browser: label(browser.Family, browser.Major, browser.Minor),
		System:  label(system.Family, system.Major, system.Minor),
		Device:  label(parser.ParseDevice(userAgent).Family, "", ""),
	}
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
