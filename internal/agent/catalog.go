// Package agent tells from a User-Agent who is asking: a person, a helper or a crawler.
//
// It reads the header's structure and a catalogue of bots, which also holds the
// ways in which each bot can prove its name.
package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Catalog is the built-in bots, the owner's, and those of its sources, which alone
// change once it is made. It is safe for concurrent use.
type Catalog struct {
	entries []*Entry
	byName  map[string]*Entry
	// terms holds the bots' tokens beside the vocabulary of browsers, so that
	// one look-up settles what a word is.
	terms phrases[term]
	cache cache

	loading sync.Mutex // guards sources
	sources map[int][]definition
	added   atomic.Pointer[additions]
}

// term is what a word or phrase of a User-Agent means: a role, or a bot.
type term struct {
	role  role
	entry *Entry
	// leading marks an everyday word, or the name of an app with a browser in it,
	// which means the bot only where a client puts its own name.
	leading   bool
	ownDevice bool
	// appStack marks the HTTP library of phone apps, which gives way to a name beside it as any library does.
	appStack bool
	custom   bool
}

// NewCatalog returns the built-in catalogue with the owner's amendments applied in order.
func NewCatalog(amendments ...Amendment) (*Catalog, error) {
	bots, err := builtIns()
	if err != nil {
		return nil, fmt.Errorf("built-in catalogue: %w", err)
	}
	c := &Catalog{byName: make(map[string]*Entry, len(bots)), terms: newVocabulary(), sources: map[int][]definition{}}
	c.added.Store(new(additions))
	for _, bot := range bots {
		e := c.add(bot.Entry)
		bot.term.entry = e
		for _, token := range bot.Tokens {
			c.terms.set(token, bot.term)
		}
		for _, token := range bot.OwnDeviceTokens {
			c.terms.set(token, term{entry: e, leading: bot.term.leading, ownDevice: true})
		}
	}
	for _, a := range amendments {
		if err := c.amend(a); err != nil {
			return nil, fmt.Errorf("crawler %q: %w", a.Name, err)
		}
	}
	return c, nil
}

func (c *Catalog) add(e Entry) *Entry {
	e.Methods.Name = e.Name
	c.entries = append(c.entries, &e)
	c.byName[strings.ToLower(e.Name)] = &e
	return &e
}

// Entries returns every entry, the built-in ones first.
func (c *Catalog) Entries() []*Entry { return slices.Concat(c.entries, c.added.Load().entries) }

// Lookup returns the entry with this name, in any letter case, or nil.
func (c *Catalog) Lookup(name string) *Entry {
	name = strings.ToLower(name)
	return cmp.Or(c.byName[name], c.added.Load().byName[name])
}
