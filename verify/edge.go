package verify

import (
	"context"
	_ "embed"
	"net/netip"
	"slices"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/gaissmai/bart"
)

//go:embed cdns.toml
var cdnsTOML string

// cdn is a row of cdns.toml, and what is known of its ranges.
type cdn struct {
	Name   string
	Lists  []List
	Ranges []netip.Prefix

	builtIn   *bart.Lite
	downloads []*addressList
}

func (v *Verifier) addCDNs() error {
	var file struct{ CDN []*cdn }
	_, err := toml.Decode(cdnsTOML, &file)
	for _, c := range file.CDN {
		c.builtIn, c.downloads = newTable(c.Ranges), v.listsAt(c.Lists)
		v.cdns, v.cdnLists = append(v.cdns, c), append(v.cdnLists, c.downloads...)
	}
	return err
}

// Edge reports whether addr is an edge of "Cloudflare", "Fastly" or "CloudFront".
// It takes no lock and downloads nothing: the first two are built in, and
// [Verifier.LoadEdges] adds the rest.
func (v *Verifier) Edge(addr netip.Addr) (name string, ok bool) {
	addr = addr.Unmap()
	for _, c := range v.cdns {
		if c.builtIn.Contains(addr) || anyHolds(c.downloads, addr) {
			return c.Name, true
		}
	}
	return "", false
}

// LoadEdges starts the downloads of the CDNs' lists that are due, which is cheap
// when none is. With wait set, it waits for a list's first download, until ctx
// ends or Options.Timeout has passed.
func (v *Verifier) LoadEdges(ctx context.Context, now time.Time, wait bool) {
	if pollAll(v.cdnLists, now) != nil && wait {
		v.jobs.await(ctx, func() *job { return pollAll(v.cdnLists, now) })
	}
}

// EdgeRanges returns the known ranges of a CDN that Edge has named, sorted.
func (v *Verifier) EdgeRanges(name string) []netip.Prefix {
	var all bart.Lite
	for _, c := range v.cdns {
		if c.Name != name {
			continue
		}
		all.Union(c.builtIn)
		for _, list := range c.downloads {
			if table := list.state.Load().value; table != nil {
				all.Union(table)
			}
		}
	}
	return slices.Collect(all.AllSorted())
}
