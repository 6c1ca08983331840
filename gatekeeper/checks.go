package gatekeeper

import (
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// result says whether a reason applies.
type result uint8

const (
	no       result = iota
	flagOnly        // it applies, but may only flag
	yes
)

func when(applies bool) result {
	if applies {
		return yes
	}
	return no
}

func flagOnlyIf(uncertain bool) result {
	if uncertain {
		return flagOnly
	}
	return yes
}

// check says whether a reason applies. A new reason is a row in internal/reason/table.go
// and a case here. It is a switch because a call through a function value would move the decision to the heap.
func (d *decision) check(why reason.Reason) result {
	switch why {
	case reason.Denied:
		return when(d.Override == visit.Denied)
	case reason.Banned:
		return d.banned()
	case reason.Trapped:
		return d.trapped()
	case reason.Probing:
		return when(d.policy.IsProbe(&d.url))
	case reason.Spoofed:
		return when(d.Proof == verify.Refuted)
	case reason.Disallowed:
		return d.disallowed()
	case reason.OptedOut:
		return d.optedOut()
	case reason.Unidentified:
		return when(d.nameless())
	case reason.Anonymous:
		return when(d.Kind == agent.Crawler && !d.Identified() && !d.nameless())
	case reason.ProofUnavailable:
		return d.proofUnavailable()
	case reason.NoRDNS:
		return d.noReverseDNS()
	case reason.Unread:
		return d.unread()
	case reason.TooFast:
		return d.tooFast()
	case reason.Scraping:
		return d.scraping()
	case reason.Disguised:
		return when(d.Disguise != visit.NoDisguise)
	case reason.Swarm:
		return d.swarm()
	case reason.Challenged:
		return when(d.Override == visit.Challenged && d.Kind == agent.Person && !d.excuseLifts(visit.AllPages) &&
			(!d.ForFile() || !d.takeOnTrust(visit.AllPages)))
	case reason.Heavy:
		return d.heavy()
	}
	panic("gatekeeper: no check for the reason " + why.String())
}

func (d *decision) nameless() bool {
	return d.Kind == agent.Crawler && (d.Blank() || d.CallsItselfBot && !d.Identified())
}

func (d *decision) proofUnavailable() result {
	const retryAfter = time.Minute
	if d.Kind == agent.Crawler && d.Proof != verify.Verified && d.Excuse == visit.NoExcuse && d.Site.RulesUnavailable() {
		d.RetryAfter = retryAfter
		return yes
	}
	if !d.CheckFailed || d.Kind != agent.Crawler {
		return no
	}
	if allowed, _ := d.judge(d.file, true); !allowed {
		return no
	}
	closed, found := d.closedToAll()
	if closed {
		d.evidence, d.RetryAfter = found, retryAfter
	}
	return when(closed)
}

func (d *decision) unverifiedCrawler() bool {
	return d.Kind == agent.Crawler && d.Proof != verify.Verified && d.Address.IsValid()
}

func (d *decision) noReverseDNS() result {
	// After a failed check this could only flag, which is not worth a second wait.
	if !d.unverifiedCrawler() || d.CheckFailed || d.verifier.ReverseDNS(d.ctx, d.Address, d.Time) != verify.Refuted {
		return no
	}
	return flagOnlyIf(d.Proof == verify.Unknown)
}

const (
	freeRequests = 10
	readLife     = 24 * time.Hour
)

func (d *decision) unread() result {
	if !d.unverifiedCrawler() || d.hasRead() ||
		d.ledger.Add(ledger.Unread, d.countScope().Network(d.Address), readLife, d.Time, 1) <= freeRequests {
		return no
	}
	behindCDN := d.Proxied && d.Has(visit.CDNLoop)
	return flagOnlyIf(d.Proof == verify.Unknown || behindCDN || d.Site.ReadsHidden())
}

func (d *decision) hasRead() bool {
	for _, scope := range d.Site.Scopes() {
		if d.ledger.Marked(ledger.ReadRobots, scope.Address(d.Address), d.Time) ||
			d.Name != "" && d.ledger.Marked(ledger.ReadRobots, scope.Name(d.Name), d.Time) {
			return true
		}
	}
	return false
}

// noteRead counts any client's read for its address, as a crawler often fetches
// robots.txt through a library, under that library's name.
func (d *decision) noteRead() {
	if !d.url.Robots() || !d.fetch {
		return
	}
	d.ReadRobots = true
	until := d.Time.Add(readLife).Truncate(time.Hour).Add(time.Hour)
	if d.Address.IsValid() {
		d.ledger.Mark(ledger.ReadRobots, d.Site.Scope.Address(d.Address), until)
	}
	if d.Name != "" && d.Proof != verify.Refuted {
		d.ledger.Mark(ledger.ReadRobots, d.Site.Scope.Name(d.Name), until)
	}
}

func (d *decision) heavy() result {
	if !d.Address.IsValid() || d.Proof == verify.Verified {
		return no
	}
	span, limit, key := d.policy.Heavy.Span, d.policy.Heavy.Count, d.addressKey()
	if d.Pages = d.ledger.Count(ledger.Pages, key, span, d.Time); d.Pages < limit {
		if !d.botInNetwork() {
			return no
		}
		if limit, key = networkShare*limit, d.networkKey(); d.ledger.Count(ledger.Pages, key, span, d.Time) < limit {
			return no
		}
	}
	d.RetryAfter = d.ledger.Wait(ledger.Pages, key, span, d.Time, limit)
	return flagOnlyIf(d.Proof == verify.Unknown && !d.Doubted)
}
