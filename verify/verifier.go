// Package verify checks whether a client is the crawler that it claims to be.
package verify

import (
	"context"
	"net/http"
	"net/netip"
	"time"
)

// Verifier checks claims.
type Verifier struct{}

// Crawler is a name whose claims can be checked.
type Crawler struct{ name string }

// New returns a Verifier.
func New(Options) (*Verifier, error) { return &Verifier{}, nil }

// Close ends all background work.
func (v *Verifier) Close() {}

// Register adds a crawler.
func (v *Verifier) Register(m Methods) *Crawler { return &Crawler{m.Name} }

// Name returns the crawler's name.
func (c *Crawler) Name() string { return c.name }

// Check judges a claim.
func (c *Crawler) Check(context.Context, netip.Addr, time.Time) Result { return Result{Proof: Unknown} }

// Explain is Check with its steps.
func (c *Crawler) Explain(context.Context, netip.Addr, time.Time) (Result, []Step) {
	return Result{Proof: Unknown}, nil
}

// ReverseDNS looks for any forward-confirmed name.
func (v *Verifier) ReverseDNS(context.Context, netip.Addr, time.Time) Proof { return Unknown }

// Signer returns the crawler that signed a request.
func (v *Verifier) Signer(context.Context, *http.Request, *Crawler, time.Time) *Crawler { return nil }

// Edge names the CDN that an address belongs to.
func (v *Verifier) Edge(netip.Addr) (cdn string, ok bool) { return "", false }

// LoadEdges loads the CDNs' lists.
func (v *Verifier) LoadEdges(context.Context, time.Time, bool) {}

// EdgeRanges returns a CDN's ranges.
func (v *Verifier) EdgeRanges(string) []netip.Prefix { return nil }
