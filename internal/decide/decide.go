// Package decide turns the facts of a request, and the owner's policy, into a verdict.
//
// It is given copies of plain values and imports nothing that remembers, so it cannot change anything.
package decide

import (
	"net/http"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// Verdict is what is to become of a request.
type Verdict struct {
	Outcome reason.Outcome
	Reason  reason.Reason // the one that blocked, else the first that flagged
	Rule    rules.Rule    // the robots.txt line behind Reason
	Reasons reason.Set    // every reason that applied
	Spared  reason.Set    // every reason that a claim kept from being held against it
	// OnBudget holds the reasons that would have blocked it but for an exemption.
	OnBudget reason.Set

	Blocked       bool // a reason blocked it, or would have without observe
	RefusalStatus int
	Strike        bool // it counts towards a ban
	MayContinue   bool // the continue page is on offer
	Automatic     bool // and submits itself, since the likely scraper runs no scripts
}

// Decide tries the reasons in order, and stops at the first that blocks. Under observe it
// stops there too, so that the record shows what blocking would have done.
func Decide(f Facts, p Policy) (v Verdict) {
	if f.Request.Open || f.Request.Override == Allowed {
		return v
	}
	for why := range reason.Every.All() {
		if p.Actions[why] == reason.Off {
			continue
		}
		found := check(why, &f, &p)
		blocks := found == yes && p.Actions[why] == reason.Block
		if claims := sparedOf(why, &f, &p); claims != 0 {
			if v.Spared = v.Spared.With(why); blocks && claims&^Exemptions == 0 && budgeted.Has(why) {
				v.OnBudget = v.OnBudget.With(why)
			}
			continue
		}
		if found == no {
			continue
		}
		if blocks {
			return Block(v, why, f, p)
		}
		v = Flag(v, why, f)
	}
	return v
}

// Flag returns v with one more reason that does not refuse.
func Flag(v Verdict, why reason.Reason, f Facts) Verdict {
	if v.Reasons = v.Reasons.With(why); v.Reason == reason.None {
		v.Reason, v.Rule, v.Outcome = why, ruleFor(why, &f), reason.Flagged
	}
	return v
}

// Block returns v as a refusal. Decide calls it, and so does whoever has waited in vain for an overloaded site.
func Block(v Verdict, why reason.Reason, f Facts, p Policy) Verdict {
	v.Blocked, v.Outcome, v.Reason, v.Reasons, v.Rule = true, reason.Refused, why, v.Reasons.With(why), ruleFor(why, &f)
	if p.Observe {
		v.Outcome = reason.Flagged
	}
	if v.RefusalStatus = why.Status(); why == reason.Swarm && f.Memory.LaneFull {
		v.RefusalStatus = http.StatusTooManyRequests
	}
	v.Strike = earnsStrike(why, &f)
	v.MayContinue = mayContinue(why, &f)
	v.Automatic = v.MayContinue && automatic(why, &f)
	return v
}

// finding says whether a reason applies.
type finding uint8

const (
	no       finding = iota
	flagOnly         // it applies, but there is too much doubt to block
	yes
)

func when(applies bool) finding { return unless(applies, false) }

func unless(applies, inDoubt bool) finding {
	switch {
	case !applies:
		return no
	case inDoubt:
		return flagOnly
	}
	return yes
}

// check says whether a reason applies, before any claim to be spared it.
func check(why reason.Reason, f *Facts, p *Policy) finding {
	c, r, robots := &f.Client, &f.Request, &f.Robots
	reached, crawler := f.Memory.Reached.Has(why), c.Kind == agent.Crawler
	// Days of refusals take pages out of a search engine's index.
	searchEngine := c.Purpose == agent.Search && c.Proof == verify.Verified
	switch why {
	case reason.Denied:
		return when(r.Override == Denied)
	case reason.Banned:
		return when(f.Memory.Ban != NoBan)
	case reason.Trapped:
		if crawler && !f.Claims.Has(Exemptions) {
			return unless(r.Trap && robots.Star.Closed && robots.Own.Closed, searchEngine && robots.Own.Recent)
		}
		return when(r.Trap && robots.Star.Closed)
	case reason.Probing:
		return when(r.Probe)
	case reason.Spoofed:
		return when(c.Proof == verify.Refuted)
	case reason.Disallowed:
		return unless(robots.Own.Closed && (c.Kind != agent.Person || c.Disguised), searchEngine && robots.Own.Recent)
	case reason.OptedOut:
		// A line that was copied in passing must not take a site out of a search engine.
		return unless(robots.Use.Line > 0, c.Purpose == agent.Search && !p.Explicit.Has(why))
	case reason.Unidentified:
		return unless(nameless(c), c.Blank && f.Claims.Has(Download|Part) && !p.Explicit.Has(why))
	case reason.Anonymous:
		return when(crawler && !c.Identified && !nameless(c))
	case reason.ProofUnavailable:
		return when(crawler && (c.CheckFailed && robots.Star.Closed && !robots.Own.Closed || robots.Unavailable && c.Proof != verify.Verified))
	case reason.NoRDNS:
		return unless(c.NoReverseDNS, c.Proof == verify.Unknown)
	case reason.Unread:
		return unless(reached, c.Proof == verify.Unknown || robots.ReadsHidden)
	case reason.TooFast:
		return unless(reached, c.Purpose == agent.Search && c.Trusted() && !p.Explicit.Has(why))
	case reason.Scraping:
		return unless(reached, c.Unchecked())
	case reason.Disguised:
		return when(c.Disguised)
	case reason.Swarm:
		return when(f.Memory.Browsers != Calm || f.Memory.LaneFull)
	case reason.Challenged:
		return when(r.Override == Challenged && c.Kind == agent.Person)
	case reason.Heavy:
		// The daily limit of scraping bounds a wanted program that gives no name.
		return unless(reached, c.Unchecked() || !p.HeavyForAll && (!crawler || f.Claims.Has(Wanted) && !c.Accountable))
	case reason.Overloaded:
		return no // only the wait shows that
	}
	panic("decide: no check for the reason " + why.String())
}

func nameless(c *Client) bool {
	return c.Kind == agent.Crawler && (c.Blank || c.CallsItselfBot && !c.Identified)
}

func ruleFor(why reason.Reason, f *Facts) rules.Rule {
	switch robots := &f.Robots; {
	case why == reason.Disallowed, why == reason.Trapped && robots.Own.Closed:
		return robots.Own.Rule
	case why == reason.OptedOut:
		return robots.Use
	case why == reason.TooFast:
		return robots.Pace
	case robots.Star.Closed && (why == reason.Trapped || why == reason.ProofUnavailable || why == reason.Swarm):
		return robots.Star.Rule
	}
	return rules.Rule{}
}

// earnsStrike is false where the offence may be a mistake, or somebody else's doing.
func earnsStrike(why reason.Reason, f *Facts) bool {
	c := &f.Client
	// Strangers can post links until a helper's budget is spent, so it stays blameless after that.
	if !c.HasAddress || c.Trusted() || (f.Claims | f.Lapsed).Has(Helper) || f.Request.Unwitting {
		return false
	}
	switch why {
	case reason.Spoofed, reason.Probing:
		return true
	case reason.Trapped:
		// Only a crawler can have misread the file.
		return c.Kind != agent.Crawler || f.Claims.Has(Exemptions) || !f.Robots.Own.Honest
	case reason.Disallowed:
		// Real browsers show every disguise, and a lapsed claim may have been true.
		return c.Kind != agent.Person && !f.Robots.Own.Honest && !(f.Claims | f.Lapsed).Has(Wanted|Download|Write)
	}
	return false
}

// mayContinue offers the button only where it would work. It leads to a GET, and so would drop a form.
func mayContinue(why reason.Reason, f *Facts) bool {
	if why == reason.Denied || why == reason.Probing || why == reason.Banned && f.Memory.Ban == BanByHand {
		return false
	}
	return f.Request.Reads && (f.Client.Kind == agent.Person || f.Client.MayBeBrowser && f.Request.Navigation)
}

// automatic is false wherever a press is due for another reason, since one pass lifts them all.
func automatic(why reason.Reason, f *Facts) bool {
	if f.Request.Override == Challenged || f.Memory.Ban == BanForTrap || f.Memory.Browsers != Calm && f.Robots.Star.Closed {
		return false
	}
	switch why {
	case reason.Disallowed, reason.Disguised:
		return f.Client.Disguised
	case reason.Banned, reason.Scraping:
		return true
	case reason.Swarm:
		return !f.Memory.LaneFull
	}
	return false
}
