package gate

import (
	"net/http"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// Server is what only Caddy, or a Go program's own server, can do for one request.
type Server interface {
	// Robots returns the way to ask v's site for its robots.txt. It may be used after the request has ended.
	Robots(v *visit.Visit) site.Source
	// Match runs the owner's matchers, which may ask who the client is.
	Match(v *visit.Visit) (Matched, error)
	// Decided is told the verdict, before any answer is sent.
	Decided(v *visit.Visit)
	// Answering is called before the gate sends an answer of its own. With an error, the server sends one instead.
	Answering(v *visit.Visit) error
	// Next lets the site answer r through w, and calls v.FirstByte when it begins to. With an error, it sets the status that the client will get.
	Next(w http.ResponseWriter, r *http.Request, v *visit.Visit) error
}

// Matched is what the owner's matchers say of a request.
type Matched struct {
	Override     decide.Override
	NoExemptions bool
}
