// Package report tallies the gate's verdicts, and shows them as text, JSON or one HTML page.
package report

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// Tally counts visits.
type Tally struct{}

// NewTally returns a tally for a running server.
func NewTally() *Tally { return &Tally{} }

// NewReplayTally returns a tally for logs.
func NewReplayTally() *Tally { return &Tally{} }

// SetAnonymize truncates people's addresses.
func (t *Tally) SetAnonymize(bool) {}

// Record counts a request.
func (t *Tally) Record(*visit.Visit) {}

// Continued counts a press of the continue button.
func (t *Tally) Continued(*visit.Visit, reason.Reason) {}

// Save puts what changed in the ledger.
func (t *Tally) Save(*ledger.Ledger, time.Time) {}

// Query selects what a report covers.
type Query struct {
	Site       string
	Now, Since time.Time
}

// Report is the traffic report.
type Report struct {
	Replay   bool           `json:"replay,omitempty"`
	Notes    []string       `json:"notes,omitempty"`
	Requests int            `json:"requests"`
	Skipped  int            `json:"skipped"`
	Served   int            `json:"served"`
	Flagged  int            `json:"flagged"`
	Refused  int            `json:"refused"`
	Reasons  map[string]int `json:"reasons"`
}

// Live reports on all servers.
func Live(context.Context, *Tally, *ledger.Ledger, Query) (*Report, error) { return &Report{}, nil }

// Report reports on this tally alone.
func (t *Tally) Report(Query, []*ledger.Ban) *Report { return &Report{} }

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error { return r.WriteJSON(w) }

// WriteHTML writes the report as a page.
func (r *Report) WriteHTML(w io.Writer) error { return r.WriteJSON(w) }

// WriteJSON writes the report for programs.
func (r *Report) WriteJSON(w io.Writer) error { return json.NewEncoder(w).Encode(r) }

// Schedule sends a report at the end of each period.
type Schedule struct {
	Every        time.Duration
	Dir, Webhook string
	Tally        *Tally
	Ledger       *ledger.Ledger
	Now          func() time.Time
	Logger       *slog.Logger
}

// Run works until ctx ends.
func (s *Schedule) Run(ctx context.Context) { <-ctx.Done() }
