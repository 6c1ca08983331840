package agent

import (
	"hash/maphash"
	"strings"
	"sync/atomic"
)

const (
	memoSlots = 2048
	// maxMemoised keeps the memo under 1.5 MB.
	maxMemoised = 384
)

// memo holds the identities of User-Agents that keep coming, such as a crawler's.
// It has no lock: each slot is replaced as a whole.
type memo struct {
	seed  maphash.Seed
	slots [memoSlots]memoSlot
}

type memoSlot struct {
	held atomic.Pointer[memoised]
	// candidate is the hash that last missed here. A User-Agent is taken in only when
	// it misses twice running, so a flood of new ones allocates nothing and evicts nothing.
	candidate atomic.Uint64
}

type memoised struct {
	userAgent string
	site      uint64
	identity  Identity
}

// recall is read, remembered.
func (c *Catalog) recall(userAgent string, site *Names) Identity {
	if len(userAgent) > maxMemoised {
		return c.read(userAgent, site)
	}
	var serial uint64
	if site != nil {
		serial = site.serial
	}
	hash := maphash.String(c.memo.seed, userAgent) + serial
	slot := &c.memo.slots[hash%memoSlots]
	if held := slot.held.Load(); held != nil && held.site == serial && held.userAgent == userAgent {
		return held.identity
	}
	if slot.candidate.Swap(hash) != hash {
		return c.read(userAgent, site)
	}
	// Copies, so that the memo keeps neither a request nor a robots.txt alive.
	userAgent = strings.Clone(userAgent)
	identity := c.read(userAgent, site)
	if identity.RobotsName != "" {
		identity.Name, identity.RobotsName = strings.Clone(identity.Name), strings.Clone(identity.RobotsName)
	}
	slot.held.Store(&memoised{userAgent, serial, identity})
	return identity
}
