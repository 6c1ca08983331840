package plugin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// Diagnosis is the answer of the doctor route.
type Diagnosis struct {
	Findings []finding.Finding `json:"findings"`
}

// findings returns the faults of the whole server, and those of a site or of every site.
// With probe set it also tries the store and the resolver, which may take some seconds.
func (a *App) findings(ctx context.Context, site string, probe bool) []finding.Finding {
	return slices.Concat(a.storeFindings(ctx, probe), a.proofFindings(ctx, probe), a.board.List(site))
}

func (a *App) storeFindings(ctx context.Context, probe bool) []finding.Finding {
	if probe {
		ctx, cancel := context.WithTimeout(ctx, 6*time.Second)
		defer cancel()
		_ = a.process.ledger.Sync(ctx) // StoreError tells
	}
	err := a.process.ledger.StoreError()
	if err == nil {
		return nil
	}
	loss, fix := "a restart would lose new bans and allowances", "Put that right, or name a file that this Caddy alone can write, in the global gatekeeper options: store file PATH"
	if a.Store.Type == RedisStore {
		loss, fix = "this server and the others do not share new bans and allowances", "Put that right, or correct the line in the global gatekeeper options: store redis URL"
	}
	return []finding.Finding{{
		Code: finding.FailingStore, Problem: fmt.Sprintf("The store does not save, so %s: %s.", loss, text.Printable(err.Error())), Fix: fix,
	}}
}

// proofFindings tells what the verifier has seen go wrong. With probe set, it
// also asks the resolver one question, which may take five seconds.
func (a *App) proofFindings(ctx context.Context, probe bool) (findings []finding.Finding) {
	health := a.directory.Verifier.Health(ctx, probe)
	if health.Resolver != nil {
		findings = append(findings, finding.Finding{
			Code:    finding.SilentResolver,
			Problem: fmt.Sprintf("DNS look-ups fail (%s), so a forged Googlebot cannot be told from the real one.", describeError(health.Resolver)),
			Fix:     "Repair the resolver, or name one that answers in the global gatekeeper options: resolvers 9.9.9.9",
		})
	}
	var builtIn []verify.FailedSource
	for _, failed := range health.Sources {
		if !failed.Custom {
			builtIn = append(builtIn, failed)
			continue
		}
		source := text.Printable(failed.Source)
		findings = append(findings, finding.Finding{
			Code: finding.FailingList, Subject: source, Problem: describeFailure(failed),
			Fix: "Repair it, or correct the address_list, signature_agent, catalog or gatekeeper_list line that names " + source,
		})
	}
	// A firewall makes them all fail, and one line fixes that.
	if len(builtIn) > 0 {
		problem := describeFailure(builtIn[0])
		if len(builtIn) > 1 {
			problem += fmt.Sprintf(" %d more of the catalogue's downloads fail too.", len(builtIn)-1)
		}
		findings = append(findings, finding.Finding{
			Code: finding.FailingList, Subject: "catalogue", Problem: problem,
			Fix: "Let Caddy make HTTPS requests (HTTPS_PROXY is honoured), or do without these lists in the global gatekeeper options: catalog_downloads off",
		})
	}
	return findings
}

func describeFailure(failed verify.FailedSource) string {
	effect := "it matches and verifies nobody"
	if failed.HasCopy {
		effect = "an earlier copy is in use"
	}
	return fmt.Sprintf("%s cannot be had (%s), so %s.", text.Printable(failed.Source), describeError(failed.Err), effect)
}

// describeError disarms what a remote party chose.
func describeError(err error) string { return text.Printable(text.Clip(err.Error(), 300)) }
