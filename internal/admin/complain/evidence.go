package complain

import (
	"net/netip"
	"slices"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

// evidence returns what is held against an address's client, oldest first, and the latest ban that bound it.
func evidence(addr netip.Addr, refusals []*ledger.Refusal, bans []*ledger.Ban) (requests []*ledger.Refusal, latest *ledger.Ban) {
	add := func(r *ledger.Refusal) {
		if !slices.ContainsFunc(requests, func(o *ledger.Refusal) bool { return o.Time.Equal(r.Time) && o.URL == r.URL && o.Reason == r.Reason }) {
			requests = append(requests, r)
		}
	}
	for _, r := range refusals {
		// An anonymized record may be of anybody in its range.
		if r.From.IsSingleIP() && clientip.Prefix(addr).Contains(r.From.Addr()) && !blameless(r.Reason.Reason()) {
			add(r)
		}
	}
	for _, ban := range bans {
		if !ban.Prefix.Contains(addr) {
			continue
		}
		observed := ban.Origin == ledger.Observed
		if !observed && (latest == nil || ban.Since.After(latest.Since)) {
			latest = ban
		}
		// These have no method or User-Agent, and no site if the ban binds them all.
		for _, o := range ban.Requests {
			add(&ledger.Refusal{Time: o.Time, Site: ban.Site, From: ban.Prefix, URL: o.URL, Reason: o.Reason, Rule: o.Rule, Line: o.Line, Observed: observed})
		}
	}
	slices.SortStableFunc(requests, func(a, b *ledger.Refusal) int { return a.Time.Compare(b.Time) })
	return requests, latest
}

// blameless reports whether a reason is the server's own doing: a check that failed, a slow site, or a button that every browser must press.
func blameless(why reason.Reason) bool {
	return why == reason.ProofUnavailable || why == reason.Overloaded || why == reason.Challenged
}

// choose picks the requests to quote. Those that only ran into a ban say nothing of what
// earned it, so they go first; otherwise the oldest do, as the latest are the easiest to trace.
func choose(requests []*ledger.Refusal) []*ledger.Refusal {
	chosen := slices.Clone(requests)
	for len(chosen) > maxQuoted {
		i := max(0, slices.IndexFunc(chosen, func(r *ledger.Refusal) bool { return r.Reason.Reason() == reason.Banned }))
		chosen = slices.Delete(chosen, i, i+1)
	}
	return chosen
}

// distinct returns the values that are not empty, in the order in which they first occur.
func distinct(requests []*ledger.Refusal, value func(*ledger.Refusal) string) (values []string) {
	for _, r := range requests {
		if v := value(r); v != "" && !slices.Contains(values, v) {
			values = append(values, v)
		}
	}
	return values
}
