package visit

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"strings"
)

// HeaderName is a header's name in Go's canonical form, which makes a look-up one map access.
type HeaderName string

// The headers that the gate reads.
const (
	Accept          HeaderName = "Accept"
	AcceptEncoding  HeaderName = "Accept-Encoding"
	AcceptLanguage  HeaderName = "Accept-Language"
	Authorization   HeaderName = "Authorization"
	CDNLoop         HeaderName = "Cdn-Loop"
	ClientHints     HeaderName = "Sec-Ch-Ua"
	CloudFrontID    HeaderName = "X-Amz-Cf-Id"
	ContentType     HeaderName = "Content-Type"
	Cookie          HeaderName = "Cookie"
	FetchDest       HeaderName = "Sec-Fetch-Dest"
	FetchMode       HeaderName = "Sec-Fetch-Mode"
	FetchSite       HeaderName = "Sec-Fetch-Site"
	Forwarded       HeaderName = "Forwarded"
	ForwardedFor    HeaderName = "X-Forwarded-For"
	ForwardedProto  HeaderName = "X-Forwarded-Proto"
	From            HeaderName = "From"
	Origin          HeaderName = "Origin"
	Range           HeaderName = "Range"
	Referer         HeaderName = "Referer"
	ServiceWorker   HeaderName = "Service-Worker"
	Signature       HeaderName = "Signature"
	SignatureAgent  HeaderName = "Signature-Agent"
	Upgrade         HeaderName = "Upgrade"
	UpgradeInsecure HeaderName = "Upgrade-Insecure-Requests"
	UserAgent       HeaderName = "User-Agent"
	Via             HeaderName = "Via"
)

// Get returns a header's first value.
func (r *Request) Get(name HeaderName) string {
	if values := r.Header[string(name)]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// Has reports whether a header is there and not empty.
func (r *Request) Has(name HeaderName) bool { return r.Get(name) != "" }

// SetConnection takes what the connection says. Its state is nil over plain HTTP.
func (r *Request) SetConnection(state *tls.ConnectionState) {
	if r.SetScheme(state != nil); state != nil {
		r.TLSVersion = state.Version
	}
}

// SetScheme sets HTTPS from the connection, or from what a trusted proxy says: a CDN
// may come over TLS for a browser that used plain HTTP, and the other way round.
func (r *Request) SetScheme(overTLS bool) {
	r.HTTPS = overTLS
	if !r.Proxied {
		return
	}
	if proto := r.Get(ForwardedProto); proto != "" {
		first, _, _ := strings.Cut(proto, ",")
		r.HTTPS = strings.EqualFold(strings.TrimSpace(first), "https")
	}
}

// MayBeFromCDN reports whether the headers suggest a CDN that trusted_proxies leaves out.
func (r *Request) MayBeFromCDN() bool {
	return (!r.Proxied || r.Has(CloudFrontID)) && r.Has(ForwardedFor)
}

// WebSocket reports whether the request opens a WebSocket, for which browsers send no Sec-Fetch-Mode.
func (r *Request) WebSocket() bool {
	return r.Method == http.MethodConnect || strings.EqualFold(r.Get(Upgrade), "websocket")
}

// Reads reports whether the method is GET or HEAD.
func (r *Request) Reads() bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// SetTarget takes the target as it was sent, also if that was a whole URL or none, and rebuilds what a signature covers.
// It is called after SetConnection.
func (r *Request) SetTarget(requestURI string, parsed *url.URL) {
	if r.Target = requestURI; !strings.HasPrefix(r.Target, "/") {
		r.Target = parsed.RequestURI()
	}
	if !strings.HasPrefix(r.Target, "/") {
		r.Target = "/"
	}
	if !r.Has(SignatureAgent) {
		return
	}
	target := *parsed
	if target.Scheme = "http"; r.HTTPS {
		target.Scheme = "https"
	}
	r.AsSigned = &http.Request{Method: r.Method, URL: &target, RequestURI: requestURI, Host: r.Host, Header: r.Header}
}
