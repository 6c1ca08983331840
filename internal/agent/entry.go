package agent

import "net/netip"

// Entry is one bot of a [Catalog]. It is shared between requests and must not be changed.
//
// Any of its methods of proof may verify a client. Only a complete one, which
// the real bot is sure to pass, may refute.
type Entry struct {
	// Index is the position in [Catalog.Entries].
	Index int

	Name     string
	Operator string
	Purpose  Purpose

	// RobotsNames are the robots.txt groups that the bot follows: its own first,
	// then its documented fallbacks. It is never empty.
	RobotsNames []string
	// AlsoAllowedAs are groups that may grant a URL but never refuse one.
	AlsoAllowedAs []string
	// IgnoresStar is set where the operator documents that the * group does not apply.
	IgnoresStar bool

	// DNS holds the domains under which a forward-confirmed PTR name verifies.
	DNS         []string
	DNSComplete bool
	// DNSCompleteIPv4Only stands in for DNSComplete where the operator publishes
	// no PTR names for IPv6. The two are never both set.
	DNSCompleteIPv4Only bool

	Addresses         []netip.Prefix
	AddressesComplete bool

	Lists         []List
	ListsComplete bool

	// SignatureAgents are the origins or key directories that sign for the bot.
	SignatureAgents []string
	// SignatureCustom is set if the owner gave one of them. The owner's come last.
	SignatureCustom bool

	// Custom is set if a crawler block names the bot.
	Custom bool
}

// List is a published list of a bot's addresses.
type List struct {
	URL string
	// Filter picks the bot's part of a JSON list that covers more than the bot.
	// "key=hooks" takes what is under that key. Any other "field=value" takes the
	// objects whose field has that value. Empty takes everything.
	Filter string
	// Custom is set if the owner gave the URL.
	Custom bool
}

func (e *Entry) verifiable() bool {
	return len(e.DNS)+len(e.Addresses)+len(e.Lists)+len(e.SignatureAgents) > 0
}

func (e *Entry) refutable() bool {
	return e.DNSComplete || e.DNSCompleteIPv4Only || e.AddressesComplete || e.ListsComplete
}
