package rdns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// hostPort checks a resolver's address, and adds port 53 to a bare IP address.
func hostPort(resolver string) (string, error) {
	if addr, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(resolver, "["), "]")); err == nil {
		return netip.AddrPortFrom(addr, 53).String(), nil
	}
	host, port, splitErr := net.SplitHostPort(resolver)
	number, portErr := strconv.ParseUint(port, 10, 16)
	if splitErr != nil || portErr != nil || number == 0 || !isHost(host) {
		return "", fmt.Errorf("resolver %q: want an IP address or host:port, such as 127.0.0.1:53 or [::1]:53", resolver)
	}
	return resolver, nil
}

func isHost(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	// Digits and dots alone are a mistyped address.
	return strings.Trim(host, "0123456789.") != "" && !strings.ContainsAny(host, " /:@,")
}

// systemServers notes where Go's own resolver would send a query, and lets it
// send nothing. The standard library follows resolv.conf on Unix and the network
// adapters on Windows as they change, and has no other way to tell what it found.
func systemServers() []string {
	var servers []string
	resolver := net.Resolver{PreferGo: true, Dial: func(_ context.Context, _, server string) (net.Conn, error) {
		if !slices.Contains(servers, server) {
			servers = append(servers, server)
		}
		return nil, errors.ErrUnsupported
	}}
	_, _ = resolver.LookupTXT(context.Background(), "resolvers.invalid.")
	return servers
}
