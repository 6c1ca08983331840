package admin

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// Ranges wider than these are more than most providers hold, and so most likely a slip.
const hugeIPv4, hugeIPv6 = 16, 32

// Concerns says why a range, as the owner typed it, may be a slip.
func Concerns(address string) (concerns []string) {
	prefix, err := clientip.ParseRange(address)
	if err != nil {
		return nil
	}
	if typed, err := netip.ParsePrefix(strings.TrimSpace(address)); err == nil && typed != typed.Masked() {
		concerns = append(concerns, fmt.Sprintf("%s stands for the whole range %s.", typed, prefix))
	}
	if prefix.Bits() < hugeIPv4 || prefix.Addr().Is6() && prefix.Bits() < hugeIPv6 {
		concerns = append(concerns, fmt.Sprintf("%s is a huge range, which may hold many readers and search engines.", prefix))
	}
	return concerns
}

// Notes says where a ban or an allowance does less, or more, than its owner may think.
func (s *Service) Notes(key ledger.BanKey) []string {
	notes := append(s.siteNotes(key), s.rangeNotes(key)...)
	if key.Origin == ledger.Allowed {
		return notes
	}
	return append(notes, Remaining(s.List(ledger.Allowed, key.Site), key.Prefix)...)
}

func (s *Service) rangeNotes(key ledger.BanKey) []string {
	address, allowed := clientip.String(key.Prefix), key.Origin == ledger.Allowed
	first, _ := s.Edge(key.Prefix.Addr())
	last, _ := s.Edge(clientip.Last(key.Prefix))
	switch cdn := cmp.Or(first, last); {
	case cdn != "" && allowed:
		return []string{fmt.Sprintf("%s holds edges of %s, so this lets in everyone who comes through them.", address, cdn)}
	case cdn != "":
		return []string{fmt.Sprintf("%s holds edges of %s, which no ban binds; set trusted_proxies to see their clients' own addresses.", address, cdn)}
	case allowed && clientip.Local(key.Prefix):
		return []string{address + " is local or private. If it is a proxy, this lets in everyone who comes through it."}
	}
	return nil
}

// WildcardNotes warns of a site that is named by a wildcard, since records and counts are kept by host.
func WildcardNotes(siteName, effect string) []string {
	if siteName = SiteName(siteName); !slices.Contains(strings.Split(siteName, "."), "*") {
		return nil
	}
	return []string{text.Printable(siteName + " is a wildcard and no host, so this " + effect + ". Name one host, or leave out --site.")}
}

func (s *Service) siteNotes(key ledger.BanKey) []string {
	if notes := WildcardNotes(key.Site, "binds nobody"); notes != nil {
		return notes
	}
	const lax = "`observe`, `on banned flag` or `on banned off`"
	gates := s.Gates(key.Site)
	switch {
	case len(gates) == 0:
		return []string{text.Printable("No gate of this server guards " + cmp.Or(key.Site, "any site") + ", so this has no effect here.")}
	case key.Origin == ledger.Allowed:
	case !slices.ContainsFunc(gates, Gate.enforcesBans):
		return []string{text.Printable("This binds nobody yet, as " + cmp.Or(key.Site, "every site") + " has " + lax + ".")}
	case len(slices.DeleteFunc(gates, Gate.enforcesBans)) > 0:
		return []string{"This binds nobody where a gate has " + lax + "."}
	}
	return nil
}

// Remaining tells of the bans or allowances among records that still have an effect on a range.
func Remaining(records []*ledger.Ban, prefix netip.Prefix) (notes []string) {
	const most = 5
	records = binding(records, prefix)
	for _, record := range records[:min(len(records), most)] {
		lead := "Another ban still binds"
		if record.IsAllowance() {
			lead = "An allowance is in force, which beats any ban"
		}
		notes = append(notes, fmt.Sprintf("%s: %s. %s", lead, TellBan(record).Title, HowToEnd(record)))
	}
	if len(records) > most {
		notes = append(notes, fmt.Sprintf("There are %d more like these.", len(records)-most))
	}
	return notes
}
