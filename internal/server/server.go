// Package server is the seam between the gate and whatever brings it requests:
// Caddy, a Go program's own server, or a log that is replayed.
package server

import (
	"context"
	"net/http"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/directory"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/pass"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// Parts are what a gate works with. The server owns them, and closes them.
type Parts struct {
	Policy    *policy.Policy
	Directory *directory.Directory
	Ledger    *ledger.Ledger
	// Sites is not needed if each visit comes with its site.
	Sites *site.Cache
	// Tally may be nil.
	Tally *tally.Tally
	// Episodes is told of swarms and overloads. It may be nil.
	Episodes episode.Listener
	// PassKey is nil where no answer is sent. Each visit then comes with its pass, if it has one.
	PassKey func() *pass.Key
	// VerifyTimeout is shared by the steps of one proof. Zero leaves each step its own.
	VerifyTimeout time.Duration
}

// Exchange is one request, and what only its server can do for it.
type Exchange interface {
	// Context ends when the client has gone.
	Context() context.Context
	// Robots returns the way to ask v's site for its robots.txt. It may be used after the request has ended.
	Robots(v *visit.Visit) site.Source
	// Original returns the request as the client sent it, for its signature to be checked; or nil.
	Original(v *visit.Visit) *http.Request
	// Override runs the owner's matchers, which may ask who the client is.
	Override(v *visit.Visit) (visit.Override, error)
	// Decided is told the verdict, before any answer is sent.
	Decided(v *visit.Visit)

	// Writer is nil if v holds the response already, as it does in a log.
	Writer() http.ResponseWriter
	// Answering is called before the gate sends an answer of its own. With an error, the server sends one instead.
	Answering(v *visit.Visit) error
	// Request is what Next is usually given. It is nil if Writer is.
	Request() *http.Request
	// Next lets the site answer r through w. With an error, it sets the status that the client will get.
	Next(w http.ResponseWriter, r *http.Request, v *visit.Visit) error
}

// Unanswered is the Exchange of a visit that comes with its site and its response, and has no owner's matchers.
type Unanswered struct{}

// Context implements Exchange.
func (Unanswered) Context() context.Context { return context.Background() }

// Robots implements Exchange.
func (Unanswered) Robots(*visit.Visit) site.Source { return nil }

// Original implements Exchange.
func (Unanswered) Original(*visit.Visit) *http.Request { return nil }

// Override implements Exchange.
func (Unanswered) Override(v *visit.Visit) (visit.Override, error) { return v.Override, nil }

// Decided implements Exchange.
func (Unanswered) Decided(*visit.Visit) {}

// Writer implements Exchange.
func (Unanswered) Writer() http.ResponseWriter { return nil }

// Answering implements Exchange.
func (Unanswered) Answering(*visit.Visit) error { return nil }

// Request implements Exchange.
func (Unanswered) Request() *http.Request { return nil }

// Next implements Exchange.
func (Unanswered) Next(http.ResponseWriter, *http.Request, *visit.Visit) error { return nil }
