package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/gate"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

func (h *Handler) loadMatchers(ctx caddy.Context) error {
	load := func(option, field string, sets *caddyhttp.MatcherSets) error {
		loaded, err := ctx.LoadModule(h, field)
		if err == nil {
			err = sets.FromInterface(loaded)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", option, err)
		}
		if slices.ContainsFunc(*sets, func(set caddyhttp.MatcherSet) bool { return len(set) == 0 }) {
			return fmt.Errorf("%s: an empty matcher would match every request", option)
		}
		return nil
	}
	return cmp.Or(
		load("allow", "AllowRaw", &h.allow), load("deny", "DenyRaw", &h.deny),
		load("challenge", "ChallengeRaw", &h.challenge), load("no_exemptions", "NoExemptionsRaw", &h.noExemptions),
	)
}

// matchedAddress looks past a load balancer that trusted_proxies leaves out, where Caddy has
// done so, or `allow client_ip private_ranges` would hold for everybody.
func matchedAddress(v *visit.Visit, caddys string) netip.Addr {
	private := func(addr netip.Addr) bool { return !clientip.Public(addr) }
	if private(v.Peer) && caddys != v.Peer.String() {
		if client, found := clientip.Forwarded(v.Peer, v.Header, []string{clientip.ForwardedFor}, private); found {
			return client
		}
	}
	return v.Peer
}

// Match runs the owner's matchers, which see the client in v.
func (h *Handler) Match(r *http.Request, v *visit.Visit) (matched gate.Matched, err error) {
	if len(h.allow)+len(h.deny)+len(h.challenge)+len(h.noExemptions) == 0 {
		return matched, nil
	}
	ShowToMatchers(r, v)
	vars, _ := r.Context().Value(caddyhttp.VarsCtxKey).(map[string]any)
	if caddys, _ := vars[caddyhttp.ClientIPVarKey].(string); v.Proxied && v.Peer.IsValid() {
		// client_ip must match the gate's address for the client. The site keeps Caddy's.
		vars[caddyhttp.ClientIPVarKey] = matchedAddress(v, caddys).String()
		defer func() { vars[caddyhttp.ClientIPVarKey] = caddys }()
	}
	defer delete(vars, sharedAddressVar)
	options := [...]caddyhttp.MatcherSets{decide.Allowed: h.allow, decide.Denied: h.deny, decide.Challenged: h.challenge}
	for override := decide.Allowed; override <= decide.Challenged && matched.Override == decide.NoOverride; override++ {
		if override == decide.Denied && !v.Address.IsValid() {
			vars[sharedAddressVar] = true
		}
		if match, err := anyMatch(options[override], r); err != nil {
			return matched, err
		} else if match {
			matched.Override = override
		}
	}
	matched.NoExemptions, err = anyMatch(h.noExemptions, r)
	return matched, err
}

func anyMatch(sets caddyhttp.MatcherSets, r *http.Request) (bool, error) {
	for _, set := range sets {
		if match, err := set.MatchWithError(r); match && err == nil || err != nil && !errors.Is(err, errSharedAddress) {
			return match, err
		}
	}
	return false, nil
}
