// Package clientip parses, widens, truncates and shows clients' addresses.
package clientip

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
)

// Prefix is the range that counts as one client: an IPv4 address, or an IPv6 /64.
func Prefix(addr netip.Addr) netip.Prefix {
	addr = addr.Unmap()
	return netip.PrefixFrom(addr, min(addr.BitLen(), 64)).Masked()
}

// Network is the range within which a client can change its address for free: an IPv6 /48, or just the IPv4 address.
func Network(addr netip.Addr) netip.Prefix {
	addr = addr.Unmap()
	return netip.PrefixFrom(addr, min(addr.BitLen(), 48)).Masked()
}

// Truncate anonymizes a range, to a /24 or for IPv6 a /48.
func Truncate(prefix netip.Prefix) netip.Prefix {
	bits := 48
	if prefix.Addr().Is4() {
		bits = 24
	}
	return netip.PrefixFrom(prefix.Addr(), min(bits, prefix.Bits())).Masked()
}

// String writes a range as an owner would: a single address has no length.
func String(prefix netip.Prefix) string {
	switch {
	case !prefix.IsValid():
		return ""
	case prefix.IsSingleIP():
		return prefix.Addr().String()
	}
	return prefix.String()
}

// ParseRange reads an address or a CIDR range. A bare IPv6 address stands for its /64.
func ParseRange(s string) (netip.Prefix, error) {
	s = strings.TrimSpace(s)
	if addr, err := netip.ParseAddr(strings.Trim(s, "[]")); err == nil {
		return Prefix(addr.Unmap()), nil
	}
	prefix, err := netip.ParsePrefix(s)
	if err != nil {
		return prefix, fmt.Errorf("%q is neither an IP address nor a CIDR range, such as 203.0.113.7 or 2001:db8::/48", s)
	}
	const mappedBits = 96
	if prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
	}
	return prefix.Masked(), nil
}

var (
	carrierNAT = netip.MustParsePrefix("100.64.0.0/10")
	// Behind these translators, one /64 is the whole IPv4 internet.
	translators = [...]netip.Prefix{netip.MustParsePrefix("64:ff9b::/32"), netip.MustParsePrefix("::/32")}
)

// Public reports whether addr can be one client's own on the internet.
// Documentation ranges count, so that tests and trials can use them.
func Public(addr netip.Addr) bool {
	if !addr.IsGlobalUnicast() || addr.IsPrivate() {
		return false
	}
	if addr.Is4() {
		return !carrierNAT.Contains(addr)
	}
	return !translators[0].Contains(addr) && !translators[1].Contains(addr)
}

// localRanges hold the addresses that Public rejects, but for two single ones.
var localRanges = func() (ranges []netip.Prefix) {
	for s := range strings.FieldsSeq("10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16 224.0.0.0/4 fc00::/7 fe80::/10 ff00::/8") {
		ranges = append(ranges, netip.MustParsePrefix(s))
	}
	return append(ranges, carrierNAT, translators[0], translators[1])
}()

// Local reports whether a range holds no public address.
func Local(prefix netip.Prefix) bool {
	if prefix.IsSingleIP() {
		return !Public(prefix.Addr())
	}
	return slices.ContainsFunc(localRanges, func(local netip.Prefix) bool { return Covers(local, prefix) })
}

// Covers reports whether the whole of inner lies within outer.
func Covers(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Overlaps(inner)
}

// Last returns the highest address of a valid range.
func Last(prefix netip.Prefix) netip.Addr { return netipx.PrefixLastIP(prefix) }
