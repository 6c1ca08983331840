package report

import (
	"net/netip"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// section is a list in the report. Its numbers are part of the stored format.
type section uint8

const (
	botSection section = iota
	addressSection
	forgerySection
	ruleSection
	trapSection
	doubtSection
	sectionCount
)

// row is what one client did, as far as one section cares.
type row struct {
	rowKey
	figures
	sample
}

// rowKey tells rows apart. Each section fills in only the fields that it needs.
type rowKey struct {
	site    string
	name    string
	detail  string // a robots.txt line, or a browser's User-Agent
	from    netip.Prefix
	line    int32
	section section
	kind    agent.Kind
	purpose agent.Purpose
	proof   verify.Proof
	reason  reason.Reason
	known   bool
}

type figures struct {
	requests, bytes      int64
	flagged              int64 // without those that would have been refused
	wouldRefuse, refused int64
	robotsReads          int64
	continued            int64
	peakPages            int64
	last                 int64 // Unix seconds
}

// sample is taken from one of a row's requests.
type sample struct {
	bot       string
	url       string
	userAgent string
	address   netip.Prefix
}

func (f *figures) add(more *figures) {
	f.requests += more.requests
	f.bytes += more.bytes
	f.flagged += more.flagged
	f.wouldRefuse += more.wouldRefuse
	f.refused += more.refused
	f.robotsReads += more.robotsReads
	f.continued += more.continued
	f.peakPages = max(f.peakPages, more.peakPages)
	f.last = max(f.last, more.last)
}

func (f *figures) events() int64 { return f.requests + f.continued }

// class is a set of rows that compete for room only with one another. What is
// proved never competes with what anyone can claim or make up.
type class uint8

const (
	verifiedBots class = iota
	knownBots
	strangeBots
	addresses
	forgeries
	brokenRules
	trapVisits
	verifiedDoubts
	otherDoubts
	classCount
)

// classRoom is how many rows of each class are counted at a time.
var classRoom = [classCount]int{
	verifiedBots: 2048, knownBots: 2048, strangeBots: 768, addresses: 1024, forgeries: 512,
	brokenRules: 768, trapVisits: 256, verifiedDoubts: 256, otherDoubts: 384,
}

func classOf(s section, proof verify.Proof, known bool) class {
	switch s {
	case botSection:
		switch {
		case proof == verify.Verified:
			return verifiedBots
		case known:
			return knownBots
		}
		return strangeBots
	case addressSection:
		return addresses
	case forgerySection:
		return forgeries
	case ruleSection:
		return brokenRules
	case trapSection:
		return trapVisits
	}
	if proof == verify.Verified {
		return verifiedDoubts
	}
	return otherDoubts
}
