package plugin

import (
	"context"
	"reflect"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// inherit takes over from the app that is running, if any: Caddy provisions a new config before it stops the old.
// A reload that leaves the proof settings alone keeps the DNS answers and lists too.
func (a *App) inherit(old *App) (err error) {
	if old == nil {
		a.process = newProcess(a)
	} else if a.process = old.process; reflect.DeepEqual(a.ProofOptions, old.ProofOptions) {
		a.directory = old.directory
		return nil
	}
	a.directory, err = a.newDirectory(verify.Options{Storage: a.process, Memory: a.process, Logger: a.process.logger})
	return err
}

// Start opens the store and starts the background work. Handlers call it too,
// since the HTTP app may start first, and a ban must bind from the first request.
func (a *App) Start() error {
	a.started.Do(a.start)
	return nil
}

func (a *App) start() {
	a.routes()
	a.process.activate(a)
	ctx, cancel := context.WithCancel(context.Background())
	var background sync.WaitGroup
	a.stop = sync.OnceFunc(func() {
		cancel()
		background.Wait()
		a.process.deactivate(a)
	})
	a.directory.Verifier.Refresh(ctx, time.Now())
	background.Go(func() { a.runMaintenance(ctx) })
	background.Go(func() { a.process.events.run(ctx, a.deliverEvent) })
	if a.Report != (Report{}) {
		background.Go(func() { a.reportSchedule().Run(ctx) })
	}
	if a.Report.Webhook != "" {
		background.Go(func() { a.process.alerts.run(ctx, a.deliverAlert) })
	}
}

// runMaintenance does what is due by the clock rather than by a request.
func (a *App) runMaintenance(ctx context.Context) {
	const minute, hour, fleetSave = 60, 3600, 3 // in ticks
	p, ticks := a.process, time.Tick(time.Second)
	for tick := 1; ; tick++ {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		now := time.Now()
		a.directory.Verifier.Refresh(ctx, now)
		if err := a.networks.Refresh(); err != nil {
			a.log.capped.Error("network_db has changed and cannot be read, so the last good copy stays", zap.Error(err))
		}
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

// Stop ends the background work. Requests that are still running go on from memory.
func (a *App) Stop() error {
	// From here on, a late request cannot start it.
	a.started.Do(func() {})
	if a.stop != nil {
		a.stop()
	}
	return nil
}

// Cleanup closes what the app that stays does not use. Caddy also calls it after a failed Provision.
func (a *App) Cleanup() error {
	err := a.Stop()
	if stays := runningApp.Load(); a.directory != nil && (stays == nil || stays.directory != a.directory) {
		a.directory.Verifier.Close()
	}
	return err
}
