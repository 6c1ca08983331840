package admin

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// A ban and an allowance are the same record. An origin of ledger.Manual or ledger.Allowed says which is meant.

const maxComment = 200

// ErrNotFound is returned when there is no such ban or allowance to end.
var ErrNotFound = errors.New("nothing was ended")

// BanRequest is the owner's request for a ban or an allowance. That for an allowance may give a refusal's reference as its address.
type BanRequest struct {
	Address string          `json:"address"`        // an address or a CIDR range
	Site    string          `json:"site,omitempty"` // empty: every site
	For     policy.Duration `json:"for,omitempty"`  // zero: until it is lifted
	Reason  string          `json:"reason,omitempty"`
}

func (r BanRequest) record(prefix netip.Prefix, origin ledger.Origin, now time.Time) ledger.Ban {
	ban := ledger.Ban{
		BanKey:  ledger.BanKey{Prefix: prefix, Site: SiteName(r.Site), Origin: origin},
		Comment: text.Clip(r.Reason, maxComment), Since: now, Changed: now,
	}
	if r.For > 0 {
		ban.Until = now.Add(time.Duration(r.For))
	}
	return ban
}

// Outcome is the ban or allowance in force after a request, and what else the owner should know.
type Outcome struct {
	*ledger.Ban
	Warnings []string `json:"warnings,omitempty"`
}

// Add bans or allows, and returns once the store has that. A longer record stays, and is what is returned.
func (s *Service) Add(ctx context.Context, origin ledger.Origin, request BanRequest) (Outcome, error) {
	prefix, err := s.resolve(origin, request.Address, SiteName(request.Site))
	if err == nil {
		err = s.checkBinds(origin, prefix)
	}
	if err != nil {
		return Outcome{}, err
	}
	wanted := request.record(prefix, origin, s.Now())
	before := s.Ledger.Find(wanted.BanKey)
	if err := s.Ledger.AddManual([]ledger.Ban{wanted}, wanted.Since); err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{s.Ledger.Find(wanted.BanKey), append(Concerns(request.Address), s.Notes(wanted.BanKey)...)}
	if outcome.Ban == before {
		outcome.Warnings = append(outcome.Warnings, "Nothing was changed, as a longer one is in force, which must be ended first. "+HowToEnd(before))
	} else {
		s.Began(outcome.Ban)
	}
	return outcome, s.save(ctx)
}

// resolve reads a range or, for an allowance, a reference. That never stands for more than the one client that was refused.
func (s *Service) resolve(origin ledger.Origin, address, siteName string) (netip.Prefix, error) {
	prefix, err := clientip.ParseRange(address)
	if err == nil || origin != ledger.Allowed {
		return prefix, err
	}
	id, ok := referenceIn(address)
	if !ok {
		return prefix, fmt.Errorf("%w, nor a refusal's reference, such as K3F9Q2M-7XW4TB", err)
	}
	found, _ := withReference(s.records(siteName), id)
	switch {
	case len(found) == 0:
		return prefix, fmt.Errorf("no recent refusal%s has the reference %s; the access log has its address", onSite(siteName), id)
	case !found[0].From.IsValid():
		return prefix, fmt.Errorf("the refusal %s came with no address", id)
	case !found[0].From.IsSingleIP():
		return prefix, fmt.Errorf("under anonymize, the refusal %s holds only the range %s; ask for the address, or let in the whole range with `%s`",
			id, found[0].From, command("allow", found[0].From, siteName))
	}
	if cdn, ok := s.Edge(found[0].From.Addr()); ok {
		return prefix, fmt.Errorf("the refusal %s holds the address of an edge of %s, which many clients share; `caddy gatekeeper doctor` says how to see their own", id, cdn)
	}
	return clientip.Prefix(found[0].From.Addr()), nil
}

// checkBinds refuses a ban that would look as if it worked, and bind nobody.
func (s *Service) checkBinds(origin ledger.Origin, prefix netip.Prefix) error {
	switch cdn, isEdge := s.Edge(prefix.Addr()); {
	case origin == ledger.Allowed:
	case clientip.Local(prefix):
		return fmt.Errorf("%s is local or private, and may be a proxy, so no ban binds it; to refuse it anyway, write `deny client_ip %[1]s`",
			clientip.String(prefix))
	case isEdge && oneClient(prefix):
		return fmt.Errorf("%s is an edge of %s, which many readers share, so no ban binds it; set trusted_proxies to see their own addresses",
			clientip.String(prefix), cdn)
	}
	return nil
}

func oneClient(prefix netip.Prefix) bool {
	return prefix.Bits() >= clientip.Prefix(prefix.Addr()).Bits()
}

// EndWithin ends the bans or allowances within a range: all of them, or with a site only that site's own.
func (s *Service) EndWithin(ctx context.Context, origin ledger.Origin, address, siteName string) ([]*ledger.Ban, error) {
	siteName, notLoaded := SiteName(siteName), s.Loaded(ctx)
	prefix, err := s.resolve(origin, address, siteName)
	if err != nil {
		return nil, err
	}
	if within := s.Within(origin, prefix, siteName); len(within) > 0 {
		ended, err := s.End(ctx, within...)
		return ended, errors.Join(notLoaded, err)
	} else if notLoaded != nil {
		return nil, notLoaded
	}
	wider := binding(s.List(origin, siteName), prefix)
	if len(wider) == 0 {
		return nil, fmt.Errorf("%w: %s has no %s%s", ErrNotFound, clientip.String(prefix), Noun(origin), onSite(siteName))
	}
	advice := HowToEnd(wider[0])
	if origin != ledger.Allowed {
		advice = "`" + command("allow", prefix, siteName) + "` lets this one in despite that ban. " + advice
	}
	return nil, fmt.Errorf("%w: %s falls under the wider %s of %s on %s. %s",
		ErrNotFound, clientip.String(prefix), Noun(origin), clientip.String(wider[0].Prefix), Where(wider[0]), advice)
}

// Noun is what the owner calls a record of that origin.
func Noun(origin ledger.Origin) string {
	if origin == ledger.Allowed {
		return "allowance"
	}
	return "ban"
}

func onSite(name string) string {
	if name == "" {
		return ""
	}
	return " on " + name
}

// Within returns what EndWithin would end.
func (s *Service) Within(origin ledger.Origin, prefix netip.Prefix, siteName string) []*ledger.Ban {
	return only(s.Ledger.Within(prefix, siteName, s.Now()), func(b *ledger.Ban) bool { return b.IsAllowance() == (origin == ledger.Allowed) })
}

// End ends exactly these bans or allowances, and returns those that were still in force.
func (s *Service) End(ctx context.Context, bans ...*ledger.Ban) ([]*ledger.Ban, error) {
	ended := s.Ledger.End(bans, s.Now())
	for _, ban := range ended {
		s.Ended(ban)
	}
	return ended, s.save(ctx)
}

// List returns the bans or allowances in force, newest first: all, or those that hold on one site.
func (s *Service) List(origin ledger.Origin, siteName string) []*ledger.Ban {
	if origin == ledger.Allowed {
		return s.Ledger.Allowances(SiteName(siteName), s.Now())
	}
	return s.Ledger.Bans(SiteName(siteName), s.Now())
}

// binding keeps those of the records that have an effect on any part of a range.
func binding(records []*ledger.Ban, prefix netip.Prefix) []*ledger.Ban {
	return only(records, func(b *ledger.Ban) bool { return b.Origin != ledger.Observed && b.Prefix.Overlaps(prefix) })
}
