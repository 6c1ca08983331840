package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify/internal/rdns"
)

const notTriedOffline = "not tried, because the network is not to be used"

// Explain is Check, and also tells what the methods find, up to the first that passes.
// It is for showing to people: the caches keep no names, so it asks DNS once more.
func (c *Crawler) Explain(ctx context.Context, addr netip.Addr, now time.Time) (Result, []Step) {
	result := c.Check(ctx, addr, now)
	if !c.checksAddresses() {
		return result, []Step{{"address", "this name has no method that checks an address"}}
	}
	if addr = plain(addr); !addr.IsValid() {
		return result, []Step{{"address", "there is no client address to check"}}
	}
	var steps []Step
	add := func(method, finding string, v verdict, complete bool) {
		if v == denied && !complete {
			finding += "; that refutes nothing, as this method may not cover all of the crawler's addresses"
		}
		steps = append(steps, Step{text.Printable(method), text.Printable(finding)})
	}
	if c.table != nil {
		if c.table.Contains(addr) {
			return result, []Step{{"address table", addr.String() + " is listed"}}
		}
		add("address table", addr.String()+" is not listed", denied, c.methods.AddressesComplete)
	}
	for _, list := range c.lists {
		v, _ := list.search(now, holding(addr))
		if add("address list "+list.label(), explainList(list, addr, v), v, c.methods.ListsComplete); v == passed {
			return result, steps
		}
	}
	if c.zone != nil {
		finding, v := c.explainDNS(ctx, addr)
		if result.Proof == Verified && v != passed {
			finding += "; but it was confirmed within the last 7 days"
		}
		add("reverse DNS under "+c.zone.label, finding, v, c.dnsComplete(addr))
	}
	return result, steps
}

func explainList(list *addressList, addr netip.Addr, v verdict) string {
	state := list.state.Load()
	fetched, trouble := text.Moment(state.fetched), cmp.Or(state.err, errors.New("no answer in time"))
	switch {
	case list.v.opts.Offline:
		return notTriedOffline
	case v == passed:
		return fmt.Sprintf("%s is listed (downloaded %s)", addr, fetched)
	case v == denied:
		return fmt.Sprintf("%s is not listed (downloaded %s)", addr, fetched)
	case state.value == nil:
		return fmt.Sprintf("the download failed: %v", trouble)
	}
	return fmt.Sprintf("%s is not in the copy of %s, which is too old to refute; the download failed: %v", addr, fetched, trouble)
}

func (c *Crawler) explainDNS(ctx context.Context, addr netip.Addr) (string, verdict) {
	if c.v.opts.Offline {
		return notTriedOffline, failed
	}
	ctx, cancel := context.WithTimeout(ctx, c.v.opts.Timeout)
	defer cancel()
	answer, err := c.v.client.Confirm(ctx, addr, c.zone.domains)
	switch v := verdictOf(answer, err); {
	case err != nil:
		return "the look-up failed: " + err.Error(), v
	case answer.Outcome == rdns.NoName:
		return fmt.Sprintf("%s %s", addr, answer.Outcome), v
	default:
		return fmt.Sprintf("%s calls itself %s, which %s", addr, answer.Name, answer.Outcome), v
	}
}
