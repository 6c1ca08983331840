package admin

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

const maxShown = 20

// Answer is what Why found. Its lists begin with the newest.
type Answer struct {
	Query      string            `json:"query"`
	Summary    string            `json:"summary"`
	Refusals   []*ledger.Refusal `json:"refusals"`
	Flags      []*ledger.Refusal `json:"flags"`      // requests that were flagged, and served
	Bans       []*ledger.Ban     `json:"bans"`       // in force on the addresses concerned
	Allowances []*ledger.Ban     `json:"allowances"` // likewise

	Addresses map[netip.Addr]Address `json:"addresses"` // of those requests, and the one that was asked about
	Gates     map[string][]Gate      `json:"gates"`     // how their sites are set now
}

// Address is what is known of an address, apart from its requests.
type Address struct {
	ReverseDNS string `json:"reverse_dns,omitempty"` // forward-confirmed
	CDN        string `json:"cdn,omitempty"`         // whose edge it is
}

// Why finds the recent refusals and flags with a reference, from an address or range, or
// of a client as a report names it. With a site, it tells nothing of other sites.
func (s *Service) Why(query, siteName string) Answer {
	query, siteName = strings.TrimSpace(query), SiteName(siteName)
	m := search(s.records(siteName), query)
	refusals := only(m.records, func(r *ledger.Refusal) bool { return !r.Flagged })
	flags := only(m.records, func(r *ledger.Refusal) bool { return r.Flagged })
	answer := Answer{Query: query, Refusals: latest(refusals), Flags: latest(flags), Gates: map[string][]Gate{}}
	ranges := []netip.Prefix{m.prefix}
	for _, r := range slices.Concat(answer.Refusals, answer.Flags) {
		ranges = append(ranges, r.From)
		if gates := s.Gates(r.Site); len(gates) > 0 {
			answer.Gates[r.Site] = gates
		}
	}
	answer.Bans = concerning(s.List(ledger.Manual, siteName), ranges, m.name, siteName)
	answer.Allowances = concerning(s.List(ledger.Allowed, siteName), ranges, "", siteName)
	answer.Addresses = s.describe(ranges)
	if answer.Summary = summary(len(refusals), len(flags), len(answer.Bans)); m.repeat {
		answer.Summary = "That refusal was a repeat. These are of the same client, for the same reason, in the same ten minutes."
	}
	return answer
}

func latest(records []*ledger.Refusal) []*ledger.Refusal {
	return records[:min(len(records), maxShown)]
}

// records returns the refusals and flags that a site may see, newest first.
func (s *Service) records(siteName string) []*ledger.Refusal {
	records := s.Ledger.Refusals(func(r *ledger.Refusal) bool { return siteName == "" || ledger.SameSite(r.Site, siteName) })
	slices.Reverse(records)
	return records
}

// matches are the records that a query finds, and what it was taken for.
type matches struct {
	records []*ledger.Refusal
	prefix  netip.Prefix
	name    string
	repeat  bool // the reference itself was not recorded
}

// search tries the query as a whole before it looks for a reference or an address among other words.
func search(records []*ledger.Refusal, query string) (m matches) {
	if prefix, err := clientip.ParseRange(query); err == nil {
		return fromRange(records, prefix)
	}
	if id, ok := referenceIn(query); ok {
		if m.records, m.repeat = withReference(records, id); len(m.records) > 0 {
			return m
		}
	}
	if m = withLabel(records, query); len(m.records) > 0 {
		return m
	}
	for word := range strings.FieldsSeq(query) {
		word = strings.Trim(word, `"'(),.;`)
		if withPort, err := netip.ParseAddrPort(word); err == nil {
			word = withPort.Addr().String()
		}
		if prefix, err := clientip.ParseRange(word); err == nil {
			return fromRange(records, prefix)
		}
	}
	return m
}

func fromRange(records []*ledger.Refusal, prefix netip.Prefix) matches {
	return matches{prefix: prefix, records: only(records, func(r *ledger.Refusal) bool { return r.From.Overlaps(prefix) })}
}

var referenceShape = regexp.MustCompile(`\b[0-9A-Za-z]{7}-[0-9A-Za-z]{6}\b`)

// referenceIn finds a reference by itself, or beside the page's label for it in any language.
func referenceIn(s string) (visit.ID, bool) {
	if id, ok := visit.ParseID(s); ok {
		return id, true
	}
	return visit.ParseID(referenceShape.FindString(s))
}

