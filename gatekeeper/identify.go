package gatekeeper

import (
	"context"
	"net/http"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/server"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// identify works out who is asking: the claim in the User-Agent, whether the address is the client's own, the proof, and the looks.
func (g *Gate) identify(x server.Exchange, v *visit.Visit) {
	standing := g.ledger.Standing(v.Peer, v.Site.Name, g.banOrigin(), v.Time)
	g.Claim(v)
	v.Standing = standing
	if g.meetsRules(v) && g.needRules(x, v) {
		g.Claim(v)
		v.Standing = standing
	}
	g.Prove(x.Context(), v, x.Original(v))
	if v.Kind == agent.Helper && onBudget(v) && g.budgetSpent(v) {
		v.Kind, v.Demoted = agent.Crawler, true
	}
	if g.parts.PassKey != nil && v.MayBeBrowser() {
		v.Pass = g.passOf(v)
	}
	if v.Disguise = g.disguiseOf(v); v.Disguise != visit.NoDisguise || v.Proof == verify.Verified && g.meetsRules(v) {
		// A verified crawler has a host asked that its unproved claim could not.
		g.needRules(x, v)
	}
}

// meetsRules reports whether robots.txt may bear on the request, whatever its looks. It does not on an ordinary reader's.
func (g *Gate) meetsRules(v *visit.Visit) bool {
	url := visit.ParseURL(v.Target)
	// What is no mainstream browser, and does not ask like one, may be a bot that only the site's file names.
	bot := v.Kind != agent.Person || v.Browser.Engine == agent.NoEngine && !v.Has(visit.FetchMode)
	return (bot || g.policy.Swarm.Count > 0 || g.policy.SwarmAlways || g.policy.IsTrap(&url)) && !url.Open()
}

// Claim fills in v.Client with what the request says, and waits for nothing.
// It is for matchers that run without a gate; [Gate.Handle] does this itself.
func (g *Gate) Claim(v *visit.Visit) {
	catalog := g.parts.Directory.Catalog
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
	if g.policy.Helps(purpose) {
		return agent.Helper
	}
	return agent.Crawler
}

// Prove completes v.Client after [Gate.Claim]. signed is the request as the
// client sent it if it bears a signature, and otherwise nil.
func (g *Gate) Prove(ctx context.Context, v *visit.Visit, signed *http.Request) {
	if g.parts.VerifyTimeout > 0 && (signed != nil || v.Entry != nil && v.MayBeFromCDN()) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, g.parts.VerifyTimeout)
		defer cancel()
	}
	g.locate(ctx, v)
	if g.refusedWhoeverItIs(v) {
		return
	}
	var claimed *verify.Crawler
	if v.Entry != nil {
		claimed = g.parts.Directory.Crawler(v.Entry)
	}
	if signer := g.signer(ctx, v, signed, claimed); signer != nil {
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
	v.Proof, v.CheckFailed, v.Doubted = result.Proof, result.Failed, result.ClientsFault
	if v.Kind == agent.Helper && v.Proof == verify.Refuted {
		v.Proof = verify.None
	}
}

// refusedWhoeverItIs keeps an address that is banned by hand from costing look-ups.
func (g *Gate) refusedWhoeverItIs(v *visit.Visit) bool {
	return v.Standing.Manual != nil && v.Standing.Allowed == nil && v.Address.IsValid() && g.policy.Enforces(reason.Banned) && !g.policy.HasAllow
}

func (g *Gate) signer(ctx context.Context, v *visit.Visit, signed *http.Request, claimed *verify.Crawler) *agent.Entry {
	switch directory := g.parts.Directory; {
	case v.LoggedSigner != "":
		return directory.Catalog.Lookup(v.LoggedSigner)
	case signed != nil:
		return directory.Entry(g.verifier.Signer(ctx, signed, claimed, v.Time))
	}
	return nil
}

func (g *Gate) locate(ctx context.Context, v *visit.Visit) {
	if v.UntrustedAddr || !clientip.Public(v.Peer) {
		return
	}
	edge, isEdge := g.verifier.Edge(v.Peer)
	// The header excuses nothing. It only shows that the CDNs' own lists are worth having.
	if !isEdge && v.MayBeFromCDN() {
		g.verifier.LoadEdges(ctx, v.Time, v.Kind != agent.Person)
		edge, isEdge = g.verifier.Edge(v.Peer)
	}
	if v.Edge = edge; !isEdge {
		v.Address = v.Peer
	}
}
