package addrlist

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// maxHeadings allows for a title and column names above the first address.
const maxHeadings = 5

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// addressLike tells a mistyped address from a word of a heading.
	addressLike = regexp.MustCompile(`^\d+\.\d+\.\d+\.|^[[:xdigit:]]{4}:[[:xdigit:]]*:`)
)

// parseText reads lines that start with an address, which covers RFC 8805 CSV.
// An address later in a line does not count, because an error page may quote ours.
func parseText(text string) ([]netip.Prefix, error) {
	var prefixes []netip.Prefix
	number, headings := 0, 0
	for line := range strings.Lines(lineEnds.Replace(text)) {
		number++
		line, _, _ = strings.Cut(line, "#")
		line, _, _ = strings.Cut(line, "//")
		fields := strings.FieldsFunc(line, isSeparator)
		// Spamhaus opens its comments with a semicolon.
		if len(fields) == 0 || strings.HasPrefix(line, "; ") {
			continue
		}
		found, err := parseLine(fields)
		if err != nil {
			if len(prefixes) > 0 || headings == maxHeadings || slices.ContainsFunc(fields, addressLike.MatchString) {
				return nil, fmt.Errorf("line %d: %w", number, err)
			}
			headings++
		}
		prefixes = append(prefixes, found...)
	}
	if len(prefixes)+headings == 0 {
		return nil, errEmpty
	}
	return prefixes, nil
}

func parseLine(fields []string) ([]netip.Prefix, error) {
	var prefixes []netip.Prefix
	for i, field := range fields {
		prefix, ok := parsePrefix(field)
		switch {
		case !ok && i == 0:
			return nil, fmt.Errorf("%w; each line must start with one, or with #", notAnAddress(field))
		case !ok && addressLike.MatchString(field):
			return nil, notAnAddress(field)
		case ok && (len(prefixes) < i || strings.HasPrefix(field, "255.")):
			return nil, errors.New("write a range or a netmask as a CIDR prefix, one a line")
		case ok:
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes, nil
}

// withoutInvisibles drops what comes with pasted text, such as the zero-width spaces that Bing has published.
func withoutInvisibles(text string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, text)
}

func isSeparator(r rune) bool {
	return strings.ContainsRune(`,;|"'“”‘’`, r) || unicode.IsSpace(r) || unicode.IsControl(r)
}
