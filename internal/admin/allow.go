package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// ErrNotAllowed is returned when there is no such allowance to end.
var ErrNotAllowed = errors.New("nothing was revoked")

// Allowances is like Bans.
func (s *Service) Allowances(siteName string) []*ledger.Ban {
	return s.Ledger.Allowances(SiteName(siteName), s.Now())
}

// Revoke ends the allowances within a range, or of a reference's address: all of them, or with a site only that site's own.
func (s *Service) Revoke(ctx context.Context, address, siteName string) ([]*ledger.Ban, error) {
	siteName, notLoaded := SiteName(siteName), s.Loaded(ctx)
	prefix, err := s.resolve(address, siteName)
	if err != nil {
		return nil, err
	}
	within := slices.DeleteFunc(s.Ledger.Within(prefix, siteName, s.Now()), func(b *ledger.Ban) bool { return !b.IsAllowance() })
	if ended := s.end(within); len(ended) > 0 || notLoaded != nil {
		return ended, cmp.Or(notLoaded, s.save(ctx))
	}
	if wider := binding(s.Allowances(siteName), prefix); len(wider) > 0 {
		return nil, fmt.Errorf("%w: %s falls under the wider allowance of %s on %s; `%s` ends that as a whole%s", ErrNotAllowed,
			clientip.String(prefix), clientip.String(wider[0].Prefix), Where(wider[0]), endCommand(wider[0]), alsoEnded(wider[0]))
	}
	return nil, fmt.Errorf("%w: %s has no allowance%s", ErrNotAllowed, clientip.String(prefix), onSite(siteName))
}

// resolve reads a range or a reference. A reference never stands for more than the one client that was refused.
func (s *Service) resolve(address, siteName string) (netip.Prefix, error) {
	prefix, err := clientip.ParseRange(address)
	if err == nil {
		return prefix, nil
	}
	id, ok := referenceIn(address)
	if !ok {
		return prefix, fmt.Errorf("%w, nor a refusal's reference, such as K3F9Q2M-7XW4TB", err)
	}
	found, _ := withReference(s.records(siteName), id)
	if len(found) == 0 {
		return prefix, fmt.Errorf("no recent refusal%s has the reference %s; the access log has its address", onSite(siteName), id)
	}
	switch from := found[0].From; {
	case !from.IsValid():
		return prefix, fmt.Errorf("the refusal %s came with no address", id)
	case !from.IsSingleIP():
		return prefix, fmt.Errorf("under anonymize, the refusal %s holds only the range %s; ask for the address, or let in the whole range with `%s`",
			id, from, command("allow", from, siteName))
	case s.edge(from.Addr()) != "":
		return prefix, fmt.Errorf("the refusal %s holds the address of an edge of %s, which many clients share; `caddy gatekeeper doctor` says how to see their own",
			id, s.edge(from.Addr()))
	default:
		return clientOf(from), nil
	}
}

// clientOf widens a single address to the range that counts as one client.
func clientOf(from netip.Prefix) netip.Prefix {
	if from.IsSingleIP() {
		return clientip.Prefix(from.Addr())
	}
	return from
}
