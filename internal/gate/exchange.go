package gate

import (
	"context"
	"net/http"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// Exchange is one request, and what only its server can do for it. The server is Caddy,
// a Go program's own, or a log that is replayed.
type Exchange interface {
	// Context ends when the client has gone.
	Context() context.Context
	// Robots returns the way to ask v's site for its robots.txt. It may be used after the request has ended.
	Robots(v *visit.Visit) site.Source
	// Original returns the request as the client sent it, for its signature to be checked; or nil.
	Original(v *visit.Visit) *http.Request
	// Match runs the owner's matchers, which may ask who the client is.
	Match(v *visit.Visit) (Matched, error)
	// Decided is told the verdict, before any answer is sent.
	Decided(v *visit.Visit)

	// Writer is nil if v holds the response already, as it does in a log.
	Writer() http.ResponseWriter
	// Answering is called before the gate sends an answer of its own. With an error, the server sends one instead.
	Answering(v *visit.Visit) error
	// Request is what Next is usually given. It is nil if Writer is.
	Request() *http.Request
	// Next lets the site answer r through w, and calls v.FirstByte when it begins to. With an error, it sets the status that the client will get.
	Next(w http.ResponseWriter, r *http.Request, v *visit.Visit) error
}

// Matched is what the owner's matchers say of a request.
type Matched struct {
	Override     decide.Override
	NoExemptions bool
}

// Unanswered is the Exchange of a visit that comes with its site and its response, and has no owner's matchers.
type Unanswered struct{}

// Context implements Exchange.
func (Unanswered) Context() context.Context { return context.Background() }

// Robots implements Exchange.
func (Unanswered) Robots(*visit.Visit) site.Source { return nil }

// Original implements Exchange.
func (Unanswered) Original(*visit.Visit) *http.Request { return nil }

// Match implements Exchange.
func (Unanswered) Match(*visit.Visit) (Matched, error) { return Matched{}, nil }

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
