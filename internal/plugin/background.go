package plugin

import (
	"context"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
)

// keepHouse does what is due by the clock rather than by a request.
func (a *App) keepHouse(ctx context.Context) {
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
		for _, site := range p.ledger.EndSwarms(now) {
			a.announceSwarm(site, false)
		}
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

func (a *App) sendReports(ctx context.Context) {
	schedule := report.Schedule{
		Every: a.schedule.Every.Or(24 * time.Hour), Dir: a.schedule.To, Webhook: a.schedule.Webhook,
		Tally: a.process.tally, Ledger: a.process.ledger, Now: time.Now, Logger: a.log.sampled,
	}
	schedule.Run(ctx)
}
