package plugin

import (
	"github.com/caddyserver/caddy/v2"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/directory"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// WithNetworks is the first half of WithSources.
func WithNetworks(ctx caddy.Context, db *network.DB) caddy.Context { return WithSources(ctx, nil, db) }

// WithVerifier is the second half.
func WithVerifier(ctx caddy.Context, v *verify.Verifier) caddy.Context {
	return WithSources(ctx, &directory.Directory{Verifier: v}, ctx.Value(dryRunKey{}).(*App).networks)
}
