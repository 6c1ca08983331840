package plugin

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

const maxQueuedEvents = 1024

// eventName is the name of one of our Caddy events.
type eventName string

const (
	banEvent      eventName = "gatekeeper_ban"
	unbanEvent    eventName = "gatekeeper_unban"
	swarmOnEvent  eventName = "gatekeeper_swarm_on"
	swarmOffEvent eventName = "gatekeeper_swarm_off"
)

// event holds no client's text, since a handler may put its data into a command line.
type event struct {
	name eventName
	data map[string]any
}

// emit queues an event. Caddy runs the handlers synchronously, and no request may wait for those.
func (a *App) emit(name eventName, data map[string]any) {
	// A request may outlive its config, whose queue is then no longer read.
	a = a.process.current.Load()
	select {
	case a.eventQueue <- event{name, data}:
	default:
		a.log.capped.Warn("an event was dropped, because its handlers do not keep up", zap.String("event", string(name)))
	}
}

func (a *App) emitEvents(ctx context.Context) {
	for {
		select {
		case e := <-a.eventQueue:
			a.events.Emit(a.ctx, string(e.name), e.data)
		case <-ctx.Done():
			// After a reload, the new config takes over what is left.
			for a.process.current.Load() != a && len(a.eventQueue) > 0 {
				e := <-a.eventQueue
				a.emit(e.name, e.data)
			}
			return
		}
	}
}

func banData(ban *ledger.Ban) map[string]any {
	data := map[string]any{"address": ledger.Show(ban.Prefix), "site": ban.Site, "origin": string(ban.Origin), "reason": ban.Reason.String()}
	if ban.Origin == ledger.Manual {
		data["reason"] = ban.Comment
	}
	if data["until"] = ""; !ban.Until.IsZero() {
		data["until"] = ban.Until.UTC().Format(time.RFC3339)
	}
	return data
}

func (a *App) logBan(message string, ban *ledger.Ban, data map[string]any) {
	fields := []zap.Field{a.addressField(ban.Prefix, ban.Person)}
	for _, key := range []string{"site", "origin", "reason", "until"} {
		fields = append(fields, zap.Any(key, data[key]))
	}
	a.log.every.Info(message, append(fields, zap.String("name", loggable(ban.Name)))...)
}

func (a *App) announceBan(ban *ledger.Ban) {
	a.process.metrics.countBan(ban.Origin)
	data := banData(ban)
	if ban.Origin == ledger.Observed {
		a.logBan("address would be banned", ban, data)
		return
	}
	a.logBan("address banned", ban, data)
	a.emit(banEvent, data)
}

func (a *App) announceUnban(ban *ledger.Ban) {
	if ban.Origin != ledger.Observed {
		data := banData(ban)
		a.logBan("address unbanned", ban, data)
		a.emit(unbanEvent, data)
	}
}

func (a *App) announceSwarm(site string, on bool) {
	name, message := swarmOffEvent, "swarm defence is off"
	if on {
		name, message = swarmOnEvent, "swarm defence is on: browsers must press a button on paths that robots.txt disallows"
	}
	a.log.every.Warn(message, zap.String("site", site))
	a.emit(name, map[string]any{"site": site})
}
