// Package finding collects the faults in a server's set-up that keep the gate from working.
package finding

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// Code is a kind of fault. Scripts may go by it.
type Code string

// The kinds of fault.
const (
	NoRules        Code = "no_rules"        // a site has no usable robots.txt
	StaleRules     Code = "stale_rules"     // its robots.txt could not be read again
	Lint           Code = "lint"            // its robots.txt may not do what its author meant
	IgnoredTrap    Code = "ignored_trap"    // a trap that * does not disallow
	ProxyAddresses Code = "proxy_addresses" // clients' addresses are a proxy's or a CDN's
	HiddenHeaders  Code = "hidden_headers"  // a CDN replaces the User-Agent, or strips fetch metadata
	SilentResolver Code = "silent_resolver" // DNS look-ups get no answer
	FailingList    Code = "failing_list"    // an address list cannot be had
	FailingStore   Code = "failing_store"   // the store does not save
	FailingReport  Code = "failing_report"  // the scheduled report does not arrive
	DoubleGate     Code = "double_gate"     // two directives guard the same requests
)

// Finding is one fault, and the way to fix it.
type Finding struct {
	Code    Code   `json:"code"`
	Site    string `json:"site,omitempty"`    // empty: the whole server
	Subject string `json:"subject,omitempty"` // tells findings of one kind apart: a trap, a list, a line
	Problem string `json:"problem"`
	Fix     string `json:"mend"` // ends with the line or command to use
}

// maxPerCode keeps invented hosts from filling the board, or from crowding out another kind of fault.
const maxPerCode = 200

func (f Finding) sameFault(other Finding) bool {
	return f.Site == other.Site && f.Subject == other.Subject
}

// Board holds the findings that stand. It is safe for concurrent use.
type Board struct {
	logger *slog.Logger

	mu       sync.Mutex
	standing map[Code][]Finding
}

// NewBoard returns a board that warns of each new finding.
func NewBoard(logger *slog.Logger) *Board {
	return &Board{logger: logger, standing: map[Code][]Finding{}}
}

// Raise records f, and warns of it unless it stands already. more holds further keys and values for the log.
func (b *Board) Raise(f Finding, more ...any) {
	if b.Put(f) {
		b.logger.With(more...).Warn(f.Problem, "site", f.Site, "fix", f.Fix)
	}
}

// Put records f without a warning.
func (b *Board) Put(f Finding) (added bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	kind := b.standing[f.Code]
	if i := slices.IndexFunc(kind, f.sameFault); i >= 0 {
		kind[i] = f
	} else if added = len(kind) < maxPerCode; added {
		b.standing[f.Code] = append(kind, f)
	}
	return added
}

// Withdraw removes one finding.
func (b *Board) Withdraw(f Finding) { b.remove(f.Code, f.sameFault) }

// Clear removes a site's findings of one kind.
func (b *Board) Clear(code Code, site string) {
	b.remove(code, func(f Finding) bool { return f.Site == site })
}

func (b *Board) remove(code Code, gone func(Finding) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.standing[code] = slices.DeleteFunc(b.standing[code], gone)
}

// List returns the findings that bear on a site, or all of them for the empty name.
func (b *Board) List(site string) (findings []Finding) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, kind := range b.standing {
		for _, f := range kind {
			if site == "" || f.Site == "" || ledger.SameSite(f.Site, site) {
				findings = append(findings, f)
			}
		}
	}
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Site, b.Site), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Subject, b.Subject))
	})
	return findings
}
