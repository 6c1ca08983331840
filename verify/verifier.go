// Package verify checks whether a client is the crawler that it claims to be: by
// address table, published address list, forward-confirmed reverse DNS, or Web
// Bot Auth signature. It also recognises the edges of well-known CDNs, whose
// addresses say nothing about the client behind them.
//
// A check that could not be made is [Unknown], never [Refuted], so that an
// outage does not look like forgery. Whatever clients send, memory, goroutines
// and look-ups in flight stay bounded.
package verify

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/lru"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify/internal/rdns"
)

const (
	defaultTimeout           = 2 * time.Second
	minPatience, maxPatience = 200 * time.Millisecond, 2 * time.Second
)

// Verifier holds the caches and the background work that its crawlers share.
// Once they are registered, it is safe for concurrent use.
type Verifier struct {
	opts      Options
	jobs      jobs
	client    *rdns.Client
	dns       *dnsChecker
	control   control
	hostNames *lru.Table[netip.Addr, hostName]

	cdns     []*cdn
	cdnLists []*addressList // of all cdns
	followed []*source[[]byte]
	signers  map[string]*signer // by directory URL

	mu      sync.Mutex
	sources map[sourceKey]reporter
}

// New returns a Verifier. It starts no goroutine, and opens and downloads
// nothing until a claim needs it.
func New(opts Options) (*Verifier, error) {
	if opts.Timeout < 0 {
		return nil, fmt.Errorf("timeout %v is negative", opts.Timeout)
	}
	opts.Timeout = cmp.Or(opts.Timeout, defaultTimeout)
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	if opts.transport == nil {
		opts.transport = newTransport()
	}
	// Half the timeout leaves time to ask a second resolver.
	client, err := rdns.NewClient(opts.Resolvers, min(max(opts.Timeout/2, minPatience), maxPatience))
	if err != nil {
		return nil, err
	}
	v := &Verifier{
		opts: opts, jobs: jobs{timeout: opts.Timeout}, client: client, hostNames: lru.New[netip.Addr, hostName](1024),
		signers: map[string]*signer{}, sources: map[sourceKey]reporter{},
	}
	v.jobs.ctx, v.jobs.cancel = context.WithCancel(context.Background())
	v.dns, v.control.v = newDNSChecker(v), v
	return v, v.addCDNs()
}

// Close ends all background work and waits for it. After that, whatever is not
// cached is Unknown.
func (v *Verifier) Close() {
	v.jobs.close()
	// This ends the dials that net/http continues after their request was cancelled.
	(&http.Client{Transport: v.opts.transport}).CloseIdleConnections()
}

// endOf dates the end of work that was asked for at the given time. Taking the
// later clock makes the result fresh for the caller, whichever clock it follows.
func (v *Verifier) endOf(asked time.Time) time.Time {
	if now := v.opts.Now(); now.After(asked) {
		return now
	}
	return asked
}
