package tally

import (
	"fmt"
	"net/netip"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

const (
	// busyPages is how many pages within the heavy limit's span set a person apart
	// from ordinary readers, whose addresses are not kept.
	busyPages = 100
	// sampledRequests is how many of a row's first requests are looked at for examples.
	sampledRequests = 16

	maxName  = 64
	maxText  = 100
	maxAgent = 180
)

// Record counts a request, once it has been answered.
func (t *Tally) Record(v *visit.Visit) {
	var e entry
	e.begin(t, v)
	defer e.end()
	e.countTotals()
	e.followNewcomer(e.countCost())
	if e.worthRows() {
		e.countRows()
	}
}

// Continued counts a press of the continue button, which is not a request of its own.
func (t *Tally) Continued(v *visit.Visit, refusedFor reason.Reason) {
	var e entry
	e.begin(t, v)
	defer e.end()
	e.site.Continued++
	e.countMaybeWrong(refusedFor, true, &Figures{Continued: 1, Last: e.now})
}

// entry is one visit on its way into a bucket.
type entry struct {
	*visit.Visit
	tally    *Tally
	shard    *shard
	bucket   *bucket
	site     *siteCounts
	point    *Point
	siteName string
	shownURL string // once a row has asked for it
	now      int64
	hash     uint64 // keeps an address in one shard
	visitor  Visitor
}

// begin locks the visit's shard, until end is called.
func (e *entry) begin(t *Tally, v *visit.Visit) {
	e.Visit, e.tally, e.siteName, e.now, e.visitor = v, t, keptSite(v.Site.Name), v.Time.Unix(), visitorOf(v)
	if e.hash = spread(v.Address); !v.Address.IsValid() {
		e.hash = uint64(v.Time.UnixMicro())
	}
	if e.shard = &t.shards[e.hash%shardCount]; t.replay {
		e.shard = &t.shards[0]
	}
	e.shard.mu.Lock()
	e.bucket = t.bucketAt(e.shard, e.now)
	e.bucket.requests++
	e.site = e.bucket.site(e.siteName)
	e.point = e.bucket.point(e.site, e.now)
}

func (e *entry) end() {
	e.bucket.bound(e.tally.shardRows)
	e.shard.mu.Unlock()
}

func (e *entry) countTotals() {
	s := e.site
	e.point[e.band()]++
	e.point[caught] += int64(e.PagesBefore)
	s.Time[e.visitor] += e.SiteTime
	switch e.visitor {
	case Helper:
		s.Helpers++
	case VerifiedCrawler:
		s.Verified++
	case OtherCrawler:
		s.Unverified++
	default:
		if s.People++; !e.HTTPS && !e.Partial {
			s.PlainHTTP++
		}
	}
	if e.visitor == Impostor {
		s.Impostors.Add(&Figures{Requests: 1, Outcomes: e.outcomes(), Bytes: e.botBytes()})
	} else {
		s.Bytes += e.botBytes()
	}
	if !e.Address.IsValid() {
		s.NoAddress++
	}
	if e.Outcome == reason.Served {
		return
	}
	switch {
	case e.visitor == Unproven:
		s.UnprovenOutcomes.add(e.outcomes())
	case e.visitor == Reader:
		s.ReaderOutcomes.add(e.outcomes())
	case e.wanted():
		s.Wanted.add(e.outcomes())
	}
	s.addReason(e.Reason.Name(), ReasonTotals{Outcomes: e.outcomes()})
	for other := range e.Reasons.Without(e.Reason).All() {
		s.addReason(other.Name(), ReasonTotals{Also: 1})
	}
}

func (e *entry) band() Band {
	if e.Blocked {
		return blockedBands[e.visitor]
	}
	return servedBands[e.visitor]
}

// worthRows leaves out ordinary readers, whose addresses are not kept, and the browsers that
// a limit of the whole site stops: a swarm is a million addresses, and its episode tells of them.
func (e *entry) worthRows() bool {
	switch {
	case e.Kind != agent.Person || e.Pages >= busyPages:
		return true
	case e.Outcome == reason.Served:
		return e.visitor == Impostor
	}
	return e.visitor == Reader || !SiteWide(e.Reason)
}

// SiteWide reports whether a reason says nothing of the one client that met it.
func SiteWide(why reason.Reason) bool {
	return why == reason.Swarm || why == reason.Challenged || why == reason.Overloaded
}

func (e *entry) outcomes() Outcomes {
	switch {
	case e.Outcome == reason.Refused:
		return Outcomes{Refused: 1}
	case e.Blocked:
		return Outcomes{WouldRefuse: 1}
	case e.Outcome == reason.Flagged:
		return Outcomes{Flagged: 1}
	}
	return Outcomes{}
}

// botBytes leaves out people's bytes, which a log holds and a live server does not watch.
func (e *entry) botBytes() int64 {
	if e.visitor <= Unproven {
		return 0
	}
	return max(e.Bytes, 0)
}

func (e *entry) countRows() {
	f := &Figures{Requests: 1, Outcomes: e.outcomes(), Bytes: e.botBytes(), PeakPages: int64(e.Pages), Last: e.now}
	if e.ReadRobots {
		f.RobotsReads = 1
	}
	if e.visitor == Impostor {
		f.AsImpostor = 1
	}
	if e.Kind != agent.Person {
		e.count(e.key(Bots), f)
	}
	if e.Address.IsValid() && e.Proof != verify.Verified {
		e.countAddress(f)
	}
	if e.Proof == verify.Refuted {
		key := e.key(Forgeries)
		key.From = e.prefix()
		e.count(key, f)
	}
	if e.Outcome == reason.Served {
		return
	}
	if e.Rule.Line > 0 && (e.Reason == reason.Disallowed || e.Reason == reason.TooFast) {
		key := e.key(BrokenRules)
		key.Reason, key.Line, key.Detail = e.Reason.Name(), int32(e.Rule.Line), text.Shorten(e.Rule.Text, maxText)
		e.count(key, f)
	}
	if e.Reason == reason.Trapped || e.Reasons.Has(reason.Trapped) {
		key := e.key(Traps)
		key.From, key.Detail = e.prefix(), e.browser()
		e.count(key, f)
	}
	if e.Blocked && e.maybeWrong() {
		e.countMaybeWrong(e.Reason, e.wanted(), f)
	}
}

// maybeWrong reports whether the owner might want the client let in.
func (e *entry) maybeWrong() bool {
	if e.wanted() || e.Facts.Client.Trusted() {
		return true
	}
	// A person who is taken for a bot presses continue, unless observe kept the page from them.
	return e.Reason != reason.Denied && !e.hostile() && (e.visitor != Impostor || e.Outcome != reason.Refused)
}

// hostile reports whether the client did what no wanted one does.
func (e *entry) hostile() bool { return e.Proof == verify.Refuted || e.Reasons.Has(reason.Probing) }

// wanted reports whether the client is a reader, a helper, an exempt program or a search engine.
func (e *entry) wanted() bool {
	if e.hostile() || e.visitor == Unproven || e.visitor == Impostor {
		return false
	}
	// Anyone can claim a helper's name or an exemption, and a swarm of programs does.
	if e.Reason == reason.Swarm && e.Kind != agent.Person && !e.Facts.Client.Trusted() {
		return false
	}
	return e.Kind != agent.Crawler || e.Exemption.Wanted() || e.Purpose == agent.Search && e.Facts.Client.Trusted()
}

// countAddress leaves the name out of the key, so that a scraper cannot hide by changing it.
func (e *entry) countAddress(f *Figures) {
	key, name := Key{Section: Addresses, Site: e.siteName, From: e.prefix(), Kind: agent.Crawler}, text.Shorten(e.Name, maxName)
	if e.Kind == agent.Person {
		key.Kind, name = agent.Person, e.browser()
	}
	r := e.count(key, f)
	if r == nil {
		return
	}
	r.addName(Share{Name: name, Forged: e.Proof == verify.Refuted, Requests: 1})
	// A /64 has no reverse DNS, so one of a bot's addresses is kept whole.
	if !r.Address.IsValid() && (e.Kind != agent.Person || e.visitor == Impostor && !e.tally.anonymize.Load()) {
		r.Address = netip.PrefixFrom(e.Address, e.Address.BitLen())
	}
}

func (e *entry) countMaybeWrong(why reason.Reason, wanted bool, f *Figures) {
	key := e.key(MaybeWrong)
	key.Reason, key.Detail, key.Wanted = why.Name(), e.browser(), wanted
	if e.toldByAddress(why) {
		key.From = e.prefix()
	}
	if r := e.count(key, f); r != nil {
		r.addAddress(e.prefix())
	}
}

// toldByAddress reports whether the way to let the client in names its address, so that each address needs its own row.
func (e *entry) toldByAddress(why reason.Reason) bool {
	switch {
	case e.Proof == verify.Verified, SiteWide(why):
		return false
	case why == reason.None, why == reason.Banned, why == reason.Trapped, why == reason.Heavy, why == reason.Scraping:
		return true
	}
	return e.Kind != agent.Person && !e.Known()
}

// count returns the row that it counted in, or nil if there was no room for one.
func (e *entry) count(key Key, f *Figures) *Row {
	e.site.Offered[key.Section] += f.events()
	r := e.bucket.admit(&key, e.tally.admitOneIn)
	if r == nil {
		return nil
	}
	r.Add(f)
	if r.events() <= sampledRequests && len(r.URLs) < maxSamples && key.Section != Bots && key.Section != Forgeries && r.Cost == nil {
		e.addURL(r)
	}
	return r
}

// addURL masks the URL only once, as that costs more than all the counting.
func (e *entry) addURL(r *Row) {
	if e.shownURL == "" {
		e.shownURL = text.Clip(e.ShownURL(), maxText)
	}
	r.addURL(e.shownURL)
}

func (e *entry) key(s Section) Key {
	return Key{Section: s, Site: e.siteName, Name: text.Shorten(e.Name, maxName), Kind: e.Kind, Purpose: e.Purpose, Proof: e.Proof}
}

func (e *entry) browser() string {
	if e.Kind != agent.Person {
		return ""
	}
	return text.Shorten(e.UserAgent, maxAgent)
}

func (e *entry) prefix() netip.Prefix {
	if !e.Address.IsValid() {
		return netip.Prefix{}
	}
	prefix := clientip.Prefix(e.Address)
	if e.Kind == agent.Person && e.tally.anonymize.Load() {
		return clientip.Truncate(prefix)
	}
	return prefix
}

// keptSite shortens a host's name in a way that keeps it apart from every other.
func keptSite(name string) string {
	if len(name) <= maxName {
		return name
	}
	const digits = 16
	return fmt.Sprintf("%s%0*x", text.Clip(name, maxName-digits), digits, uint64(ledger.ScopeOf(name)))
}
