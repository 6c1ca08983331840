package plugin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// addressMatcher matches a client whose address is in some set. It works with or without a gate.
type addressMatcher struct {
	app      *App
	contains func(context.Context, netip.Addr, time.Time) bool
}

// sharedAddressVar is set while deny and challenge judge a request whose address may be a proxy's, and so every reader's.
// Blocklists hold private ranges and CDNs. An error, unlike false, keeps `not` from matching too.
const sharedAddressVar = "gatekeeper.shared_address"

var errSharedAddress = errors.New("the listed address is not the client's own")

// MatchWithError implements caddyhttp.RequestMatcherWithError.
func (m *addressMatcher) MatchWithError(r *http.Request) (bool, error) {
	in, now := inboundOf(r, nil), time.Now()
	addr, _ := m.app.client(&in, now)
	// The gate fetches robots.txt from a reserved address, which blocklists hold.
	listed := addr.IsValid() && in.ownFetch() == nil && m.contains(r.Context(), addr, now)
	if listed && in.vars[sharedAddressVar] != nil {
		return false, errSharedAddress
	}
	return listed, nil
}

// readValues reads a matcher that takes one or more values and no block.
func readValues[T any](d *caddyfile.Dispenser, to *[]T, usage string) error {
	for d.Next() {
		words := d.RemainingArgs()
		if len(words) == 0 || d.NextBlock(d.Nesting()) {
			return d.Err(usage)
		}
		values, err := policy.Parse[[]T](words)
		if err != nil {
			return d.WrapErr(err)
		}
		*to = append(*to, values...)
	}
	return nil
}

// MatchList matches a client whose address is in published lists, such as a cloud's ranges or a blocklist.
type MatchList struct {
	// The lists: HTTP or HTTPS URLs, or paths of files. They are kept up to date. A file that
	// cannot be read fails the load. A URL is downloaded on first use, and matches nobody until that works.
	Sources []string `json:"sources,omitempty"`

	addressMatcher
	lists *verify.Networks
}

// CaddyModule returns the Caddy module information.
func (*MatchList) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.matchers.gatekeeper_list", New: func() caddy.Module { return new(MatchList) }}
}

// Provision implements caddy.Provisioner.
func (m *MatchList) Provision(ctx caddy.Context) (err error) {
	if len(m.Sources) == 0 {
		return errors.New("no list is named; " + acceptedLists)
	}
	sources := make([]string, len(m.Sources))
	for i, written := range m.Sources {
		if sources[i], err = resolveSource("gatekeeper_list", written); err != nil {
			return err
		}
		if _, err := clientip.ParseRange(sources[i]); err == nil {
			return fmt.Errorf("%s is an address, not a list of them; use the client_ip matcher", written)
		}
	}
	if m.app, err = appOf(ctx); err != nil {
		return err
	}
	m.lists = m.app.directory.Verifier.Networks(sources...)
	m.contains = m.lists.Contains
	return m.lists.ReadFiles(ctx, time.Now())
}

// Cleanup implements caddy.CleanerUpper.
func (m *MatchList) Cleanup() error {
	if m.lists != nil {
		m.lists.Close()
	}
	return nil
}

// UnmarshalCaddyfile reads `gatekeeper_list URL_OR_FILE...`.
func (m *MatchList) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	return readValues(d, &m.Sources, "gatekeeper_list takes its lists on the same line; "+acceptedLists)
}

// MatchNetwork matches a client whose address is in one of some networks, by the global option network_db.
type MatchNetwork struct {
	// The networks' numbers, such as "AS64496".
	Networks []network.Number `json:"networks,omitempty"`

	addressMatcher
}

const acceptedNetworks = "accepted: gatekeeper_network AS64496 AS64497"

// CaddyModule returns the Caddy module information.
func (*MatchNetwork) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.matchers.gatekeeper_network", New: func() caddy.Module { return new(MatchNetwork) }}
}

// Provision implements caddy.Provisioner.
func (m *MatchNetwork) Provision(ctx caddy.Context) (err error) {
	if len(m.Networks) == 0 {
		return errors.New("no network is named; " + acceptedNetworks)
	}
	if m.app, err = appOf(ctx); err != nil {
		return err
	}
	if m.app.networks == nil {
		return errors.New("gatekeeper_network needs an ASN database; add to the global gatekeeper block: network_db FILE")
	}
	m.contains = func(_ context.Context, addr netip.Addr, _ time.Time) bool {
		return slices.Contains(m.Networks, m.app.networks.Lookup(addr).Number)
	}
	return nil
}

// UnmarshalCaddyfile reads `gatekeeper_network NUMBER...`.
func (m *MatchNetwork) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	return readValues(d, &m.Networks, "gatekeeper_network takes its networks on the same line; "+acceptedNetworks)
}

var (
	_ caddyhttp.RequestMatcherWithError = (*addressMatcher)(nil)
	_ caddy.CleanerUpper                = (*MatchList)(nil)
	_ caddy.Provisioner                 = (*MatchList)(nil)
	_ caddyfile.Unmarshaler             = (*MatchList)(nil)
	_ caddy.Provisioner                 = (*MatchNetwork)(nil)
	_ caddyfile.Unmarshaler             = (*MatchNetwork)(nil)
)
