package verify

import (
	"net/netip"
	"time"

	"github.com/gaissmai/bart"

	"github.com/caddygatekeeper/caddy-gatekeeper/verify/internal/addrlist"
)

type addressList = source[bart.Lite]

var (
	listFormat     = addressFormat("lists", "", addrlist.Parse) // a crawler's
	networksFormat = addressFormat("networks", "it matches nobody", addrlist.ParseNetworks)
	fileFormat     = addressFormat("networks", "", addrlist.ParseFile)
)

func addressFormat(folder, without string, parse func([]byte, string) ([]netip.Prefix, error)) format[bart.Lite] {
	return format[bart.Lite]{
		noun: "address list", folder: folder, without: without, maxSize: 8 << 20, redirects: 5, refresh: 6 * time.Hour, missAge: time.Hour,
		parse: func(body []byte, filter string) (*bart.Lite, error) {
			prefixes, err := parse(body, filter)
			return newTable(prefixes), err
		},
		encode: encodeTable,
	}
}

// listsAt leaves out the lists that are switched off.
func (v *Verifier) listsAt(places []List) (lists []*addressList) {
	for _, at := range places {
		if at.Custom || !v.opts.NoCatalogDownloads {
			lists = append(lists, sourceAt(v, listFormat, at))
		}
	}
	return lists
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

// anyHolds reports whether the last good copy of any list holds addr.
func anyHolds(lists []*addressList, addr netip.Addr) bool {
	for _, list := range lists {
		if table := list.state.Load().value; table != nil && table.Contains(addr) {
			return true
		}
	}
	return false
}
