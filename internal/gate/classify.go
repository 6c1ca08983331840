package gate

import (
	"hash/maphash"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// classify works out the facts of a request. It may wait for DNS or a site's robots.txt, and charges nothing.
func (g *Gate) classify(r *request, match func(*visit.Visit) (Matched, error)) error {
	g.identify(r)
	matched, err := match(r.Visit)
	if err != nil {
		return err
	}
	if r.Standing.Allowed != nil {
		matched.Override = decide.Allowed
	}
	f := &r.Facts
	*f, r.Result = decide.Facts{Client: describeClient(r.Visit)}, visit.Result{}
	f.Request.Override, f.Request.Reads = matched.Override, r.Reads()
	if f.Request.Open = f.Request.Reads && r.url.Open() || r.PressesContinue(); f.Request.Open || matched.Override == decide.Allowed {
		return nil
	}
	g.recall(r)
	if f.Client.MayBeBrowser {
		g.describeBrowser(r)
	}
	if f.Client.Disguised {
		g.needRules(r)
	}
	g.findClaims(r)
	// An ordinary reader's page is spared the search for an exemption, unless something is held against it.
	ordinary := r.Kind == agent.Person && f.Request.Navigation && !f.Client.Disguised
	if !ordinary {
		g.findExemption(r, matched.NoExemptions)
	}
	g.readBan(r)
	g.readLimits(r, g.limits.caps)
	if ordinary && (f.Memory.Reached != 0 || f.Memory.Ban != decide.NoBan) {
		g.findExemption(r, matched.NoExemptions)
	}
	g.readLimits(r, g.limits.budgets)
	r.settleClaims()
	g.readRobots(r)
	g.readPace(r)
	g.readLane(r)
	if ordinary && !matched.NoExemptions {
		g.exemptDownloadLink(r)
	}
	g.findOffence(r)
	g.checkReverseDNS(r)
	return nil
}

// checkReverseDNS asks only where the answer could refuse. After a failed check it could only flag, which is not worth a second wait.
func (g *Gate) checkReverseDNS(r *request) {
	f := &r.Facts
	if g.Policy.Action(reason.NoRDNS) != reason.Off && f.Client.UnverifiedCrawler() && !r.CheckFailed && f.Memory.Ban == decide.NoBan &&
		!f.Claims.Has(decide.SparedBy(reason.NoRDNS)) {
		f.Client.NoReverseDNS = g.Directory.Verifier.ReverseDNS(r.ctx, r.Address, r.Time) == verify.Refuted
	}
}

func describeClient(v *visit.Visit) decide.Client {
	c := decide.Client{
		Kind: v.Kind, Purpose: v.Purpose, Proof: v.Proof, CheckFailed: v.CheckFailed, ClientsFault: v.ClientsFault,
		HasAddress: v.Address.IsValid(), CallsItselfBot: v.CallsItselfBot, MayBeBrowser: v.MayBeBrowser(),
	}
	if v.Kind != agent.Person {
		c.Blank, c.Identified = v.Blank(), v.Identified()
		c.Accountable = v.Kind == agent.Crawler && c.Identified && !v.ClientsFault && !givesOnlyItsLibrary(v)
	}
	return c
}

// givesOnlyItsLibrary reports whether the contact is a library's own home page, as in Scrapy's default, where nobody answers for the client.
func givesOnlyItsLibrary(v *visit.Visit) bool {
	return v.Purpose == agent.Library && !v.Known() && !v.Has(visit.From) && strings.Contains(v.Contact, "://"+strings.ToLower(v.Name)+".")
}

// urlSeed keeps a client from working out which URLs would pass for one another.
var urlSeed = maphash.MakeSeed()

// variesItsQuery is true of those who call one endpoint with a new query each time: a message's number, or a cache-buster.
func variesItsQuery(purpose agent.Purpose) bool {
	return purpose == agent.Webhook || purpose == agent.Monitor
}

// recall looks up what is remembered of the address, and of its pass.
func (g *Gate) recall(r *request) {
	r.who = ledger.Who{Scope: g.limits.apart(scopeOf(r.Visit, r.Site.Scope)), Address: r.Address, Bot: r.Kind != agent.Person}
	if r.Proof == verify.Verified {
		return
	}
	// A wildcard's hosts share their counts, but not their pages.
	r.item = maphash.String(urlSeed, r.Target) ^ uint64(r.Site.HostScope)
	if r.who.Item = r.item; variesItsQuery(r.Purpose) {
		r.who.Item = maphash.String(urlSeed, r.url.Path()) ^ uint64(r.Site.HostScope)
	}
	if r.Address.IsValid() {
		r.address = g.Ledger.Client(&r.who)
	}
	f := &r.Facts
	if f.Client.MayBeBrowser {
		g.findPass(r)
	}
	f.Request.Recent = r.address.Recent(r.who.Item) && !r.Passed || r.pass.Recent(r.who.Item)
	f.Memory.ReadRobots = f.Client.UnverifiedCrawler() && g.Policy.Action(reason.Unread) != reason.Off && g.hasRead(r.Visit)
}

// describeBrowser says what a browser's request is for, whether it is a reader's, and whether the browser is what it says.
func (g *Gate) describeBrowser(r *request) {
	f, asks := &r.Facts, &r.Facts.Request
	r.Disguise = g.disguiseOf(r.Visit)
	r.lacksMetadata = r.Disguise.LacksMetadata()
	r.signOfReader = !r.lacksMetadata && showsReader(r.Visit)
	asks.Navigation = asks.Reads && r.Navigation() && (r.Kind == agent.Person || r.Navigating())
	// A reader whose own software strips the headers has shown itself by the button.
	if !asks.Navigation && !r.CallsItselfBot && (!r.lacksMetadata || r.Pass != 0) {
		asks.Form = !asks.Reads && r.SendsForm()
		r.ownPart = (asks.Form || asks.Reads && r.LoadedByPage()) && r.FromOwnSite()
		if asks.Reads && (r.ownPart || !r.lacksMetadata && r.Has(visit.FetchMode)) {
			f.Claims |= decide.Part
		}
	}
	r.Reader = g.isReader(r)
	r.Caught = !r.Passed && r.address.Caught.Within(caughtMemory, r.Time) && r.address.Caught >= r.address.LastRead
	if r.Reader && asks.Navigation && followsDownloadLink(r.Visit) && g.metadataArrives(r.Visit) {
		asks.Navigation = false
		f.Claims |= decide.Part
	}
	if r.Reader && (asks.Form || f.Claims.Has(decide.Part)) {
		f.Claims |= decide.Reader
	}
	// Looks count only against a page, and not one that the address has just had, which Firefox's Reader View fetches again.
	if f.Claims.Has(decide.Part) || asks.Form || r.lacksMetadata && r.justHadPage() {
		r.Disguise = visit.NoDisguise
	}
	f.Client.Disguised = r.Disguise != visit.NoDisguise
}

// findOffence looks for traps and probes, and for whether the client can be blamed for what it asks.
func (g *Gate) findOffence(r *request) {
	f := &r.Facts
	f.Request.Trap = g.Policy.IsTrap(&r.url)
	// A forge's readers see files of such names in any folder, but their browsers look right.
	f.Request.Probe = g.Policy.IsProbe(&r.url) || r.lacksMetadata && r.Pass == 0 && g.Policy.IsProbeInFolder(&r.url)
	switch {
	case !f.Client.MayBeBrowser:
	case f.Request.Probe && !f.Request.Trap:
		f.Request.Unwitting = !r.lacksMetadata && r.OthersMayCause()
	case r.Kind != agent.Person:
		// An extension can make a reader's User-Agent look like a bot's, and any page can have that browser fetch something.
		f.Request.Unwitting = !r.CallsItselfBot && r.Has(visit.FetchSite) && (r.Unasked() || r.SentByOthers())
	case f.Request.Trap && r.lacksMetadata:
		f.Request.Unwitting = r.Prefetch() || r.Disguise == visit.NoMetadata && r.Unasked()
	case f.Request.Trap:
		f.Request.Unwitting = !r.FollowsOwnLink()
	}
}
