package complain

import (
	"net/netip"
	"slices"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

// request is one piece of evidence. One that comes from a ban's record has no
// method or User-Agent, and no site if the ban binds them all.
type request struct {
	ledger.Offence
	site, method, agent string
	from                netip.Prefix
	observed            bool
}

// evidence returns what is held against an address's client, oldest first, and the bans that bound it.
func evidence(addr netip.Addr, refusals []*ledger.Refusal, bans []*ledger.Ban) (requests []request, imposed []*ledger.Ban) {
	type identity struct {
		time   time.Time
		url    string
		reason reason.Name
	}
	client := clientip.Prefix(addr)
	ids, listed := map[string]bool{}, map[identity]bool{}
	for _, r := range refusals {
		// An anonymized record may be of anybody in its range.
		if r == nil || !r.From.IsSingleIP() || !client.Contains(r.From.Addr()) || blameless(r.Reason.Reason()) || ids[r.ID] {
			continue
		}
		ids[r.ID] = r.ID != ""
		listed[identity{r.Time.UTC(), r.URL, r.Reason}] = true
		requests = append(requests, request{
			Offence: ledger.Offence{Time: r.Time, URL: r.URL, Reason: r.Reason, Rule: r.Rule, Line: r.Line},
			site:    r.Site, method: r.Method, agent: r.Agent, from: r.From, observed: r.Observed,
		})
	}
	seen := map[ledger.BanKey]bool{}
	for _, ban := range bans {
		if ban == nil || !ban.Prefix.Contains(addr) || seen[ban.BanKey] {
			continue
		}
		seen[ban.BanKey] = true
		if ban.Origin != ledger.Observed && !ban.Lifted {
			imposed = append(imposed, ban)
		}
		for _, offence := range ban.Requests {
			if !listed[identity{offence.Time.UTC(), offence.URL, offence.Reason}] {
				requests = append(requests, request{Offence: offence, site: ban.Site, from: ban.Prefix, observed: ban.Origin == ledger.Observed})
			}
		}
	}
	slices.SortStableFunc(requests, func(a, b request) int { return a.Time.Compare(b.Time) })
	return requests, imposed
}

// blameless reports whether a reason is the server's own doing: a check that failed, a slow site, or a button that every browser must press.
func blameless(why reason.Reason) bool {
	return why == reason.ProofUnavailable || why == reason.Overloaded || why == reason.Challenged
}

// choose picks at most limit requests to quote. Those that only ran into a ban say
// nothing of what earned it, so they come last; otherwise the latest are the easiest to trace.
func choose(requests []request, limit int) []request {
	var chosen []request
	for _, banned := range [...]bool{false, true} {
		for _, r := range slices.Backward(requests) {
			if len(chosen) < limit && (r.Reason.Reason() == reason.Banned) == banned {
				chosen = append(chosen, r)
			}
		}
	}
	slices.Reverse(chosen)
	slices.SortStableFunc(chosen, func(a, b request) int { return a.Time.Compare(b.Time) })
	return chosen
}

// distinct returns the values that are not empty, in the order in which they first occur.
func distinct(requests []request, value func(request) string) (values []string) {
	seen := map[string]bool{"": true}
	for _, r := range requests {
		if v := value(r); !seen[v] {
			seen[v] = true
			values = append(values, v)
		}
	}
	return values
}
