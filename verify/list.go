package verify

import (
	"net/netip"
	"time"

	"github.com/gaissmai/bart"

	"github.com/caddygatekeeper/caddy-gatekeeper/verify/internal/addrlist"
)

type addressList = source[bart.Lite]

// listFormat is that of a crawler's lists.
var listFormat = addressFormat("lists", addrlist.Parse)

func addressFormat(folder string, parse func([]byte, string) ([]netip.Prefix, error)) format[bart.Lite] {
	return format[bart.Lite]{
		noun: "address list", folder: folder, maxSize: 8 << 20, redirects: 5, refresh: 6 * time.Hour, missAge: time.Hour,
		parse: func(body []byte, filter string) (*bart.Lite, error) {
			prefixes, err := parse(body, filter)
			return newTable(prefixes), err
		},
		encode: encodeTable,
	}
}

func encodeTable(table *bart.Lite) (text []byte) {
	for prefix := range table.AllSorted() {
		text = append(prefix.AppendTo(text), '\n')
	}
	return text
}

func newTable(prefixes []netip.Prefix) *bart.Lite {
	table := new(bart.Lite)
	for _, prefix := range prefixes {
		table.Insert(addrlist.Canonical(prefix))
	}
	return table
}

// holding is what to search lists for.
func holding(addr netip.Addr) func(*bart.Lite) bool {
	return func(table *bart.Lite) bool { return table.Contains(addr) }
}
