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
	"strings"
	"time"

	"github.com/miekg/dns"
)

// maxNames bounds the forward look-ups that an address's owner can cause.
const maxNames = 8

// Outcome says how far an address got, in words that follow it or its name.
type Outcome string

// The outcomes. All but Confirmed are a clear no.
const (
	NoName      Outcome = "has no reverse DNS"
	Foreign     Outcome = "is under another domain"
	Unconfirmed Outcome = "does not resolve back to it"
	Confirmed   Outcome = "resolves back to it"
)

// Answer is what DNS clearly said about an address.
type Answer struct {
	Outcome Outcome
	// Name is the name that the outcome is about, with unprintable bytes escaped.
	Name string
	// TTL is the shortest lifetime of the records that the answer rests on.
	TTL time.Duration
}

// Confirm looks for a reverse name of addr that lies under one of the
// domains and resolves back to addr. The domain "." accepts any name.
func (c *Client) Confirm(ctx context.Context, addr netip.Addr, domains []string) (Answer, error) {
	reverse, err := dns.ReverseAddr(addr.String())
	if err != nil {
		return Answer{}, err
	}
	names, ttl, err := c.resolve(ctx, reverse, dns.TypePTR)
	if err != nil {
		return Answer{}, fmt.Errorf("reverse look-up: %w", err)
	}
	if names == nil {
		return Answer{Outcome: NoName, TTL: ttl}, nil
	}
	answer := Answer{Foreign, strings.TrimSuffix(names[0], "."), ttl}
	wanted := slices.DeleteFunc(names, func(name string) bool {
		// Label by label: a suffix test would accept `evil\.googlebot.com`.
		return !slices.ContainsFunc(domains, func(domain string) bool { return dns.IsSubDomain(dns.Fqdn(domain), name) })
	})
	var failure error
	if len(wanted) > maxNames {
		wanted, failure = wanted[:maxNames], errors.New("the address has too many reverse names to try them all")
	}
	kind := dns.TypeAAAA
	if addr.Is4() {
		kind = dns.TypeA
	}
	for _, name := range wanted {
		addrs, forwardTTL, err := c.resolve(ctx, name, kind)
		switch name = strings.TrimSuffix(name, "."); {
		case err != nil:
			failure = fmt.Errorf("look-up of %s: %w", name, err)
		case slices.Contains(addrs, addr.String()):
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
