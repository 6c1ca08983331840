// Package rdns finds the forward-confirmed reverse DNS name of an address. It
// keeps "there is none" apart from "the look-up failed": the first is an
// Answer, the second an error.
package rdns

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"
)

// maxNames bounds the forward look-ups that an address's owner can cause.
const maxNames = 8

// Outcome says how far an address got.
type Outcome uint8

// The outcomes. All but Confirmed are a clear no.
const (
	NoName      Outcome = iota // it has no reverse name
	Foreign                    // none of its names is under a wanted domain
	Unconfirmed                // no wanted name resolves back to it
	Confirmed
)

// Answer is what DNS clearly said about an address.
type Answer struct {
	Outcome Outcome
	// Name is the name that the outcome is about, with unprintable bytes escaped.
	Name string
	// TTL is the shortest lifetime of the records that the answer rests on.
	TTL time.Duration
}

// Confirm looks for a reverse name of addr that lies under one of the fully
// qualified domains and resolves back to addr. The domain "." accepts any name.
func (c *Client) Confirm(ctx context.Context, addr netip.Addr, domains []string) (Answer, error) {
	reverse, err := dns.ReverseAddr(addr.String())
	if err != nil {
		return Answer{}, err
	}
	records, ttl, err := c.resolve(ctx, reverse, dns.TypePTR)
	if err != nil {
		return Answer{}, fmt.Errorf("reverse look-up: %w", err)
	}
	answer := Answer{Outcome: NoName, TTL: ttl}
	var wanted []string
	for _, record := range records {
		ptr, ok := record.(*dns.PTR)
		if !ok {
			continue
		}
		answer.Outcome, answer.Name = Foreign, ptr.Ptr
		// Label by label: a suffix test would accept `evil\.googlebot.com`.
		if slices.ContainsFunc(domains, func(domain string) bool { return domain == "." || dns.IsSubDomain(domain, ptr.Ptr) }) {
			wanted = append(wanted, ptr.Ptr)
		}
	}

	var failure error
	if len(wanted) > maxNames {
		wanted, failure = wanted[:maxNames], errors.New("the address has too many reverse names to try them all")
	}
	for _, name := range wanted {
		found, forwardTTL, err := c.resolvesTo(ctx, name, addr)
		switch {
		case err != nil:
			failure = fmt.Errorf("look-up of %s: %w", name, err)
		case found:
			return Answer{Confirmed, name, min(ttl, forwardTTL)}, nil
		default:
			answer = Answer{Unconfirmed, name, min(answer.TTL, forwardTTL)}
		}
	}
	if failure != nil {
		return Answer{}, failure
	}
	return answer, nil
}

func (c *Client) resolvesTo(ctx context.Context, name string, addr netip.Addr) (bool, time.Duration, error) {
	kind := dns.TypeAAAA
	if addr.Is4() {
		kind = dns.TypeA
	}
	records, ttl, err := c.resolve(ctx, name, kind)
	return slices.ContainsFunc(records, func(record dns.RR) bool {
		switch record := record.(type) {
		case *dns.A:
			return record.A.Equal(addr.AsSlice())
		case *dns.AAAA:
			return record.AAAA.Equal(addr.AsSlice())
		}
		return false
	}), ttl, err
}
