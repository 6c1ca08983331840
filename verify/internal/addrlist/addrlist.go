// Package addrlist reads the address lists that crawlers' operators publish.
//
// A list that is read in part would refute the real crawler, while one that is
// rejected refutes nobody. So whatever is doubtful is an error.
package addrlist

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxPrefixes = 200_000
	// No operator has more than Apple's 17.0.0.0/8, and no registry hands out an IPv6 /16.
	widestIPv4, widestIPv6 = 8, 16
)

// errEmpty is the error for a text of nothing but comments and blank lines. A list
// with other content and no address is a mistake, and gets another error.
var errEmpty = errors.New("it holds no addresses")

// Parse returns the prefixes in a JSON, HTML, CSV or plain text list; at least
// one, or an error. The filter is empty, "key=NAME" for what is under that JSON
// key, or "FIELD=VALUE" for the JSON objects that have such a field.
func Parse(body []byte, filter string) ([]netip.Prefix, error) {
	prefixes, err := ParseNetworks(body, filter)
	if i := slices.IndexFunc(prefixes, wide); i >= 0 {
		return nil, fmt.Errorf("%s is too wide to belong to one operator", prefixes[i])
	}
	return prefixes, err
}

// ParseFile is ParseNetworks that takes an empty list. An empty answer is a server's fault, but an owner may well empty a file.
func ParseFile(body []byte, filter string) ([]netip.Prefix, error) {
	prefixes, err := ParseNetworks(body, filter)
	if errors.Is(err, errEmpty) {
		return nil, nil
	}
	return prefixes, err
}

// ParseNetworks is Parse for lists that are not one operator's, such as a blocklist with 224.0.0.0/3.
func ParseNetworks(body []byte, filter string) ([]netip.Prefix, error) {
	only, err := parseFilter(filter)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(body))
	if err != nil {
		return nil, err
	}
	if strings.Contains(text, "\x00") {
		return nil, errors.New("it holds NUL bytes, so it is not text; save it as UTF-8")
	}
	text = withoutInvisibles(text)
	var prefixes []netip.Prefix
	switch start := strings.TrimSpace(text); {
	case strings.HasPrefix(start, "{"), strings.HasPrefix(start, "["):
		prefixes, err = parseJSON(start, only)
	case strings.HasPrefix(start, "<"):
		prefixes, err = parseHTML(start, only)
	case filter != "":
		err = fmt.Errorf("the filter %q needs JSON, and this is not JSON", filter)
	default:
		prefixes, err = parseText(text)
	}
	if err != nil {
		return nil, err
	}
	return canonicalAll(prefixes)
}

func canonicalAll(prefixes []netip.Prefix) ([]netip.Prefix, error) {
	if len(prefixes) == 0 {
		return nil, errors.New("it holds no addresses or CIDR prefixes")
	}
	if len(prefixes) > maxPrefixes {
		return nil, fmt.Errorf("it holds more than %d prefixes", maxPrefixes)
	}
	for i, written := range prefixes {
		prefixes[i] = Canonical(written)
		// 192.0.2.7/3 is a /32 that lost a digit.
		if wide(prefixes[i]) && (written != written.Masked() || prefixes[i].Bits() == 0) {
			return nil, fmt.Errorf("%s is too wide to be meant", written)
		}
	}
	return prefixes, nil
}

func wide(prefix netip.Prefix) bool {
	return prefix.Bits() < widestIPv4 || prefix.Addr().Is6() && prefix.Bits() < widestIPv6
}

// parsePrefix reads an address or a CIDR prefix.
func parsePrefix(text string) (netip.Prefix, bool) {
	if strings.Contains(text, "/") {
		prefix, err := netip.ParsePrefix(text)
		return prefix, err == nil
	}
	addr, err := netip.ParseAddr(text)
	return netip.PrefixFrom(addr, addr.BitLen()), err == nil
}

// Canonical clears a prefix's host bits, and turns IPv4 in IPv6 notation into IPv4.
func Canonical(prefix netip.Prefix) netip.Prefix {
	const mappedBits = 96
	if prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
	}
	return prefix.Masked()
}

func notAnAddress(text string) error {
	return fmt.Errorf("%.60q is not an address or a CIDR prefix", text)
}
