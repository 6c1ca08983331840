package cli

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

func records(origin ledger.Origin, ranges ...string) (all []*ledger.Ban) {
	for _, r := range ranges {
		all = append(all, &ledger.Ban{BanKey: ledger.BanKey{Prefix: netip.MustParsePrefix(r), Origin: origin}})
	}
	return all
}

func TestAFirewallGetsWhatIsBannedAndNoOverlaps(t *testing.T) {
	banned := records(ledger.Manual, "2001:db8::/64", "203.0.113.9/32", "203.0.113.8/30", "192.0.2.2/32", "192.0.2.3/32", "198.51.100.7/32")
	banned = append(banned, records(ledger.Observed, "192.0.2.99/32")...)
	var got strings.Builder
	err := printForFirewall(&got, banned, records(ledger.Allowed, "203.0.113.9/32", "198.51.100.0/24"))
	if want := "192.0.2.2/31\n203.0.113.8\n203.0.113.10/31\n2001:db8::/64\n"; got.String() != want || err != nil {
		t.Errorf("got %q, %v; want %q", got.String(), err, want)
	}
}
