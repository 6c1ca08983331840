package plugin

import (
	"context"
	"log/slog"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// Load implements verify.Storage.
func (p *process) Load(ctx context.Context, key string) ([]byte, error) {
	return p.current.Load().storage.Load(ctx, key)
}

// Store implements verify.Storage.
func (p *process) Store(ctx context.Context, key string, value []byte) error {
	return p.current.Load().storage.Store(ctx, key, value)
}

// relay logs through the config in force.
type relay struct{ process *process }

func (r relay) target() slog.Handler { return r.process.current.Load().log.sampled.Handler() }

func (r relay) Enabled(ctx context.Context, level slog.Level) bool {
	return r.target().Enabled(ctx, level)
}
func (r relay) Handle(ctx context.Context, record slog.Record) error {
	return r.target().Handle(ctx, record)
}
func (r relay) WithAttrs(attrs []slog.Attr) slog.Handler { return r.target().WithAttrs(attrs) }
func (r relay) WithGroup(name string) slog.Handler       { return r.target().WithGroup(name) }

// verifiedAddresses implements verify.Memory.
type verifiedAddresses struct{ ledger *ledger.Ledger }

func (v verifiedAddresses) Remember(claim string, until time.Time) {
	// Rounded, so that a re-check every few minutes is not a write every few minutes.
	v.ledger.Mark(ledger.Verified, ledger.ClaimKey(claim), until.Truncate(time.Hour))
}

func (v verifiedAddresses) Recall(claim string, now time.Time) bool {
	return v.ledger.Marked(ledger.Verified, ledger.ClaimKey(claim), now)
}

func (v verifiedAddresses) Forget(claim string) {
	v.ledger.Unmark(ledger.Verified, ledger.ClaimKey(claim))
}
