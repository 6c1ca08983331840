// Package identify works out who is asking: the claim in the User-Agent, whether
// the address is the client's own, and the proof.
package identify

import (
	"context"
	"net/http"
	"net/netip"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// Directory pairs a catalogue with the means to check its names. It is safe for concurrent use.
type Directory struct {
	Catalog  *agent.Catalog
	Verifier *verify.Verifier

	crawlers []*verify.Crawler // by the entry's index
	entries  map[*verify.Crawler]*agent.Entry
}

// New registers the catalogue's bots with the verifier.
func New(catalog *agent.Catalog, verifier *verify.Verifier) *Directory {
	d := &Directory{Catalog: catalog, Verifier: verifier, entries: map[*verify.Crawler]*agent.Entry{}}
	for _, entry := range catalog.Entries() {
		methods := verify.Methods{
			Name: entry.Name,
			DNS:  entry.DNS, DNSComplete: entry.DNSComplete, DNSCompleteIPv4Only: entry.DNSCompleteIPv4Only,
			Addresses: entry.Addresses, AddressesComplete: entry.AddressesComplete,
			ListsComplete:   entry.ListsComplete,
			SignatureAgents: entry.SignatureAgents, SignatureCustom: entry.SignatureCustom,
		}
		for _, list := range entry.Lists {
			methods.Lists = append(methods.Lists, verify.List(list))
		}
		crawler := verifier.Register(methods)
		d.crawlers, d.entries[crawler] = append(d.crawlers, crawler), entry
	}
	return d
}

// Crawler returns the means to check an entry's name.
func (d *Directory) Crawler(entry *agent.Entry) *verify.Crawler { return d.crawlers[entry.Index] }

// Claim fills in v.Client with what the request says, and waits for nothing.
// A nil policy is the default one.
func (d *Directory) Claim(v *visit.Visit, p *policy.Policy) {
	v.Client = visit.Client{Identity: d.Catalog.Classify(v.UserAgent, v.Site.Robots().Names)}
	if v.Kind == agent.Person {
		return
	}
	// Whoever is given a named crawler's group must stand that crawler's proof.
	if v.RobotsName != "" && !v.FollowsEntry() {
		if named := d.Catalog.Lookup(v.RobotsName); named != nil {
			v.Entry, v.Name, v.Purpose = named, named.Name, named.Purpose
		}
	}
	v.Kind = kindOf(v.Purpose, p)
}

func kindOf(purpose agent.Purpose, p *policy.Policy) agent.Kind {
	if p.Helps(purpose) {
		return agent.Helper
	}
	return agent.Crawler
}

// Prove completes v.Client after Claim. signed is the request as the client sent
// it if it bears a signature, and otherwise nil.
func (d *Directory) Prove(ctx context.Context, v *visit.Visit, p *policy.Policy, signed *http.Request) {
	d.locate(ctx, v)
	var claimed *verify.Crawler
	if v.Entry != nil {
		claimed = d.Crawler(v.Entry)
	}
	if signed != nil {
		if signer := d.Verifier.Signer(ctx, signed, claimed, v.Time); signer != nil {
			d.Adopt(v, d.entries[signer], p)
			return
		}
	}
	if claimed == nil || v.OwnDevice {
		return
	}
	result := claimed.Check(ctx, v.Address, v.Time)
	v.Proof, v.CheckFailed = result.Proof, result.Failed
	if v.Kind == agent.Helper && v.Proof == verify.Refuted {
		v.Proof = verify.None
	}
}

// Adopt makes the visit that of the bot whose signature it bore.
func (d *Directory) Adopt(v *visit.Visit, signer *agent.Entry, p *policy.Policy) {
	if signer != v.Entry {
		v.Identity = agent.Identity{Entry: signer, Name: signer.Name, Purpose: signer.Purpose}
	}
	v.Kind, v.Proof, v.CheckFailed, v.Signed = kindOf(signer.Purpose, p), verify.Verified, false, true
}

func (d *Directory) locate(ctx context.Context, v *visit.Visit) {
	if v.Hearsay || !Public(v.Peer) {
		return
	}
	edge, isEdge := d.Verifier.Edge(v.Peer)
	// The header excuses nothing. It only shows that the CDNs' own lists are worth having.
	if !isEdge && v.MayBeFromCDN() {
		d.Verifier.LoadEdges(ctx, v.Time, v.Kind != agent.Person)
		edge, isEdge = d.Verifier.Edge(v.Peer)
	}
	if v.Edge = edge; !isEdge {
		v.Address = v.Peer
	}
}

var (
	carrierNAT = netip.MustParsePrefix("100.64.0.0/10")
	// Behind these translators, one /64 is the whole IPv4 internet.
	translators = [...]netip.Prefix{netip.MustParsePrefix("64:ff9b::/32"), netip.MustParsePrefix("::/32")}
)

// Public reports whether addr can be one client's own on the internet.
// Documentation ranges count, so that tests and trials can use them.
func Public(addr netip.Addr) bool {
	if !addr.IsGlobalUnicast() || addr.IsPrivate() {
		return false
	}
	if addr.Is4() {
		return !carrierNAT.Contains(addr)
	}
	return !translators[0].Contains(addr) && !translators[1].Contains(addr)
}
