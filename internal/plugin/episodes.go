package plugin

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// announceEpisode is the gates' episode.Listener.
func (a *App) announceEpisode(stage episode.Stage, e episode.Episode) {
	// A request may outlive its config.
	a = a.process.current.Load()
	a.process.tally.NoteEpisode(e, time.Now())
	if stage == episode.Continues {
		return
	}
	verb, state := "is", "off"
	if e.Observed {
		verb = "would be"
	}
	if stage == episode.Began {
		state = "on"
		a.process.metrics.episodes.WithLabelValues(string(e.Kind)).Inc()
	}
	a.log.every.Warn(fmt.Sprintf("%s defence %s %s", e.Kind, verb, state), zap.String("site", text.Loggable(e.Site)), zap.String("lane", text.Loggable(e.Lane)),
		zap.Int("addresses", e.Addresses), zap.Int("stopped", e.Stopped), zap.Int("asked", e.Asked), zap.Int("passed", e.Passed))
	// The lane is left out, as it may hold a client's name.
	a.emit(event{fmt.Sprintf("gatekeeper_%s_%s", e.Kind, state), map[string]any{
		"site": e.Site, "addresses": e.Addresses, "stopped": e.Stopped, "asked": e.Asked, "passed": e.Passed, "observed": e.Observed,
	}})
	if a.Report.Webhook != "" && (!a.process.alertRate.Allow() || !a.process.alerts.offer(e)) {
		a.log.capped.Warn("the webhook is not told of a swarm or an overload, as there are too many")
	}
}

// deliverAlert tells the webhook of a start or an end.
func (a *App) deliverAlert(ctx context.Context, e episode.Episode) {
	if !a.firstToAlert(ctx, e) {
		return
	}
	if err := a.Report.webhook().Announce(ctx, e); err != nil && ctx.Err() != nil {
		a.process.alerts.offer(e) // for the next config
	} else if err != nil {
		a.log.capped.Error("the webhook could not be told of a swarm or an overload", zap.Error(err))
	}
}

// firstToAlert has one server speak for a fleet. If the store cannot say, two messages are better than none.
func (a *App) firstToAlert(ctx context.Context, e episode.Episode) bool {
	if !a.process.ledger.Shared() {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	name := fmt.Sprintf("%s-%x-%t", e.Kind, uint64(ledger.ScopeOf(e.Site+" "+e.Lane)), e.End.IsZero())
	first, err := a.process.ledger.Claim(ctx, name, time.Minute)
	return first || err != nil
}
