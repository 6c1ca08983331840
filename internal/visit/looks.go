package visit

import (
	"crypto/tls"
	"slices"
)

// Disguise names the evidence that a client is not the browser that it claims to be.
type Disguise string

// The kinds of evidence. A few real people show each of them, so none earns a strike.
const (
	NoDisguise       Disguise = ""
	NoMetadata       Disguise = "no_metadata"
	PartialMetadata  Disguise = "partial_metadata"
	OtherHandshake   Disguise = "handshake"
	OldVersion       Disguise = "old_version"
	OtherClientHints Disguise = "client_hints"
	NoLanguages      Disguise = "languages"
	NoEncodings      Disguise = "encodings"
)

// LacksMetadata reports whether the Sec-Fetch headers, which tell a page from its parts, cannot be believed.
func (d Disguise) LacksMetadata() bool { return d == NoMetadata || d == PartialMetadata }

var disguiseSentences = map[Disguise]string{
	NoMetadata:       "It sent no Sec-Fetch headers, which the browser that it names sends for a page.",
	PartialMetadata:  "Its Sec-Fetch headers are not a set that the browser that it names sends.",
	OtherHandshake:   "Its TLS handshake is not that of the browser that it names: it is a program, or a reader behind TLS inspection.",
	OldVersion:       "It names a browser that is older than the TLS version that it speaks.",
	OtherClientHints: "Its Sec-CH-UA header names another browser than its User-Agent does.",
	NoLanguages:      "It asked for a page without naming a language, which every browser does.",
	NoEncodings:      "It asked for a page without accepting Brotli, which the browser that it names does.",
}

// Sentence tells the owner what the evidence is.
func (d Disguise) Sentence() string { return disguiseSentences[d] }

// Handshake is what a TLS ClientHello shows of the library that sent it. Zero means that it was not seen.
type Handshake uint8

// The traits of a handshake.
const (
	HandshakeSeen Handshake = 1 << iota
	// Grease is the reserved values that Chromium mixes in (RFC 8701).
	Grease
	// RecordSizeLimit is an extension that Firefox always sends (RFC 8449).
	RecordSizeLimit
	// NotInBrowsers is what OpenSSL and Java offer, and no browser of today does:
	// the renegotiation pseudo-cipher (RFC 5746), or encrypt-then-MAC (RFC 7366).
	NotInBrowsers
)

// HandshakeOf sums up a ClientHello.
func HandshakeOf(hello *tls.ClientHelloInfo) Handshake {
	const renegotiationCipher, encryptThenMAC, recordSizeLimit = 0x00ff, 22, 28
	h := HandshakeSeen
	if slices.ContainsFunc(hello.CipherSuites, func(id uint16) bool { return id&0x0f0f == 0x0a0a }) {
		h |= Grease
	}
	if slices.Contains(hello.Extensions, recordSizeLimit) {
		h |= RecordSizeLimit
	}
	if slices.Contains(hello.CipherSuites, renegotiationCipher) || slices.Contains(hello.Extensions, encryptThenMAC) {
		h |= NotInBrowsers
	}
	return h
}

// Forwarded reports whether a proxy, trusted or not, says that it has handled the request.
func (r *Request) Forwarded() bool {
	return r.Proxied || r.Has(ForwardedFor) || r.Has(Via) || r.Has(CDNLoop) || r.Has(Forwarded)
}
