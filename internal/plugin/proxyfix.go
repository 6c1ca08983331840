package plugin

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
)

const pasteServers = "put this block in the global options. If they have a `servers` block, put it in that one's place, and keep that one's other lines:\n"

// serversBlock writes the options under which the request's server trusts these proxies besides its present
// ones, and reads these headers. An edge stands for its whole CDN.
func (a *App) serversBlock(in *inbound, proxies []netip.Addr, headers []string) string {
	ranges := staticRanges(in.server)
	if proxied, _ := in.vars[caddyhttp.TrustedProxyVarKey].(bool); proxied && ranges == nil {
		proxies = append([]netip.Addr{clientip.ParseAddr(in.remoteAddr)}, proxies...)
	}
	for _, proxy := range proxies {
		prefixes := []netip.Prefix{netip.PrefixFrom(proxy, proxy.BitLen())}
		if cdn, isEdge := a.directory.Verifier.Edge(proxy); isEdge {
			prefixes = a.directory.Verifier.EdgeRanges(cdn)
		}
		for _, prefix := range prefixes {
			if prefix.IsValid() && !slices.Contains(ranges, prefix.String()) {
				ranges = append(ranges, prefix.String())
			}
		}
	}
	lines := []string{"servers {"}
	if ranges != nil {
		lines = append(lines, "trusted_proxies static "+strings.Join(ranges, " "))
	}
	if in.remoteAddr == "@" {
		lines = append(lines, "trusted_proxies_unix")
	}
	if !slices.Equal(headers, []string{clientip.ForwardedFor}) {
		lines = append(lines, "client_ip_headers "+strings.Join(headers, " "))
	}
	return strings.Join(append(lines, "trusted_proxies_strict"), "\n\t") + "\n}"
}

// staticRanges returns the ranges of `trusted_proxies static`, or nil. Caddy clears the config once it has
// loaded it, and has no accessor. This only reads, and only to word advice.
func staticRanges(server *caddyhttp.Server) (ranges []string) {
	source := reflect.ValueOf(server).Elem().FieldByName("trustedProxies")
	if source.Kind() != reflect.Interface || source.IsNil() || source.Elem().Type() != reflect.TypeFor[*caddyhttp.StaticIPRange]() {
		return nil
	}
	for _, written := range source.Elem().Elem().FieldByName("Ranges").Seq2() {
		ranges = append(ranges, written.String())
	}
	return ranges
}
