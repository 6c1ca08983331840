package report

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

const storeTimeout = 5 * time.Second

// Source is a running server, as far as a report draws on it. It is safe for concurrent use.
type Source struct {
	Tally  *tally.Tally
	Ledger *ledger.Ledger
	// These may be nil.
	Robots     func(site string) *rules.File
	Findings   func(ctx context.Context, site string) []finding.Finding
	ReverseDNS func(ctx context.Context, addr netip.Addr) string
}

// Report covers the tally, those that other servers and earlier processes have
// saved, and the ledger's bans. If the store fails, the report has what could
// be read, and says so. The only error is that of ctx.
func (s *Source) Report(ctx context.Context, q Query) (*Report, error) {
	q.Site, q.Robots = admin.SiteName(q.Site), s.Robots
	limited, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	sum := s.Tally.Sum(limited, s.Ledger, tally.Query{Site: q.Site, Now: q.Now, Since: q.Since, Until: q.until})
	r := build(s.Tally, sum, q, s.Ledger.Bans(q.Site, q.Now), s.Ledger.Allowances(q.Site, q.Now))
	if s.Findings != nil {
		r.Findings = s.Findings(ctx, q.Site)
	}
	for i, f := range r.Findings {
		r.Blind.add(f.Code)
		// One site's report may go to a customer, and these quote the server's paths and URLs.
		if q.Site != "" && (f.Code == finding.FailingStore || f.Code == finding.FailingList || f.Code == finding.FailingReport) {
			r.Findings[i] = finding.Finding{
				Code: f.Code, Problem: "This server has a " + strings.ReplaceAll(string(f.Code), "_", " ") + ".", Fix: "For the cause, run on the server: caddy gatekeeper doctor",
			}
		}
	}
	r.Findings = slices.Compact(r.Findings)
	var lookUps sync.WaitGroup
	for i := range min(len(r.HeavyHitters.Rows), shownRows) {
		if h := &r.HeavyHitters.Rows[i]; s.ReverseDNS != nil && h.whole.IsValid() {
			lookUps.Go(func() { h.ReverseDNS = s.ReverseDNS(ctx, h.whole) })
		}
	}
	lookUps.Wait()
	return r, ctx.Err()
}

func (b *Blind) add(fault finding.Code) {
	switch fault {
	case finding.NoRules:
		b.Rules = true
	case finding.ProxyAddresses:
		b.Addresses, b.Forgeries = true, true
	case finding.HiddenHeaders:
		b.Disguises = true
	case finding.SilentResolver, finding.FailingList:
		b.Forgeries = true
	}
}
