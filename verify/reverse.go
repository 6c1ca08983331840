package verify

import (
	"context"
	"net/netip"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/verify/internal/rdns"
)

// anyZone accepts every name. Anyone can pass it, so its answers are not protected.
var anyZone = &zone{domains: []string{"."}}

// ReverseDNS reports whether addr has any forward-confirmed reverse name:
// Verified, Refuted, or Unknown if the look-up failed or could not be made.
func (v *Verifier) ReverseDNS(ctx context.Context, addr netip.Addr, now time.Time) Proof {
	if !addr.IsValid() {
		return Unknown
	}
	var found verdict
	v.jobs.await(ctx, func() (lookUp *job) {
		found, lookUp = v.dns.poll(anyZone, anyNames, plain(addr), now)
		return lookUp
	})
	return [...]Proof{passed: Verified, denied: Refuted, failed: Unknown}[found]
}

// HostName returns addr's forward-confirmed reverse name, or "" if it has none or the look-up fails.
// It is for showing to people: unlike the checks of claims, it is neither cached nor rationed.
func (v *Verifier) HostName(ctx context.Context, addr netip.Addr) string {
	if v.opts.Offline || !addr.IsValid() {
		return ""
	}
	if answer, _ := v.client.Confirm(ctx, plain(addr), anyZone.domains); answer.Outcome == rdns.Confirmed {
		return answer.Name
	}
	return ""
}
