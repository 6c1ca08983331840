package plugin

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// queue holds messages whose delivery no request may wait for.
type queue[T any] chan T

// offer reports whether there was room for the message.
func (q queue[T]) offer(message T) bool {
	select {
	case q <- message:
		return true
	default:
		return false
	}
}

// run delivers the messages in order, until ctx ends.
func (q queue[T]) run(ctx context.Context, deliver func(context.Context, T)) {
	for {
		select {
		case message := <-q:
			deliver(ctx, message)
		case <-ctx.Done():
			return
		}
	}
}

// event is one of our Caddy events. It holds neither a User-Agent nor a URL, since a handler may put its data into a command line.
type event struct {
	name string
	data map[string]any
}

// emit queues an event, as Caddy runs its handlers synchronously.
func (a *App) emit(e event) {
	if !a.process.events.offer(e) {
		a.log.capped.Warn("an event was dropped, because its handlers do not keep up", zap.String("event", e.name))
	}
}

func (a *App) deliverEvent(_ context.Context, e event) { a.events.Emit(a.ctx, e.name, e.data) }

func (a *App) announceBan(ban *ledger.Ban) {
	if ban.IsAllowance() {
		a.logBan("address allowed", ban)
		return
	}
	a.process.metrics.bans.WithLabelValues(string(ban.Origin)).Inc()
	if ban.Origin == ledger.Observed {
		a.logBan("address would be banned", ban)
		return
	}
	a.emit(event{"gatekeeper_ban", a.logBan("address banned", ban)})
}

func (a *App) announceUnban(ban *ledger.Ban) {
	if ban.IsAllowance() {
		a.logBan("allowance revoked", ban)
	} else if ban.Origin != ledger.Observed {
		a.emit(event{"gatekeeper_unban", a.logBan("address unbanned", ban)})
	}
}

// logBan returns what it has logged as an event's data, in which the address is never anonymized.
func (a *App) logBan(message string, ban *ledger.Ban) map[string]any {
	origin, why, until := string(ban.Origin), string(ban.Reason), ""
	if ban.Origin.ByHand() {
		why = ban.Comment
	}
	if !ban.Until.IsZero() {
		until = ban.Until.UTC().Format(time.RFC3339)
	}
	a.log.every.Info(message, a.addressField(ban.Prefix, ban.Person), zap.String("site", ban.Site), zap.String("origin", origin),
		zap.String("reason", why), zap.String("until", until), zap.String("name", text.Loggable(ban.Name)))
	return map[string]any{"address": clientip.String(ban.Prefix), "site": ban.Site, "origin": origin, "reason": why, "until": until}
}
