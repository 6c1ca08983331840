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
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"
)

const defaultTimeout = 2 * time.Second

// Verifier holds the caches and the background work that its crawlers share.
// Once they are registered, it is safe for concurrent use.
type Verifier struct {
	opts      Options
	jobs      *jobs
	dns       *dnsChecker
	downloads chan struct{} // holds one for each built-in download under way
	edges     []edge
	edgeLists []*remoteList
	followed  []*remote[[]byte]

	registering sync.Mutex
	lists       map[List]*remoteList
	networks    map[*Networks]bool // those that are open
	signers     map[string]*signer // by directory URL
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
	v := &Verifier{
		opts:      opts,
		jobs:      newJobs(opts.Timeout),
		downloads: make(chan struct{}, maxDownloads),
		lists:     map[List]*remoteList{},
		networks:  map[*Networks]bool{},
		signers:   map[string]*signer{},
	}
	var err error
	if v.dns, err = newDNSChecker(v); err != nil {
		return nil, err
	}
	v.addEdges()
	return v, nil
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
