package agent

import (
	"hash/maphash"
	"strings"
	"sync/atomic"
)

const (
	cacheSlots = 2048
	// maxCached keeps the cache under 1.5 MB.
	maxCached = 384
)

// cache holds the identities of User-Agents that keep coming, such as a crawler's or an in-app browser's.
// A hit costs a tenth of a parse. It has no lock: each slot is replaced as a whole.
type cache [cacheSlots]cacheSlot

var cacheSeed = maphash.MakeSeed()

type cacheSlot struct {
	held atomic.Pointer[cacheEntry]
	// candidate is the hash that last missed here. A User-Agent is taken in only when
	// it misses twice running, so a flood of new ones allocates nothing and evicts nothing.
	candidate atomic.Uint64
}

type cacheEntry struct {
	userAgent string
	site      uint64
	identity  Identity
}

func (c *Catalog) parseCached(userAgent string, site *Names) Identity {
	if len(userAgent) > maxCached {
		return c.parse(userAgent, site)
	}
	var serial uint64
	if site != nil {
		serial = site.serial
	}
	hash := maphash.String(cacheSeed, userAgent) + serial
	slot := &c.cache[hash%cacheSlots]
	if held := slot.held.Load(); held != nil && held.site == serial && held.userAgent == userAgent {
		return held.identity
	}
	if slot.candidate.Swap(hash) != hash {
		return c.parse(userAgent, site)
	}
	// Copies, so that the cache keeps neither a request nor a robots.txt alive.
	userAgent = strings.Clone(userAgent)
	identity := c.parse(userAgent, site)
	if identity.RobotsName != "" {
		identity.Name, identity.RobotsName = strings.Clone(identity.Name), strings.Clone(identity.RobotsName)
	}
	slot.held.Store(&cacheEntry{userAgent, serial, identity})
	return identity
}
