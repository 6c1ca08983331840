package verify

import (
	"net/netip"
	"time"

	"github.com/gaissmai/bart"

	"github.com/caddygatekeeper/caddy-gatekeeper/verify/internal/addrlist"
)

// listFreshness is the greatest age at which a list refutes. Operators add addresses.
const listFreshness = 24 * time.Hour

type remoteList = remote[bart.Lite]

var listFormat = format[bart.Lite]{
	noun:      "address list",
	folder:    "lists",
	maxSize:   8 << 20,
	redirects: 5,
	refresh:   6 * time.Hour,
	missAge:   time.Hour,
	parse: func(body []byte, filter string) (*bart.Lite, error) {
		prefixes, err := addrlist.Parse(body, filter)
		if err != nil {
			return nil, err
		}
		return newTable(prefixes), nil
	},
	encode: func(table *bart.Lite) (text []byte) {
		for prefix := range table.AllSorted() {
			text = append(prefix.AppendTo(text), '\n')
		}
		return text
	},
}

func newTable(prefixes []netip.Prefix) *bart.Lite {
	table := new(bart.Lite)
	for _, prefix := range prefixes {
		table.Insert(addrlist.Canonical(prefix))
	}
	return table
}

func (v *Verifier) listAt(list List) *remoteList {
	if v.lists[list] == nil {
		v.lists[list] = newRemote(v, &listFormat, list.URL, list.Filter, list.Custom)
	}
	return v.lists[list]
}

// listed reports whether the copy at hand, of whatever age, holds addr.
func listed(list *remoteList, addr netip.Addr, now time.Time) bool {
	if table := list.state.Load().value; table == nil || !table.Contains(addr) {
		return false
	}
	list.poll(now)
	return true
}

// recheckList judges an address that the copy at hand lacked. The address may be
// new, so that is a reason to download the list again, and to wait for it.
func recheckList(list *remoteList, addr netip.Addr, now time.Time) (verdict, pending) {
	switch state := list.pollAfterMiss(now); {
	case state.value != nil && state.value.Contains(addr):
		return passed, nil
	case state.value != nil && now.Sub(state.fetched) < listFreshness:
		return denied, state.worthWaiting()
	default:
		return failed, state.worthWaiting()
	}
}
