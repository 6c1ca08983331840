// Package gate takes a request from its arrival to its answer, and knows nothing of Caddy.
// To read it, start with [Gate.Handle].
package gate

import (
	"context"
	"hash/maphash"
	"net/http"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/directory"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/exempt"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/pass"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// Parts are what a gate works with. The server owns them, and closes them.
type Parts struct {
	// Policy is nil for a gate that only identifies clients.
	Policy    *policy.Policy
	Directory *directory.Directory
	Ledger    *ledger.Ledger
	Monitor   *Monitor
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

// Gate judges requests by one policy. It is safe for concurrent use.
type Gate struct {
	Parts
	limits limits
	idSeed maphash.Seed
}

// New returns a gate.
func New(parts Parts) *Gate {
	g := &Gate{Parts: parts, idSeed: maphash.MakeSeed()}
	if parts.Policy != nil {
		g.limits = limitsOf(parts.Policy)
	}
	return g
}

// Handle takes a request through the four steps. The server has filled in v.Request.
func (g *Gate) Handle(s Server, w http.ResponseWriter, received *http.Request, v *visit.Visit) error {
	r := request{Visit: v, url: visit.ParseURL(v.Target), ctx: received.Context(), server: s, writer: w, received: received}
	if err := g.classify(&r, s.Match); err != nil {
		return err
	}
	v.Verdict = decide.Decide(v.Facts, g.Policy.Decision)
	// Deferred, so that a client cannot escape the charge by cutting a response short.
	defer g.charge(&r)
	return g.answer(&r)
}

// Judge is Handle for a visit that comes with its site and its response, as from a log. Nobody is answered.
func (g *Gate) Judge(ctx context.Context, v *visit.Visit, match func(*visit.Visit) (Matched, error)) error {
	r := request{Visit: v, url: visit.ParseURL(v.Target), ctx: ctx}
	if err := g.classify(&r, match); err != nil {
		return err
	}
	v.Verdict = decide.Decide(v.Facts, g.Policy.Decision)
	g.chargeOffence(&r)
	// Only the redirect shows that a press was given a pass.
	v.PassIssued = v.PressesContinue() && v.Status == http.StatusSeeOther
	g.charge(&r)
	return nil
}

// request is a visit, and what classify found that only the later steps need. It stays on the stack.
type request struct {
	*visit.Visit
	url visit.URL
	ctx context.Context

	// These are nil for a log's request.
	server   Server
	writer   http.ResponseWriter
	received *http.Request

	// who is the address at this site, and the URL. address and pass are what is remembered of each.
	who           ledger.Who
	address, pass ledger.Client
	item          uint64 // the whole URL, where who may have only its path

	rows exempt.Set  // all that fit it
	row  *exempt.Row // the one behind its exemption, if any

	lacksMetadata bool // it names a browser, and its Sec-Fetch headers are not that browser's
	ownPart       bool // a browser loads it for a page of this site
	signOfReader  bool
	admitUntil    time.Time // set if it follows a press without the cookie
	passWait      time.Duration

	// met holds the limits that it has reached, by the reason that each gives. One that ends a claim is under None.
	met      [reason.Count]*limit
	paceWait time.Duration
	lane     lane
}

// remembered returns whose counts a limit goes by: the pass's if it has limits of its own, or else the address's.
func (r *request) remembered(perPass bool) (ledger.Who, *ledger.Client) {
	who := r.who
	if perPass && r.Facts.Claims.Has(decide.Pass) {
		who.Pass = uint64(r.Pass)
		return who, &r.pass
	}
	return who, &r.address
}

// scopeOf keeps the counts of each gate on a route apart, so that none sees a request twice.
func scopeOf(v *visit.Visit, scope ledger.Scope) ledger.Scope {
	if v.GatesBefore == 0 {
		return scope
	}
	return scope.With('g'<<8 | uint64(v.GatesBefore))
}
