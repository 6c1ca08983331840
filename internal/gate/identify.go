package gate

import (
	"context"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// identify works out who is asking: the claim in the User-Agent, whether the address is the client's own, and the proof.
func (g *Gate) identify(r *request) {
	v := r.Visit
	if v.Site == nil {
		v.Site = g.Sites.Get(v.Host, v.Time)
	}
	standing := g.Ledger.Standing(v.Peer, v.Site.Name, g.banOrigin(), v.Time)
	g.Claim(v)
	v.Standing = standing
	if g.meetsRules(r) && g.needRules(r) {
		g.Claim(v)
		v.Standing = standing
	}
	g.Prove(r.ctx, v)
	if v.Proof == verify.Verified && g.meetsRules(r) {
		// A verified crawler has a host asked that its unproved claim could not.
		g.needRules(r)
	}
}

// meetsRules reports whether the request must wait for robots.txt, whatever its looks. An ordinary reader's need not.
func (g *Gate) meetsRules(r *request) bool {
	// What is no mainstream browser, and does not ask like one, may be a bot that only the site's file names.
	bot := r.Kind != agent.Person || r.Browser.Engine == agent.NoEngine && !r.Has(visit.FetchMode)
	// A swarm outlives a reload, and the site's copy of its rules does not.
	swarm := g.Policy.Swarm.SetByOwner() || r.Site.RulesUnavailable() && g.swarmsOnClosedURLs(r.Visit)
	return (bot || swarm || g.Policy.IsTrap(&r.url)) && !r.url.Open()
}

// Claim fills in v.Client with what the request says, and waits for nothing.
// It is for matchers that run without a gate; [Gate.Handle] does this itself.
func (g *Gate) Claim(v *visit.Visit) {
	catalog := g.Directory.Catalog
	v.Client = visit.Client{Identity: catalog.Classify(v.UserAgent, v.Site.Robots().Names)}
	if v.Kind == agent.Person {
		return
	}
	// Whoever is given a named crawler's group must stand that crawler's proof.
	if v.RobotsName != "" && !v.FollowsEntry() {
		if named := catalog.Lookup(v.RobotsName); named != nil {
			v.Entry, v.Name, v.Purpose = named, named.Name, named.Purpose
		}
	}
	v.Kind = g.kindOf(v.Purpose)
}

func (g *Gate) kindOf(purpose agent.Purpose) agent.Kind {
	if g.Policy.Helps(purpose) {
		return agent.Helper
	}
	return agent.Crawler
}

// Prove completes v.Client after [Gate.Claim].
func (g *Gate) Prove(ctx context.Context, v *visit.Visit) {
	if g.VerifyTimeout > 0 && (v.AsSigned != nil || v.Entry != nil && v.MayBeFromCDN()) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, g.VerifyTimeout)
		defer cancel()
	}
	g.locate(ctx, v)
	if g.refusedWhoeverItIs(v) {
		return
	}
	var claimed *verify.Crawler
	if v.Entry != nil {
		claimed = g.Directory.Crawler(v.Entry)
	}
	if signer := g.signer(ctx, v, claimed); signer != nil {
		if signer != v.Entry {
			v.ClaimedName = v.RobotsName
			v.Identity = agent.Identity{Entry: signer, Name: signer.Name, Purpose: signer.Purpose}
		}
		v.Kind, v.Proof, v.Signed = g.kindOf(signer.Purpose), verify.Verified, true
		return
	}
	if claimed == nil || v.OwnDevice {
		return
	}
	result := claimed.Check(ctx, v.Address, v.Time)
	v.Proof, v.CheckFailed, v.ClientsFault = result.Proof, result.Failed, result.ClientsFault
	if v.Kind == agent.Helper && v.Proof == verify.Refuted {
		v.Proof = verify.None
	}
}

// refusedWhoeverItIs keeps an address that is banned by hand from costing look-ups.
func (g *Gate) refusedWhoeverItIs(v *visit.Visit) bool {
	return v.Standing.Manual != nil && v.Standing.Allowed == nil && v.Address.IsValid() && g.Policy.Enforces(reason.Banned) && !g.Policy.HasAllow
}

func (g *Gate) signer(ctx context.Context, v *visit.Visit, claimed *verify.Crawler) *agent.Entry {
	switch directory := g.Directory; {
	case v.LoggedSigner != "":
		return directory.Catalog.Lookup(v.LoggedSigner)
	case v.AsSigned != nil:
		return directory.Entry(g.Directory.Verifier.Signer(ctx, v.AsSigned, claimed, v.Time))
	}
	return nil
}

func (g *Gate) locate(ctx context.Context, v *visit.Visit) {
	if v.UntrustedAddr || !clientip.Public(v.Peer) {
		return
	}
	edge, isEdge := g.Directory.Verifier.Edge(v.Peer)
	// The header exempts nobody. It only shows that the CDNs' own lists are worth having.
	if !isEdge && v.MayBeFromCDN() {
		g.Directory.Verifier.LoadEdges(ctx, v.Time, v.Kind != agent.Person)
		edge, isEdge = g.Directory.Verifier.Edge(v.Peer)
	}
	if v.Edge = edge; !isEdge {
		v.Address = v.Peer
	}
}
