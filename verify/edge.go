package verify

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/gaissmai/bart"
)

// cdns are the networks whose edges connect to origin servers. CloudFront's
// ranges change too often to build in.
var cdns = []struct {
	name    string
	lists   []List
	builtIn string
}{
	{
		name:  "Cloudflare",
		lists: []List{{URL: "https://www.cloudflare.com/ips-v4"}, {URL: "https://www.cloudflare.com/ips-v6"}},
		builtIn: `103.21.244.0/22 103.22.200.0/22 103.31.4.0/22 104.16.0.0/13 104.24.0.0/14
			108.162.192.0/18 131.0.72.0/22 141.101.64.0/18 162.158.0.0/15 172.64.0.0/13
			173.245.48.0/20 188.114.96.0/20 190.93.240.0/20 197.234.240.0/22 198.41.128.0/17
			2400:cb00::/32 2405:8100::/32 2405:b500::/32 2606:4700::/32 2803:f800::/32
			2a06:98c0::/29 2c0f:f248::/32`,
	},
	{
		name:  "Fastly",
		lists: []List{{URL: "https://api.fastly.com/public-ip-list"}},
		builtIn: `23.235.32.0/20 43.249.72.0/22 103.244.50.0/24 103.245.222.0/23 103.245.224.0/24
			104.156.80.0/20 140.248.64.0/18 140.248.128.0/17 146.75.0.0/17 151.101.0.0/16
			157.52.64.0/18 167.82.0.0/17 167.82.128.0/20 167.82.160.0/20 167.82.224.0/20
			172.111.64.0/18 185.31.16.0/22 199.27.72.0/21 199.232.0.0/16
			2a04:4e40::/32 2a04:4e42::/32`,
	},
	{
		name:  "CloudFront",
		lists: []List{{URL: "https://ip-ranges.amazonaws.com/ip-ranges.json", Filter: "service=CLOUDFRONT_ORIGIN_FACING"}},
	},
}

// edge is one source of a CDN's ranges: the built-in ones, or a list.
type edge struct {
	cdn     string
	builtIn *bart.Lite
	list    *remoteList
}

// ranges is nil until a list has been had.
func (e edge) ranges() *bart.Lite {
	if e.list != nil {
		return e.list.state.Load().value
	}
	return e.builtIn
}

func (v *Verifier) addEdges() {
	for _, cdn := range cdns {
		builtIn := new(bart.Lite)
		for prefix := range strings.FieldsSeq(cdn.builtIn) {
			builtIn.Insert(netip.MustParsePrefix(prefix))
		}
		v.edges = append(v.edges, edge{cdn: cdn.name, builtIn: builtIn})
		for _, source := range cdn.lists {
			if !v.opts.NoCatalogDownloads {
				list := v.listAt(source)
				v.edges, v.edgeLists = append(v.edges, edge{cdn: cdn.name, list: list}), append(v.edgeLists, list)
			}
		}
	}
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
	pollAll(ctx, budget{jobs: v.jobs, spent: !wait}, v.edgeLists, now)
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
