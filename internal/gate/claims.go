package gate

import (
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/exempt"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// findClaims adds the grounds to be spared that need no search.
func (g *Gate) findClaims(r *request) {
	f := &r.Facts
	claim := func(which decide.Claims, holds bool) {
		if holds {
			f.Claims |= which
		}
	}
	claim(decide.Verified, r.Proof == verify.Verified)
	claim(decide.Pass, r.Passed)
	claim(decide.OfferedFeed, f.Request.Reads && r.Target == g.Policy.FeedOn(r.Site.Name))
	claim(decide.Write, !f.Request.Reads && (r.Kind != agent.Crawler || !r.Known()))
	claim(decide.Helper, r.Kind == agent.Helper)
	f.Request.Page = f.Request.Reads && !f.Claims.Has(decide.Part)
	// A browser's pages make a run only where a sign of a reader could be seen.
	f.Request.InRun = !r.signOfReader && !r.ClientsFault && !r.paused() &&
		(r.Kind != agent.Person || r.Has(visit.FetchSite) || g.metadataArrives(r.Visit))
}

// findExemption adds the exemption of the first row that is open to the client, unless the owner has closed the path to all of them.
func (g *Gate) findExemption(r *request, closed bool) {
	f := &r.Facts
	if f.Claims.Has(decide.Reader) {
		return
	}
	if r.Kind != agent.Crawler || !r.Known() || r.Purpose == agent.AIUser {
		r.rows = r.url.Rows(&r.Request)
	}
	for row := range r.rows.All() {
		if r.mayClaim(row) {
			r.row, r.Exemption = row, row.Exemption
			break
		}
	}
	if r.url.Robots() {
		r.Exemption = exempt.Protocol
	}
	switch {
	case r.Exemption.Wanted():
		f.Claims |= decide.Wanted
	// Looks count only against a page, so a browser with odd headers may have data too.
	case r.Exemption == exempt.Download, r.Exemption == exempt.Data && r.Kind == agent.Person:
		f.Claims |= decide.Download
	case r.Exemption == exempt.Data:
		f.Claims |= decide.Part
	}
	if closed && !f.Request.Form && !r.url.Robots() {
		f.Lapsed |= f.Claims & (decide.Helper | decide.Write)
		f.Claims &^= decide.Exemptions | decide.Write
		f.Request.Page, r.row = true, nil
		return
	}
	f.Request.Page = f.Request.Page && (r.row == nil || f.Request.Navigation)
	f.Request.Costly = r.rows.Costly()
	f.Request.File = f.Request.Costly || r.Exemption == exempt.Download && !r.row.Asset
	f.Request.InRun = f.Request.InRun && (r.Kind == agent.Person || !f.Claims.Has(decide.Wanted|decide.Helper))
}

// mayClaim knows that robots.txt speaks to a crawler about feeds and files too, be it a known one or one by its own account.
func (r *request) mayClaim(row *exempt.Row) bool {
	file := row.Exemption == exempt.Download || row.Exemption == exempt.Data
	switch {
	case r.Kind == agent.Helper:
		return !file || row.Costly
	case r.Kind == agent.Person:
		return true
	case r.Known():
		// An assistant must find out how to sign in before it can have credentials.
		return row.Exemption == exempt.Credentials || row.Exemption == exempt.Protocol && strings.Contains(r.url.Path(), "/.well-known/")
	case r.CallsItselfBot:
		return row.Exemption == exempt.Credentials || !file && !r.Facts.Client.Identified
	}
	return true
}

// settleClaims names the exemption that is left once the limits have been read.
func (r *request) settleClaims() {
	f := &r.Facts
	if f.Lapsed.Has(decide.Helper) {
		r.Kind, f.Client.Kind = agent.Crawler, agent.Crawler
	}
	switch {
	case !f.Claims.Has(decide.Exemptions) || f.Claims.Has(decide.Reader):
		r.Exemption = exempt.None
	case r.Exemption != exempt.None:
	case f.Claims.Has(decide.Helper):
		r.Exemption = exempt.Helper
	default:
		r.Exemption = exempt.PagePart
	}
	if f.Claims.Has(decide.Download) {
		r.Disguise = visit.NoDisguise
	}
}
