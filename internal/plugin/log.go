package plugin

import (
	"log/slog"
	"math"
	"net/netip"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/exp/zapslog"
	"go.uber.org/zap/zapcore"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// linesPerMinute caps each message that a client can cause.
const linesPerMinute = 60

// logbook is the module's log.
type logbook struct {
	every   *zap.Logger  // for what must never be dropped: bans, unbans, swarms
	capped  *zap.Logger  // for what a client can cause at will
	sampled *slog.Logger // capped, for the packages that know no zap
	dropped atomic.Int64
}

func newLogbook(logger *zap.Logger) *logbook {
	l := &logbook{every: logger}
	count := zapcore.SamplerHook(func(_ zapcore.Entry, decision zapcore.SamplingDecision) {
		if decision&zapcore.LogDropped != 0 {
			l.dropped.Add(1)
		}
	})
	l.capped = logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Minute, linesPerMinute, 0, count)
	}))
	l.sampled = slog.New(zapslog.NewHandler(l.capped.Core(), zapslog.WithName(logger.Name()), zapslog.AddStacktraceAt(math.MaxInt)))
	return l
}

func (l *logbook) reportDropped() {
	if n := l.dropped.Swap(0); n > 0 {
		l.every.Info("some lines were left out of this log in the last minute; the access log and the metrics count every request",
			zap.Int64("left_out", n))
	}
}

// logVisit writes a line for the first few refusals of a series, and the first of a client's flags.
func (a *App) logVisit(v *visit.Visit) {
	message := "request refused"
	if v.Outcome == reason.Flagged {
		message = "request flagged"
	}
	if !v.Recorded {
		if v.Blocked {
			a.log.dropped.Add(1)
		}
		return
	}
	entry := a.log.capped.Check(zapcore.InfoLevel, message)
	if entry == nil {
		return
	}
	entry.Write(
		zap.String("site", v.Site.Name),
		a.addressField(netip.PrefixFrom(v.Peer, v.Peer.BitLen()), v.Kind == agent.Person),
		zap.String("method", text.Loggable(v.Method)), zap.String("uri", text.Loggable(v.ShownURL())),
		zap.String("user_agent", text.Loggable(v.UserAgent)), zap.Inline(new(outcomeOf(v))),
	)
}

// addressField gives a truncated address another key, so that no firewall that reads the log bans the whole range.
func (a *App) addressField(prefix netip.Prefix, person bool) zap.Field {
	if a.Anonymize && person {
		return zap.String("network", clientip.String(clientip.Truncate(prefix)))
	}
	return zap.String("address", clientip.String(prefix))
}
