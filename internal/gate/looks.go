package gate

import (
	"crypto/tls"
	"strconv"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// disguiseOf compares a mainstream browser's name with its headers and its handshake.
// Any other User-Agent is left to its conduct, since nothing is known of what it sends.
func (g *Gate) disguiseOf(v *visit.Visit) visit.Disguise {
	if v.Kind != agent.Person || v.Browser.Engine == agent.NoEngine || !v.HTTPS || v.Partial || g.Policy.Action(reason.Disguised) == reason.Off {
		return visit.NoDisguise
	}
	if found := g.checkMetadata(v); found != visit.NoDisguise {
		return found
	}
	if dest := v.Get(visit.FetchDest); v.WebSocket() || v.Has(visit.ServiceWorker) || dest != "" && !v.Navigation() {
		return visit.NoDisguise
	}
	if found := checkClientHints(v); found != visit.NoDisguise || !direct(v) {
		return found
	}
	return checkConnection(v)
}

// direct reports whether the TLS connection is the client's own, as far as can be told.
// A forwarding header counts only from a local address: anyone else could send one to hide.
func direct(v *visit.Visit) bool {
	return !v.Proxied && v.Edge == "" && (v.Address.IsValid() || clientip.Public(v.Peer) || !v.Has(visit.ForwardedFor))
}

func (g *Gate) checkMetadata(v *visit.Visit) (found visit.Disguise) {
	mode, dest, site := v.Get(visit.FetchMode), v.Get(visit.FetchDest), v.Get(visit.FetchSite)
	switch {
	case mode != "" && dest != "" && site != "":
		// Safari 16.4 to 17 passes a navigation through a service worker so.
		if dest != "document" || mode == "navigate" || mode == "same-origin" && v.Browser.Engine == agent.WebKit {
			return visit.NoDisguise
		}
		found = visit.PartialMetadata
	case mode != "" && site != "" && !v.SendsFetchMetadata:
		// Sec-Fetch-Dest came to Chrome later than the other two.
		return visit.NoDisguise
	case mode != "" || dest != "" || site != "":
		found = visit.PartialMetadata
	case sendsMetadata(v) && !sendsNoMetadata(v):
		found = visit.NoMetadata
	}
	if found == visit.NoDisguise || !g.metadataArrives(v) {
		return visit.NoDisguise
	}
	return found
}

// sendsMetadata leaves out Firefox for iOS, which names a recent iOS whichever it runs on.
func sendsMetadata(v *visit.Visit) bool {
	return v.SendsFetchMetadata && (v.Browser.Engine != agent.WebKit || !strings.Contains(v.UserAgent, " FxiOS/"))
}

// sendsNoMetadata covers the requests for which real browsers leave it out. Safari does so for
// a service worker's update and the scripts that it imports, for some media, and for a download link.
func sendsNoMetadata(v *visit.Visit) bool {
	return v.WebSocket() || v.Browser.Engine == agent.WebKit && (v.Has(visit.ServiceWorker) || v.ForAsset()) || followsDownloadLink(v)
}

// followsDownloadLink reports whether the request is as Safari makes it for <a download>.
func followsDownloadLink(v *visit.Visit) bool {
	return v.Browser.Engine == agent.WebKit && sendsMetadata(v) && !v.Has(visit.FetchMode) &&
		strings.HasPrefix(v.Get(visit.Accept), "text/html") && v.Has(visit.AcceptLanguage) && v.FromOwnSite()
}

// metadataMemory is how long one browser's fetch metadata shows that it gets through
// a proxy. It runs out, since the owner may change to a proxy that strips it.
const metadataMemory = 24 * time.Hour

// metadataKey keeps trusted proxies apart, so that a visit that goes round a CDN does not vouch for what comes through it.
func metadataKey(v *visit.Visit) ledger.Key {
	if v.Proxied {
		return v.Site.HostScope.Number(1)
	}
	return v.Site.HostScope.Number(0)
}

// metadataArrives reports whether missing fetch metadata would be the client's own doing.
func (g *Gate) metadataArrives(v *visit.Visit) bool {
	return v.HTTPS && !v.Partial && (direct(v) && !v.Forwarded() || g.Ledger.Marked(ledger.MetadataArrives, metadataKey(v), v.Time))
}

func (g *Gate) noteMetadata(v *visit.Visit) {
	if v.Kind != agent.Person || !v.HTTPS {
		return
	}
	v.Site.NoteMetadata(v.Proxied, v.Time, func() bool {
		sent := v.Has(visit.FetchDest) && v.Has(visit.FetchMode) && v.Has(visit.FetchSite)
		if sent {
			g.Ledger.Mark(ledger.MetadataArrives, metadataKey(v), v.Time.Add(metadataMemory))
		}
		return sent
	})
}

// checkClientHints needs no arming: a proxy may drop the hints, but does not make them up.
func checkClientHints(v *visit.Visit) visit.Disguise {
	_, versions, found := strings.Cut(v.Get(visit.ClientHints), `v="`)
	if !found {
		return visit.NoDisguise
	}
	for ; found && v.Browser.Engine == agent.Blink; _, versions, found = strings.Cut(versions, `v="`) {
		major := versions[:max(0, strings.IndexAny(versions, `."`))]
		if n, err := strconv.Atoi(major); err == nil && n == int(v.Browser.Version) {
			return visit.NoDisguise
		}
	}
	return visit.OtherClientHints
}

// firstVersions are the versions from which an engine's browsers always show a trait.
type firstVersions struct {
	tls13, brotli, handshake uint16
	// shows is what its handshake has had since then, besides nothing of visit.NotInBrowsers.
	shows visit.Handshake
}

var engines = map[agent.Engine]firstVersions{
	agent.Blink: {tls13: 70, brotli: 50, handshake: 56, shows: visit.Grease},
	agent.Gecko: {tls13: 63, brotli: 44, handshake: 63, shows: visit.RecordSizeLimit},
	// Safari's handshake is not documented, so nothing is expected of it but to be no OpenSSL's.
	agent.WebKit: {tls13: 12, brotli: 11, handshake: 14},
	// This one ended at version 18.
	agent.EdgeHTML: {tls13: 19, brotli: 15, handshake: 19},
}

func checkConnection(v *visit.Visit) visit.Disguise {
	since, version := engines[v.Browser.Engine], v.Browser.Version
	switch languages := v.Get(visit.AcceptLanguage); {
	case v.LoggedDisguise == visit.OtherHandshake,
		v.Handshake != 0 && version >= since.handshake && v.Handshake&(since.shows|visit.NotInBrowsers) != since.shows:
		return visit.OtherHandshake
	case v.TLSVersion >= tls.VersionTLS13 && version < since.tls13:
		return visit.OldVersion
	case languages == "" || languages == "*":
		return visit.NoLanguages
	// Browsers ask for a range without compression, as for a video or a resumed download.
	case version >= since.brotli && !strings.Contains(v.Get(visit.AcceptEncoding), "br") && !v.Has(visit.Range):
		return visit.NoEncodings
	}
	return visit.NoDisguise
}