func withReference(records []*ledger.Refusal, id visit.ID) (found []*ledger.Refusal, repeat bool) {
	exact, episode := id.String(), id.Episode()
	if found = only(records, func(r *ledger.Refusal) bool { return r.ID == exact }); len(found) > 0 {
		return found, false
	}
	found = only(records, func(r *ledger.Refusal) bool { return strings.HasPrefix(r.ID, episode) })
	return found, len(found) > 0
}

var (
	qualifiedLabel = regexp.MustCompile(`^(.+?) \(([a-z ]+)\)$`)
	labelledProofs = map[string]verify.Proof{"forged": verify.Refuted, "unchecked": verify.Unknown, "verified": verify.Verified}
)

// withLabel finds a client by its name, by any part of its User-Agent, or by what a report calls it.
func withLabel(records []*ledger.Refusal, label string) matches {
	lower := strings.ToLower(label)
	for _, match := range []func(*ledger.Refusal) bool{
		func(r *ledger.Refusal) bool { return strings.EqualFold(r.Name, label) },
		func(r *ledger.Refusal) bool { return strings.Contains(strings.ToLower(r.Agent), lower) },
		func(r *ledger.Refusal) bool {
			person := r.Kind == agent.Person.String()
			return lower == "a browser" && person || lower == "(no name)" && !person && r.Name == ""
		},
		describedAs(label),
	} {
		if found := only(records, match); label != "" && len(found) > 0 {
			return matches{records: found, name: label}
		}
	}
	parts := qualifiedLabel.FindStringSubmatch(label)
	if parts == nil {
		return matches{name: label}
	}
	if proof, ok := labelledProofs[parts[2]]; ok {
		records = only(records, func(r *ledger.Refusal) bool { return r.Proof == proof.String() })
	}
	return withLabel(records, parts[1])
}

// describedAs matches a browser by a label such as "Chrome 140 on Linux". A description
// takes milliseconds, so only the first few User-Agents are tried.
func describedAs(label string) func(*ledger.Refusal) bool {
	const maxDescribed = 200
	known := map[string]bool{}
	return func(r *ledger.Refusal) bool {
		if _, tried := known[r.Agent]; !tried && len(known) < maxDescribed && r.Kind == agent.Person.String() && strings.Contains(label, " ") {
			rest, found := strings.CutPrefix(strings.ToLower(agent.Describe(r.Agent)), strings.ToLower(label))
			known[r.Agent] = found && (rest == "" || strings.HasPrefix(rest, " on ") || strings.HasPrefix(rest, " ("))
		}
		return known[r.Agent]
	}
}

func concerning(records []*ledger.Ban, ranges []netip.Prefix, name, siteName string) []*ledger.Ban {
	found := []*ledger.Ban{}
	for _, record := range records {
		if len(found) == maxShown {
			break
		}
		record = SeenFrom(siteName, record)
		if name != "" && strings.EqualFold(record.Name, name) || slices.ContainsFunc(ranges, record.Prefix.Overlaps) {
			found = append(found, record)
		}
	}
	return found
}

// SeenFrom returns a ban or an allowance as one site's owner may see it. One of the whole
// server may rest on requests to another site, or have a note about it, which are left out.
func SeenFrom(siteName string, ban *ledger.Ban) *ledger.Ban {
	if siteName == "" || ledger.SameSite(ban.Site, siteName) {
		return ban
	}
	bare := *ban
	bare.Requests, bare.Name, bare.Comment = nil, "", ""
	return &bare
}

// describe looks up the single addresses among ranges, all at once.
func (s *Service) describe(ranges []netip.Prefix) map[netip.Addr]Address {
	slices.SortFunc(ranges, netip.Prefix.Compare)
	addresses := map[netip.Addr]Address{}
	var lookUps sync.WaitGroup
	var mu sync.Mutex
	for _, single := range slices.Compact(only(ranges, netip.Prefix.IsSingleIP)) {
		lookUps.Go(func() {
			name := s.HostName(context.Background(), single.Addr())
			cdn, _ := s.Edge(single.Addr())
			mu.Lock()
			defer mu.Unlock()
			addresses[single.Addr()] = Address{name, cdn}
		})
	}
	lookUps.Wait()
	return addresses
}

func summary(refusals, flags, bans int) string {
	switch {
	case refusals == 0 && flags == 0 && bans == 0:
		return "No recent refusal matches. Only the latest few thousand are kept; the access log has the rest."
	case refusals == 0 && bans > 0:
		return "No recent refusal matches, but a ban does."
	case refusals == 0:
		return "No recent refusal matches, but requests that were flagged and served do."
	case refusals == 1:
		return "One recent refusal matches."
	case refusals > maxShown:
		return fmt.Sprintf("%d recent refusals match; these are the latest %d.", refusals, maxShown)
	}
	return fmt.Sprintf("%d recent refusals match.", refusals)
}
