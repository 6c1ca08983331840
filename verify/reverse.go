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

// HostName returns addr's forward-confirmed reverse name, or "" if none is found within Options.Timeout.
// It is for showing to people, and not rationed. An answer is kept for a few minutes, as a dashboard asks at each refresh.
func (v *Verifier) HostName(ctx context.Context, addr netip.Addr) string {
	known, _ := v.hostNames.Get(addr)
	if v.opts.Offline || !addr.IsValid() || v.opts.Now().Before(known.until) {
		return known.name
	}
	limited, cancel := context.WithTimeout(ctx, v.opts.Timeout)
	defer cancel()
	known = hostName{until: v.opts.Now().Add(5 * time.Minute)}
	if answer, _ := v.client.Confirm(limited, plain(addr), anyZone.domains); answer.Outcome == rdns.Confirmed {
		known.name = answer.Name
	}
	if ctx.Err() == nil {
		v.hostNames.Put(addr, known)
	}
	return known.name
}

type hostName struct {
	name  string
	until time.Time
}
