package visit

import (
	"net/url"
	"slices"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
)

// This file reads what a browser's headers say of why it makes a request.

var prefetchHeaders = [...]HeaderName{"Sec-Purpose", "Purpose", "X-Purpose", "X-Sec-Purpose", "X-Moz"}

// Navigation reports whether a browser says that it will show the answer in a tab or a frame.
func (r *Request) Navigation() bool {
	accept, dest := r.Get(Accept), r.Get(FetchDest)
	switch r.Get(FetchMode) {
	case "navigate", "nested-navigate":
		// A download link is followed in that mode too.
		return dest != "empty" || strings.HasPrefix(accept, "text/html")
	case "same-origin":
		// A page that a service worker passes on is told from a script's call only by this.
		return (dest == "empty" || dest == "document") && strings.HasPrefix(accept, "text/html,application/xhtml+xml")
	case "":
		if r.Partial && accept == "" {
			return !r.ForAsset()
		}
		return strings.HasPrefix(accept, "text/html") && !r.Has("X-Requested-With")
	}
	return false
}

// Navigating is a stricter Navigation, for a client whose User-Agent is no browser's.
func (r *Request) Navigating() bool {
	// A service worker that passes a navigation on changes its mode.
	return r.Get(FetchMode) == "navigate" ||
		strings.HasPrefix(r.Get(Accept), "text/html") && r.Has(AcceptLanguage) && (r.Has(UpgradeInsecure) || r.Has(FetchMode))
}

// LoadedByPage reports whether a request that is no navigation is for a part of a page, or for its service worker.
func (r *Request) LoadedByPage() bool {
	if r.Has(FetchSite) || r.Has(ServiceWorker) {
		return !r.Prefetch()
	}
	// Over plain HTTP, in old browsers and for WebSockets, only these tell.
	return r.PageHost() != "" && (r.Partial || r.Has(AcceptLanguage) || r.WebSocket())
}

// SendsForm reports whether a request with a body comes from a page, be it another site's.
func (r *Request) SendsForm() bool {
	if from := r.Get(FetchSite); from != "" {
		return from != "none"
	}
	return r.Has(Origin) || r.Has(Referer) && r.Has(AcceptLanguage)
}

// UnnamedSite stands for the host of a log that names none. Any page may be its own.
const UnnamedSite = "(unnamed)"

// FromOwnSite reports whether a page of this host, or of another in its domain, caused the request.
func (r *Request) FromOwnSite() bool {
	if from := r.Get(FetchSite); from != "" {
		return from == "same-origin" || from == "same-site"
	}
	host := r.PageHost()
	return host == r.Site.Name || host != "" && (r.Site.Name == UnnamedSite || site.Domain(host) == site.Domain(r.Site.Name)) || r.Has(ServiceWorker)
}

// FollowsOwnLink reports whether there is positive evidence that a link on one of this host's pages led here.
func (r *Request) FollowsOwnLink() bool {
	from := r.Get(FetchSite)
	return !r.Unasked() && (from == "same-origin" || from == "" && r.Has(Referer) && r.PageHost() == r.Site.Name)
}

// ShowsPage reports whether a browser may show the answer as a page, so that a button in it can be pressed.
func (r *Request) ShowsPage() bool {
	accept := r.Get(Accept)
	switch r.Get(FetchMode) {
	case "navigate", "nested-navigate":
		return true
	case "":
		// Some old browsers ask for a page without naming HTML, but a page's parts come with its address.
		return !r.WebSocket() && !r.Has("X-Requested-With") && r.PageHost() == "" || strings.HasPrefix(accept, "text/html")
	}
	// A page that a service worker passes on is told from a script's call only by this.
	return strings.HasPrefix(accept, "text/html,application/xhtml+xml")
}

// Framed reports whether the browser says that it will show the answer in a frame.
func (r *Request) Framed() bool { return strings.HasSuffix(r.Get(FetchDest), "frame") }

// PageHost returns the site of the page that caused the request, or "" if the browser does not say.
func (r *Request) PageHost() string {
	if r.Get(FetchSite) == "same-origin" {
		return r.Site.Name
	}
	for _, name := range [...]HeaderName{Origin, Referer} {
		if _, rest, found := strings.Cut(r.Get(name), "://"); found {
			host, _, _ := strings.Cut(rest, "/")
			return site.Canonical(host)
		}
	}
	return ""
}

// Prefetch reports whether a browser is fetching a link that may never be followed.
func (r *Request) Prefetch() bool { return slices.ContainsFunc(prefetchHeaders[:], r.Has) }

// Unasked reports whether a browser made the request on its own: a prefetch, or a part of a page.
func (r *Request) Unasked() bool {
	if r.Prefetch() {
		return true
	}
	if mode := r.Get(FetchMode); mode != "" {
		dest := r.Get(FetchDest)
		return mode != "navigate" || dest != "" && dest != "document"
	}
	// Over plain HTTP, and in old browsers, only these tell.
	accept := r.Get(Accept)
	return strings.HasPrefix(accept, "image/") || strings.HasPrefix(accept, "text/css") || r.WebSocket()
}

// SentByOthers reports whether a browser may have been led here by another site, or by a pasted link.
func (r *Request) SentByOthers() bool {
	if from := r.Get(FetchSite); from != "" {
		return from == "cross-site" || from == "none"
	}
	referer, err := url.Parse(r.Get(Referer))
	if err != nil || referer.Host == "" {
		// A browser that sends no Sec-Fetch-Site, and no Referer, was handed the link.
		// A scraper looks the same, but rarely asks for HTML by name.
		return r.Partial || !r.HTTPS && strings.HasPrefix(r.Get(Accept), "text/html")
	}
	return site.Canonical(referer.Host) != r.Site.Name
}

// OthersMayCause reports whether another site, or a tag in a comment, could have made a browser send the request.
func (r *Request) OthersMayCause() bool {
	if from := r.Get(FetchSite); from != "" {
		return from == "cross-site" || from == "same-site" || r.Unasked()
	}
	// Without fetch metadata nothing tells, since a page can hide its Referer.
	return r.Partial || r.Has(AcceptLanguage) || r.Has(Referer)
}
