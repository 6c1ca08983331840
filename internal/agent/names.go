package agent

import "sync/atomic"

// Names holds the agent names of one site's robots.txt, ready for [Catalog.Classify].
// It never changes once made. A nil *Names has no names.
type Names struct {
	phrases phrases[siteName]
	// pairs has the first two bytes of each name, which spares most words a look-up.
	pairs  [32]uint32
	serial uint64 // tells it from every other, without a pointer that would keep it alive
}

var namesMade atomic.Uint64

type siteName struct {
	spelling string
	// ofApp marks a name such as Pinterest, which an in-app browser sends as well as a bot.
	ofApp bool
}

// NewNames prepares a site's names. It leaves out those that browsers send, such as
// Mozilla or Opera Mini, and those of more than 128 bytes.
func NewNames(robotsAgents []string) *Names {
	names := &Names{phrases: phrases[siteName]{}, serial: namesMade.Add(1)}
	for _, spelling := range robotsAgents {
		text := trimToWords(spelling)
		if text == "" || len(text) > maxPhrase || names.phrases.get(text) != nil {
			continue
		}
		if use := usage(text); use != byBrowsers {
			names.phrases.set(text, siteName{spelling: spelling, ofApp: use == byApps})
			names.pairs[text[0]&31] |= 1 << (at(text, 1) & 31)
		}
	}
	return names
}

// longest returns the longest name that s starts with, or nil.
func (n *Names) longest(s string) *phrase[siteName] {
	if n == nil || n.pairs[s[0]&31]&(1<<(at(s, 1)&31)) == 0 {
		return nil
	}
	return n.phrases.longest(s, false)
}
