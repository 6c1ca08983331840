package verify

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"time"
)

// Options configure a Verifier. The zero value is ready for production.
type Options struct {
	// Resolvers are the recursive DNS servers to ask, as host:port or as a bare
	// IP address, which means port 53. Default: the system's.
	Resolvers []string

	// Timeout is the most that one call waits in total, first downloads
	// included. The work goes on after the caller has given up, so a later call
	// profits from it. Default: 2 s.
	Timeout time.Duration

	// NoCatalogDownloads switches off every list and key directory that is not
	// marked as custom, and the CDNs' lists. They then count as no method at all.
	NoCatalogDownloads bool

	// Offline forbids all use of the network. Only address tables verify, and a
	// claim that needs another method is Unknown without having failed.
	Offline bool

	// Now dates the end of a download. Default: time.Now.
	Now func() time.Time

	// Storage keeps the last good lists and keys across restarts. Optional.
	Storage Storage

	// Memory keeps verified addresses across restarts. Optional.
	Memory Memory

	// Logger receives warnings. Optional.
	Logger *slog.Logger

	// transport lets tests carry the downloads. The default honours HTTPS_PROXY.
	transport http.RoundTripper
}

// Storage is a key-value store that is safe for concurrent use. It is only
// called in the background. Keys are safe file paths under "gatekeeper/".
type Storage interface {
	// Load returns an error that matches fs.ErrNotExist when the key is absent.
	Load(ctx context.Context, key string) ([]byte, error)
	Store(ctx context.Context, key string, value []byte) error
}

// Memory holds the claims that DNS has verified. A claim is an opaque string.
// The methods are called concurrently, also while a request waits, so they
// must not block.
type Memory interface {
	// Remember notes that the claim holds until the given time.
	Remember(claim string, until time.Time)
	// Recall reports whether the claim still holds.
	Recall(claim string, now time.Time) bool
	// Forget drops a remembered claim that DNS has clearly denied.
	Forget(claim string)
}

// Methods are the ways in which one crawler proves its name. Any one that
// passes verifies a claim. Only one that is complete, which means that it
// covers every address the crawler uses, can refute a claim.
type Methods struct {
	Name string

	// DNS holds the domains under which the crawler's addresses have
	// forward-confirmed reverse DNS.
	DNS         []string
	DNSComplete bool
	// DNSCompleteIPv4Only makes DNS complete for IPv4 clients and not for IPv6
	// clients, whatever DNSComplete says.
	DNSCompleteIPv4Only bool

	// Addresses is a fixed table.
	Addresses         []netip.Prefix
	AddressesComplete bool

	// Lists together make one method: all must be fresh for a miss to refute.
	Lists         []List
	ListsComplete bool
	// ListsExtendDNS says that the lists hold addresses which DNS lacks. While
	// one of them is out of reach, DNS does not refute.
	ListsExtendDNS bool

	// KnownRanges are where the crawler usually comes from. They prove nothing. A claim
	// from inside them is never blamed for a failed check, and claims from elsewhere cannot delay its look-up.
	KnownRanges []netip.Prefix

	// SignatureAgents are the URLs that the crawler sends in Signature-Agent.
	SignatureAgents []string
	// CustomSignatureAgents are those that the site's owner named, as with List.Custom.
	CustomSignatureAgents []string
}

// List is a published list of addresses.
type List struct {
	URL string

	// Filter selects part of a JSON list. "key=hooks" takes only what is under
	// the key "hooks". Any other "field=value" takes only the objects whose
	// field has that value. Empty takes everything.
	Filter string

	// Custom marks a list that the site's owner named. It may be plain HTTP and
	// local, and Options.NoCatalogDownloads leaves it on. All others are fetched
	// over HTTPS only.
	Custom bool
}
