package plugin

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

const maxQueuedEvents = 1024

// eventName is the name of one of our Caddy events.
type eventName string

const (
	banEvent   eventName = "gatekeeper_ban"
	unbanEvent eventName = "gatekeeper_unban"
)

// event holds neither a User-Agent nor a URL, since a handler may put its data into a command line.
type event struct {
	name eventName
	data map[string]any
}

// emit queues an event. Caddy runs the handlers synchronously, and no request may wait for those.
func (a *App) emit(name eventName, data map[string]any) {
	select {
	case a.process.events <- event{name, data}:
	default:
		a.log.capped.Warn("an event was dropped, because its handlers do not keep up", zap.String("event", string(name)))
	}
}

func (a *App) emitEvents(ctx context.Context) {
	for {
		select {
		case e := <-a.process.events:
			a.events.Emit(a.ctx, string(e.name), e.data)
		case <-ctx.Done():
			return
		}
	}
}

// notice is a ban as logs and events tell it.
type notice struct{ address, site, origin, reason, until string }

func noticeOf(ban *ledger.Ban) notice {
	n := notice{address: clientip.String(ban.Prefix), site: ban.Site, origin: string(ban.Origin), reason: string(ban.Reason)}
	if ban.Origin.ByHand() {
		n.reason = ban.Comment
	}
	if !ban.Until.IsZero() {
		n.until = ban.Until.UTC().Format(time.RFC3339)
	}
	return n
}

func (a *App) emitBan(name eventName, ban *ledger.Ban) {
	n := noticeOf(ban)
	a.emit(name, map[string]any{"address": n.address, "site": n.site, "origin": n.origin, "reason": n.reason, "until": n.until})
}

func (a *App) logBan(message string, ban *ledger.Ban) {
	n := noticeOf(ban)
	a.log.every.Info(message, a.addressField(ban.Prefix, ban.Person), zap.String("site", n.site), zap.String("origin", n.origin),
		zap.String("reason", n.reason), zap.String("until", n.until), zap.String("name", text.Loggable(ban.Name)))
}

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
	a.logBan("address banned", ban)
	a.emitBan(banEvent, ban)
}

func (a *App) announceUnban(ban *ledger.Ban) {
	if ban.IsAllowance() {
		a.logBan("allowance revoked", ban)
	} else if ban.Origin != ledger.Observed {
		a.logBan("address unbanned", ban)
		a.emitBan(unbanEvent, ban)
	}
}
