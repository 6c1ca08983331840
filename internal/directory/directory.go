// Package directory pairs the catalogue of bots with the means to check their names.
package directory

import (
	"cmp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// Directory pairs a catalogue with the means to check its names. It is safe for concurrent use.
type Directory struct {
	Catalog  *agent.Catalog
	Verifier *verify.Verifier

	crawlers map[*agent.Entry]*verify.Crawler
	unproved *verify.Crawler // stands for every bot that a source adds
	entries  map[*verify.Crawler]*agent.Entry
}

// New registers the catalogue's bots with the verifier.
func New(catalog *agent.Catalog, verifier *verify.Verifier) *Directory {
	d := &Directory{Catalog: catalog, Verifier: verifier, crawlers: map[*agent.Entry]*verify.Crawler{}, entries: map[*verify.Crawler]*agent.Entry{}}
	d.unproved = verifier.Register(verify.Methods{})
	for _, entry := range catalog.Entries() {
		crawler := verifier.Register(entry.Methods)
		d.crawlers[entry], d.entries[crawler] = crawler, entry
	}
	return d
}

// Crawler returns the means to check an entry's name.
func (d *Directory) Crawler(entry *agent.Entry) *verify.Crawler {
	return cmp.Or(d.crawlers[entry], d.unproved)
}

// Entry returns the bot that a crawler stands for.
func (d *Directory) Entry(crawler *verify.Crawler) *agent.Entry { return d.entries[crawler] }
