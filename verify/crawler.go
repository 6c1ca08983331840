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
	lists   []*remoteList
	zone    *zone // nil for none
	streak  streak
}

// Register adds a crawler. Register all of them before the Verifier's first use.
// Crawlers with the same lists, domains or signer share what is known about them.
func (v *Verifier) Register(m Methods) *Crawler {
	v.registering.Lock()
	defer v.registering.Unlock()
	c := &Crawler{v: v, methods: m, zone: v.dns.zoneOf(m.DNS)}
	if len(m.Addresses) > 0 {
		c.table = newTable(m.Addresses)
	}
	for _, list := range m.Lists {
		if list.Custom || !v.opts.NoCatalogDownloads {
			c.lists = append(c.lists, v.listAt(list))
		}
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
func (c *Crawler) Check(ctx context.Context, addr netip.Addr, now time.Time) Result {
	result := c.check(ctx, addr, now, nil)
	c.watch(result.Proof, now)
	return result
}

// Explain is Check, and also tells what each method that was tried has found.
func (c *Crawler) Explain(ctx context.Context, addr netip.Addr, now time.Time) (Result, []Step) {
	var steps trace
	result := c.check(ctx, addr, now, &steps)
	return result, steps
}

// verdict is what one method says about an address.
type verdict uint8

const (
	unused verdict = iota // the crawler does not have the method
	passed
	denied
	failed // also while the method is still at work
)

// evidence is what all methods say at one moment.
type evidence struct {
	table, lists, dns verdict
	ownerListFailed   bool
	download, lookUp  pending
}

func (c *Crawler) check(ctx context.Context, addr netip.Addr, now time.Time, steps *trace) Result {
	if c.table == nil && c.lists == nil && c.zone == nil {
		steps.add("address", "this name has no method that checks an address")
		return Result{Proof: None}
	}
	if !addr.IsValid() {
		steps.add("address", "there is no client address to check")
		return Result{Proof: Unknown}
	}
	addr = plain(addr)
	budget := budget{jobs: c.v.jobs}
	for {
		e := c.gather(addr, now, steps)
		if e.table == passed || e.lists == passed || e.dns == passed {
			return Result{Proof: Verified}
		}
		if !budget.wait(ctx, e.download, e.lookUp) {
			result := c.judge(e, addr)
			result.ClientsFault = result.Failed && c.blamesClient(ctx, &budget, e, addr, now)
			return result
		}
		steps.reset()
	}
}

// gather asks the methods, cheapest first, until one passes. It never waits.
func (c *Crawler) gather(addr netip.Addr, now time.Time, steps *trace) (e evidence) {
	if c.table != nil {
		e.table = denied
		if c.table.Contains(addr) {
			e.table = passed
		}
		steps.table(addr, e.table, c.methods.AddressesComplete)
		if e.table == passed {
			return e
		}
	}
	for _, list := range c.lists {
		v, download := pollList(list, addr, now)
		steps.list(list, addr, v, c.methods.ListsComplete)
		if v == passed {
			e.lists = passed
			return e
		}
		if e.lists != failed {
			e.lists = v
		}
		e.ownerListFailed = e.ownerListFailed || v == failed && list.custom
		e.download = cmp.Or(e.download, download)
	}
	if c.zone != nil {
		e.dns, e.lookUp = c.v.dns.poll(c.zone, c.lane(addr), addr, now)
		steps.dns(c, addr, e.dns, e.lookUp)
	}
	return e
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
	case e.table == denied && c.methods.AddressesComplete, e.lists == denied && c.methods.ListsComplete:
		return Result{Proof: Refuted}
	}
	return Result{Proof: None}
}

// blamesClient reports whether a failed check is better explained by the client than by an outage.
func (c *Crawler) blamesClient(ctx context.Context, budget *budget, e evidence, addr netip.Addr, now time.Time) bool {
	// Without its list, a crawler that has no other known ranges may be anywhere.
	rangesUnknown := e.ownerListFailed || e.lists == failed && len(c.methods.KnownRanges) == 0
	if e.dns == unused || rangesUnknown || c.lane(addr) == expected {
		return false
	}
	return e.dns == denied || c.v.dns.control.answers(ctx, budget, now)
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
