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

// edge is one source of a CDN's ranges: the built-in ones, or a list.
type edge struct {
	cdn     string
	builtIn *bart.Lite
	list    *addressList
}

// ranges is nil until a list has been had.
func (e edge) ranges() *bart.Lite {
	if e.list != nil {
		return e.list.state.Load().value
	}
	return e.builtIn
}

func (v *Verifier) addEdges() error {
	var file struct {
		CDN []struct {
			Name   string
			Lists  []List
			Ranges []netip.Prefix
		}
	}
	_, err := toml.Decode(cdnsTOML, &file)
	for _, cdn := range file.CDN {
		v.edges = append(v.edges, edge{cdn: cdn.Name, builtIn: newTable(cdn.Ranges)})
		for _, at := range cdn.Lists {
			if !v.opts.NoCatalogDownloads {
				list := newSource(v, listFormat, at)
				v.edges, v.edgeLists = append(v.edges, edge{cdn: cdn.Name, list: list}), append(v.edgeLists, list)
			}
		}
	}
	return err
}

// Edge reports whether addr is an edge of "Cloudflare", "Fastly" or "CloudFront".
// It takes no lock and downloads nothing: the first two are built in, and
// [Verifier.LoadEdges] adds the rest.
func (v *Verifier) Edge(addr netip.Addr) (cdn string, ok bool) {
	for _, e := range v.edges {
		if ranges := e.ranges(); ranges != nil && ranges.Contains(addr.Unmap()) {
			return e.cdn, true
		}
	}
	return "", false
}

// LoadEdges starts the downloads of the CDNs' lists that are due, which is cheap
// when none is. With wait set, it waits for a list's first download, until ctx
// ends or Options.Timeout has passed.
func (v *Verifier) LoadEdges(ctx context.Context, now time.Time, wait bool) {
	if pollAll(v.edgeLists, now) != nil && wait {
		v.jobs.await(ctx, func() *job { return pollAll(v.edgeLists, now) })
	}
}

// EdgeRanges returns the known ranges of a CDN that Edge has named, sorted.
func (v *Verifier) EdgeRanges(cdn string) []netip.Prefix {
	var all bart.Lite
	for _, e := range v.edges {
		if ranges := e.ranges(); e.cdn == cdn && ranges != nil {
			all.Union(ranges)
		}
	}
	return slices.Collect(all.AllSorted())
}
