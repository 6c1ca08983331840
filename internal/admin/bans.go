package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

const maxComment = 200

// ErrNotBanned is returned when there is no such ban to lift.
var ErrNotBanned = errors.New("nothing was lifted")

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

// Add bans or allows, as origin says, and returns once the store has that. A longer record stays, and is what is returned.
func (s *Service) Add(ctx context.Context, origin ledger.Origin, request BanRequest) (Outcome, error) {
	prefix, err := s.target(origin, request)
	if err != nil {
		return Outcome{}, err
	}
	now := s.Now()
	wanted := request.record(prefix, origin, now)
	before := s.Ledger.Find(wanted.BanKey)
	if err := s.Ledger.AddManual([]ledger.Ban{wanted}, now); err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{s.Ledger.Find(wanted.BanKey), s.Concerns(request, netip.Addr{})}
	if outcome.Ban == before {
		outcome.Warnings = append(outcome.Warnings, "Nothing was changed, as a longer one is in force. To shorten it, first end it"+alsoEnded(before)+": "+endCommand(before))
	} else if s.Began != nil {
		s.Began(outcome.Ban)
	}
	outcome.Warnings = append(outcome.Warnings, s.Notes(wanted.BanKey)...)
	return outcome, s.save(ctx)
}

func (s *Service) target(origin ledger.Origin, request BanRequest) (netip.Prefix, error) {
	if origin == ledger.Allowed {
		return s.resolve(request.Address, SiteName(request.Site))
	}
	prefix, err := clientip.ParseRange(request.Address)
	if err != nil {
		return prefix, err
	}
	return prefix, s.checkBannable(prefix)
}

// checkBannable refuses a ban that would look as if it worked, and bind nobody.
func (s *Service) checkBannable(prefix netip.Prefix) error {
	if clientip.Local(prefix) {
		return fmt.Errorf("%s is local or private, and may be a proxy, so no ban binds it; to refuse it anyway, write `deny client_ip %[1]s`",
			clientip.String(prefix))
	}
	if cdn := s.edge(prefix.Addr()); cdn != "" && oneClient(prefix) {
		return fmt.Errorf("%s is an edge of %s, which many readers share, so no ban binds it; set trusted_proxies to see their own addresses",
			clientip.String(prefix), cdn)
	}
	return nil
}

func oneClient(prefix netip.Prefix) bool {
	return prefix.Bits() >= clientip.Prefix(prefix.Addr()).Bits()
}

// Unban lifts the bans within a range: all of them, or with a site only that site's own.
func (s *Service) Unban(ctx context.Context, address, siteName string) ([]*ledger.Ban, error) {
	prefix, err := clientip.ParseRange(address)
	if err != nil {
		return nil, err
	}
	notLoaded := s.Loaded(ctx)
	if lifted := s.end(s.WouldLift(address, siteName)); len(lifted) > 0 || notLoaded != nil {
		return lifted, cmp.Or(notLoaded, s.save(ctx))
	}
	if wider := binding(s.Bans(siteName), prefix); len(wider) > 0 {
		return nil, fmt.Errorf("%w: %s falls under the wider ban of %s on %s; `%s` lifts that as a whole%s; `%s` lets this one in", ErrNotBanned,
			clientip.String(prefix), clientip.String(wider[0].Prefix), Where(wider[0]), endCommand(wider[0]), alsoEnded(wider[0]),
			command("allow", prefix, SiteName(siteName)))
	}
	return nil, fmt.Errorf("%w: %s is not banned%s", ErrNotBanned, clientip.String(prefix), onSite(SiteName(siteName)))
}

func onSite(name string) string {
	if name == "" {
		return ""
	}
	return " on " + name
}

// WouldLift returns the bans that Unban would lift.
func (s *Service) WouldLift(address, siteName string) []*ledger.Ban {
	prefix, err := clientip.ParseRange(address)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(s.Ledger.Within(prefix, SiteName(siteName), s.Now()), (*ledger.Ban).IsAllowance)
}

// Lift ends exactly one ban or allowance.
func (s *Service) Lift(ctx context.Context, key ledger.BanKey) error {
	if len(s.end([]*ledger.Ban{{BanKey: key}})) == 0 {
		return fmt.Errorf("%w: it is no longer in force", ErrNotBanned)
	}
	return s.save(ctx)
}

func (s *Service) end(bans []*ledger.Ban) []*ledger.Ban {
	ended := s.Ledger.End(bans, s.Now())
	for _, ban := range ended {
		if s.Ended != nil {
			s.Ended(ban)
		}
	}
	return ended
}

// Bans lists the bans in force, newest first: all, or those that bind one site.
func (s *Service) Bans(siteName string) []*ledger.Ban {
	return s.Ledger.Bans(SiteName(siteName), s.Now())
}

// Find returns the ban or allowance under key, or nil unless it is in force.
func (s *Service) Find(key ledger.BanKey) *ledger.Ban {
	if ban := s.Ledger.Find(key); ban.Active(s.Now()) {
		return ban
	}
	return nil
}

// binding returns those of the records that have an effect on any part of a range.
func binding(records []*ledger.Ban, prefix netip.Prefix) (found []*ledger.Ban) {
	for _, record := range records {
		if record.Origin != ledger.Observed && record.Prefix.Overlaps(prefix) {
			found = append(found, record)
		}
	}
	return found
}
