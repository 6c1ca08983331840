package plugin

import (
	"context"
	"time"
)

// runMaintenance does what is due by the clock rather than by a request.
func (a *App) runMaintenance(ctx context.Context) {
	const minute, hour, fleetSave = 60, 3600, 3 // in ticks
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for tick := 1; ; tick++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		p, now := a.process, time.Now()
		a.directory.Verifier.Refresh(ctx, now)
		a.refreshNetworks()
		p.monitor.Tick(now, a.announceEpisode)
		if tick%minute == 0 || tick%fleetSave == 0 && p.ledger.Shared() {
			p.tally.Save(p.ledger, now)
		}
		if tick%minute == 0 {
			a.log.reportDropped()
		}
		if tick%hour == minute {
			p.ledger.ForgetOldBans(now)
		}
	}
}
