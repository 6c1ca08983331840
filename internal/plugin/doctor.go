package plugin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// Diagnosis is the answer of the doctor route.
type Diagnosis struct {
	Findings []finding.Finding `json:"findings"`
}

func (a *App) diagnose(ctx context.Context, site string) (Diagnosis, error) {
	if site != "" && len(a.gatesOn(site)) == 0 {
		return Diagnosis{}, fmt.Errorf("no gate of this server guards %s", site)
	}
	return Diagnosis{append([]finding.Finding{}, a.findings(ctx, site, true)...)}, nil
}

// findings returns the faults of the whole server, and those of a site or of every site.
// With probe set it also tries the store and the resolver, which may take some seconds.
func (a *App) findings(ctx context.Context, site string, probe bool) []finding.Finding {
	onSite := slices.DeleteFunc(a.board.List(""), func(f finding.Finding) bool {
		return site != "" && f.Site != "" && !ledger.SameSite(f.Site, site)
	})
	return slices.Concat(a.storeFindings(ctx, probe), a.proofFindings(ctx, probe), onSite)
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
	if a.store.Type == RedisStore {
		loss, fix = "this server and the others do not share new bans and allowances", "Put that right, or correct the line in the global gatekeeper options: store redis URL"
	}
	return []finding.Finding{{
		Code: finding.FailingStore, Problem: fmt.Sprintf("The store does not save, so %s: %s.", loss, text.Printable(err.Error())), Fix: fix,
	}}
}
