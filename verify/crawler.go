package verify

import (
	"cmp"
	"context"
	"net/netip"
	"time"

	"github.com/gaissmai/bart"
)

// Crawler is a name whose claims can be checked. It is safe for concurrent use.
type Crawler struct {
	v       *Verifier
	methods Methods
	table   *bart.Lite // nil for none
	lists   []*addressList
	zone    *zone // nil for none
	streak  streak
}

// Register adds a crawler. Register all of them, one at a time, before the Verifier's first use.
// Crawlers with the same lists, domains or signer share what is known about them.
func (v *Verifier) Register(m Methods) *Crawler {
	c := &Crawler{v: v, methods: m, lists: v.listsAt(m.Lists), zone: zoneOf(m.DNS)}
	if len(m.Addresses) > 0 {
		c.table = newTable(m.Addresses)
	}
	if !v.opts.NoCatalogDownloads {
		for _, agent := range m.SignatureAgents {
			v.addSigner(agent, c, false)
		}
	}
	for _, agent := range m.CustomSignatureAgents {
		v.addSigner(agent, c, true)
	}
	return c
}

// Check judges the claim that the client at addr is this crawler. The zero addr
// stands for a client whose address is not known. Check waits for look-ups and
// downloads until ctx ends or Options.Timeout has passed; an answer from the
// caches allocates nothing. Signatures are left to [Verifier.Signer].
func (c *Crawler) Check(ctx context.Context, addr netip.Addr, now time.Time) (result Result) {
	if !c.checksAddresses() {
		return Result{Proof: None}
	}
	if !addr.IsValid() {
		return Result{Proof: Unknown}
	}
	c.v.jobs.await(ctx, func() (next *job) {
		result, next = c.look(plain(addr), now)
		return next
	})
	c.watch(result.Proof, now)
	return result
}

func (c *Crawler) checksAddresses() bool { return c.table != nil || c.lists != nil || c.zone != nil }

// verdict is what one method says about an address. Of several lists, the greatest counts.
type verdict uint8

const (
	unused verdict = iota // the crawler does not have the method
	denied
	failed // also while the method is still at work
	passed
)

// evidence is what the methods say at one moment.
type evidence struct {
	lists, dns      verdict
	ownerListFailed bool
}

// look asks the methods, cheapest first, until one passes. It never waits, but returns a job that may tell more.
func (c *Crawler) look(addr netip.Addr, now time.Time) (Result, *job) {
	if c.table != nil && c.table.Contains(addr) {
		return Result{Proof: Verified}, nil
	}
	var e evidence
	var next, lookUp *job
	for _, list := range c.lists {
		v, download := list.search(now, holding(addr))
		if v == passed {
			return Result{Proof: Verified}, nil
		}
		e.lists, next = max(e.lists, v), cmp.Or(next, download)
		e.ownerListFailed = e.ownerListFailed || v == failed && list.Custom
	}
	if c.zone != nil {
		if e.dns, lookUp = c.v.dns.poll(c.zone, c.lane(addr), addr, now); e.dns == passed {
			return Result{Proof: Verified}, nil
		}
	}
	result := c.judge(e, addr)
	// DNS is the quicker, so a list that hangs must not come first.
	next = cmp.Or(lookUp, next)
	if result.Failed && c.mayBlameClient(e, addr) {
		if result.ClientsFault = e.dns == denied; e.dns == failed {
			works, question := c.v.control.poll(now, next == nil)
			result.ClientsFault, next = works, cmp.Or(next, question)
		}
	}
	return result, next
}

// judge decides a claim that no method has passed.
//
// A method that failed might have passed, so it holds off a refutation, with one
// exception. An operator that documents its DNS as complete has no address that
// only its list knows, so a no from DNS stands while that list is out of reach.
// The reverse does not hold, since lists lag behind new addresses. Nor does it
// hold for a list that is there for the hosts that DNS lacks, as the owner's may be.
func (c *Crawler) judge(e evidence, addr netip.Addr) Result {
	switch {
	case e.dns == denied && c.dnsComplete(addr) && !e.ownerListFailed && (e.lists != failed || !c.methods.ListsExtendDNS):
		return Result{Proof: Refuted}
	case e.dns == failed || e.lists == failed:
		return Result{Proof: Unknown, Failed: !c.v.opts.Offline}
	case c.table != nil && c.methods.AddressesComplete, e.lists == denied && c.methods.ListsComplete:
		return Result{Proof: Refuted}
	}
	return Result{Proof: None}
}

// mayBlameClient reports whether a failed check is the client's own fault, provided that the resolver works.
func (c *Crawler) mayBlameClient(e evidence, addr netip.Addr) bool {
	// Without its list, a crawler that has no other known ranges may be anywhere.
	rangesUnknown := e.ownerListFailed || e.lists == failed && len(c.methods.KnownRanges) == 0
	return e.dns != unused && !rangesUnknown && c.lane(addr) != expected
}

func (c *Crawler) lane(addr netip.Addr) lane {
	for _, known := range c.methods.KnownRanges {
		if known.Contains(addr) {
			return expected
		}
	}
	return newClaims
}

func (c *Crawler) dnsComplete(addr netip.Addr) bool {
	if c.methods.DNSCompleteIPv4Only {
		return addr.Is4()
	}
	return c.methods.DNSComplete
}

// plain gives each address one spelling.
func plain(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }
