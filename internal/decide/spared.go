package decide

import (
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

// Claims is a set of grounds on which a request is spared some reasons.
type Claims uint16

// The claims.
const (
	Verified    Claims = 1 << iota // it has proved its name
	Pass                           // it is a browser that has pressed the button
	Reader                         // it is a reader's, and is no navigation, so it cannot show the button
	Write                          // it is a POST, PUT or the like, and no known crawler's
	Wanted                         // it speaks a protocol, asks for a feed or is signed in
	Helper                         // its name is a helper's
	Download                       // it asks for a file, and is no bot's by name
	Part                           // it asks for a part of a page, or for data
	OfferedFeed                    // it asks for the feed_url that refusals offer

	// Exemptions rest on the client's word alone, so the pages that they open count against a budget.
	Exemptions = Wanted | Helper | Download | Part
)

// Has reports whether c holds any of these claims.
func (c Claims) Has(these Claims) bool { return c&these != 0 }

const (
	everyClaim = Verified | Pass | Reader | Write | Exemptions | OfferedFeed
	// notCrawling may do what robots.txt forbids to crawlers at large.
	notCrawling = Pass | Write | Wanted | Helper | Download | OfferedFeed
	// mayBeNameless need not say who they are.
	mayBeNameless = Pass | Write | Wanted | OfferedFeed
)

// spared says who is spared which reason. sparedOf has the exceptions, and a test holds the manual to both.
var spared = [reason.Count]Claims{
	reason.Banned:           everyClaim,
	reason.Trapped:          OfferedFeed,
	reason.Probing:          OfferedFeed,
	reason.Spoofed:          OfferedFeed,
	reason.Disallowed:       notCrawling,
	reason.OptedOut:         notCrawling,
	reason.Unidentified:     mayBeNameless,
	reason.Anonymous:        mayBeNameless,
	reason.ProofUnavailable: mayBeNameless,
	reason.NoRDNS:           mayBeNameless | Verified,
	reason.Unread:           mayBeNameless | Verified,
	reason.TooFast:          notCrawling,
	reason.Scraping:         everyClaim &^ Pass, // a pass has limits of its own
	reason.Disguised:        everyClaim,
	reason.Swarm:            everyClaim &^ Helper,
	reason.Challenged:       everyClaim,
	reason.Heavy:            everyClaim &^ Pass,
}

// SparedBy returns the claims that as a rule spare a request the reason.
func SparedBy(why reason.Reason) Claims { return spared[why] }

// budgeted are the reasons that keep a client off pages, so that lifting one spends the budget.
var budgeted = reason.SetOf(reason.Banned, reason.Disallowed, reason.Scraping, reason.Swarm, reason.Challenged, reason.Heavy)

// sparedOf returns the request's claims that hold against a reason.
func sparedOf(why reason.Reason, f *Facts, p *Policy) Claims {
	claims := f.Claims & spared[why]
	if claims == 0 {
		return 0
	}
	switch why {
	case reason.Banned:
		if f.Memory.Ban == BanByHand {
			return 0
		}
	case reason.Disallowed, reason.OptedOut, reason.TooFast:
		// A group that names a program speaks to it, whatever it asks for.
		if f.Robots.Named {
			claims &^= Exemptions
			if why == reason.Disallowed {
				claims &^= OfferedFeed
			}
		}
		if why == reason.TooFast && f.Client.Kind == agent.Crawler && f.Client.CallsItselfBot {
			claims &^= Exemptions
		}
	case reason.Swarm, reason.Challenged:
		if f.Request.Navigation && (why != reason.Swarm || !f.Request.MayBeDownload) {
			claims &^= Exemptions
		}
		// Whoever is spared a lane of programs is in none.
		if why == reason.Swarm && f.Memory.LaneFull {
			return 0
		}
	case reason.Heavy:
		if (p.HeavyForAll || f.Client.Kind != agent.Crawler) && !f.Request.Form && (!p.HeavyForAll || !f.Request.MayBeDownload) {
			claims &^= Exemptions | Write
		}
	}
	return claims
}
