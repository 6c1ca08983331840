// Package admin is what an owner can do to a running gate: ban, allow and ask why.
// The admin routes and the dashboard share it.
package admin

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
)

// ErrNotSaved wraps a store's failure. The change is in force on this server all the same.
var ErrNotSaved = errors.New("the change is in force on this server, but the store has not taken it yet, so a restart would lose it")

// ErrNotLoaded wraps a store's failure.
var ErrNotLoaded = errors.New("the store cannot be read, so its bans, allowances and refusals are not known")

const storeTimeout = 10 * time.Second

// Service acts on a ledger. Every field must be set.
type Service struct {
	Ledger *ledger.Ledger
	Now    func() time.Time

	// Began and Ended are told of each ban or allowance that the owner makes or ends, but for imports.
	Began, Ended func(*ledger.Ban)
	// Edge names the CDN that an address belongs to.
	Edge func(netip.Addr) (string, bool)
	// HostName returns an address's forward-confirmed reverse name.
	HostName func(context.Context, netip.Addr) string
	// Gates returns the gates that guard a site, or all of them for the empty name.
	Gates func(site string) []Gate
}

// Gate is how one gatekeeper directive is set.
type Gate struct {
	Observe bool                          `json:"observe,omitempty"`
	Actions map[reason.Name]reason.Action `json:"actions"`
	Named   []reason.Name                 `json:"named,omitempty"` // by an `on` line
}

func (g Gate) enforcesBans() bool {
	return !g.Observe && g.Actions[reason.Banned.Name()] == reason.Block
}

func (s *Service) save(ctx context.Context) error { return askStore(ctx, s.Ledger.Sync, ErrNotSaved) }

// Loaded returns ErrNotLoaded while a list of bans or allowances would lack the stored ones.
func (s *Service) Loaded(ctx context.Context) error {
	return askStore(ctx, s.Ledger.Loaded, ErrNotLoaded)
}

func askStore(ctx context.Context, ask func(context.Context) error, failure error) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := ask(ctx); err != nil {
		return fmt.Errorf("%w: %w", failure, err)
	}
	return nil
}

// SiteName reads a site as an owner may type it, even as a URL. Empty stays empty, for every site.
func SiteName(s string) string {
	if s = strings.TrimSpace(s); s == "" {
		return ""
	}
	if _, rest, ok := strings.Cut(s, "://"); ok {
		s = rest
	}
	s, _, _ = strings.Cut(s, "/")
	return site.Canonical(s)
}

// only returns the items that match. It never returns nil, which JSON would write as null.
func only[T any](items []T, match func(T) bool) []T {
	return slices.DeleteFunc(append([]T{}, items...), func(item T) bool { return !match(item) })
}
