package plugin

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
)

// MatchNetwork matches a client whose address is in one of some networks, by the
// global option network_db. It works with or without a gate.
type MatchNetwork struct {
	// The networks' numbers, such as "AS64496".
	Networks []network.Number `json:"networks,omitempty"`

	db      *network.DB
	proxies *trustedProxies
}

const acceptedNetworks = "accepted: gatekeeper_network AS64496 AS64497"

// CaddyModule returns the Caddy module information.
func (*MatchNetwork) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.matchers.gatekeeper_network", New: func() caddy.Module { return new(MatchNetwork) }}
}

// OpenNetworks reads the file that NetworkDB names. Without one it returns nil.
func (a *App) OpenNetworks() (*network.DB, error) {
	if err := expand("network_db", &a.NetworkDB); err != nil || a.NetworkDB == "" {
		return nil, err
	}
	db, err := network.Open(a.NetworkDB)
	if err != nil {
		return nil, fmt.Errorf("network_db: %w", err)
	}
	return db, nil
}

// Provision implements caddy.Provisioner.
func (m *MatchNetwork) Provision(ctx caddy.Context) error {
	app, err := appOf(ctx)
	if err != nil {
		return err
	}
	switch m.db, m.proxies = app.networks, &app.proxies; {
	case len(m.Networks) == 0:
		return errors.New("no network is named; " + acceptedNetworks)
	case m.db == nil:
		return errors.New("gatekeeper_network needs an ASN database; add to the global gatekeeper block: network_db FILE")
	}
	return nil
}

// MatchWithError implements caddyhttp.RequestMatcherWithError.
func (m *MatchNetwork) MatchWithError(r *http.Request) (bool, error) {
	in := inboundOf(r, nil)
	addr, _ := m.proxies.client(&in, time.Now())
	return in.matchIfOwnAddress(slices.Contains(m.Networks, m.db.Lookup(addr).Number))
}

// UnmarshalCaddyfile reads
//
//	gatekeeper_network NUMBER...
func (m *MatchNetwork) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	for d.Next() {
		words := d.RemainingArgs()
		if len(words) == 0 || d.NextBlock(d.Nesting()) {
			return d.Err("gatekeeper_network takes its networks on the same line; " + acceptedNetworks)
		}
		numbers, err := policy.Parse[[]network.Number](words)
		if err != nil {
			return d.WrapErr(err)
		}
		m.Networks = append(m.Networks, numbers...)
	}
	return nil
}

var (
	_ caddy.Provisioner                 = (*MatchNetwork)(nil)
	_ caddyfile.Unmarshaler             = (*MatchNetwork)(nil)
	_ caddyhttp.RequestMatcherWithError = (*MatchNetwork)(nil)
)
