package clientip

import (
	"iter"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// ForwardedFor is the header that proxies name their client in, unless they are told otherwise.
const ForwardedFor = "X-Forwarded-For"

// ParseAddr takes an address with or without a port, and returns the zero Addr for anything else.
func ParseAddr(s string) netip.Addr {
	addr, err := netip.ParseAddr(strings.Trim(s, "[]"))
	if err != nil {
		withPort, _ := netip.ParseAddrPort(s)
		addr = withPort.Addr()
	}
	return addr.Unmap().WithZone("")
}

// Forwarded returns the client of a trusted proxy: the last address that is not trusted, in the first of the named
// headers to have one. A client can write whatever stands left of its own address. If the headers name only
// proxies, or nobody, it returns the furthest proxy and false.
func Forwarded(proxy netip.Addr, header http.Header, names []string, trusted func(netip.Addr) bool) (client netip.Addr, found bool) {
	for _, name := range names {
		for hop := range Hops(header.Values(name)) {
			if !trusted(hop) {
				return hop, true
			}
			proxy = hop
		}
	}
	return proxy, false
}

// Hops yields the addresses in a forwarding header's values from the right. It ends at an
// entry such as "unknown", as nobody answers for what stands left of that.
func Hops(values []string) iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		// No real chain is as long, and each hop costs its reader a look-up.
		const maxHops = 16
		hops := 0
		for _, list := range slices.Backward(values) {
			for list != "" && hops < maxHops {
				comma := strings.LastIndexByte(list, ',')
				entry := strings.TrimSpace(list[comma+1:])
				list, hops = list[:max(comma, 0)], hops+1
				if entry == "" || entry == "unix:" { // nginx's name for a proxy on its own machine
					continue
				}
				if addr := ParseAddr(entry); !addr.IsValid() || !yield(addr) {
					return
				}
			}
		}
	}
}
