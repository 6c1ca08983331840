package plugin

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/gate"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
)

// process is the state that each app hands on to the next, so that a reload
// forgets nothing, loses no message, and neither repeats nor skips a report.
type process struct {
	ledger   *ledger.Ledger
	tally    *tally.Tally
	monitor  *gate.Monitor
	metrics  *metrics
	logger   *slog.Logger
	schedule *report.ScheduleState
	events   queue[event]
	alerts   queue[episode.Episode]
	// alertRate keeps a client that invents hosts from flooding the owner's chat.
	alertRate *rate.Limiter

	// current lends its logger and storage, so that no config's are kept after it has gone.
	current atomic.Pointer[App]

	mu      sync.Mutex
	running []*App // oldest first
	store   Store  // the one in use, if any
}

func newProcess(a *App) *process {
	const maxEvents, maxAlerts = 1024, 32
	p := &process{
		tally: tally.New(), monitor: gate.NewMonitor(), schedule: report.NewScheduleState(), events: make(queue[event], maxEvents),
		alerts: make(queue[episode.Episode], maxAlerts), alertRate: rate.NewLimiter(rate.Every(2*time.Minute), maxAlerts),
	}
	p.current.Store(a)
	p.logger = slog.New(relay{p})
	p.ledger = ledger.New(ledger.DefaultMaxClients, p.logger)
	p.metrics = newMetrics(p.ledger, p.tally)
	return p
}

// runningApp is the app of the config in force, or nil.
var runningApp atomic.Pointer[App]

func (p *process) activate(a *App) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = append(p.running, a)
	p.follow(a)
}

// deactivate falls back on the app that is left: the new one after a reload, the old one after a failed reload.
func (p *process) deactivate(a *App) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = slices.DeleteFunc(p.running, func(other *App) bool { return other == a })
	if len(p.running) > 0 {
		p.follow(p.running[len(p.running)-1])
		return
	}
	runningApp.Store(nil)
	p.tally.Save(p.ledger, time.Now())
	p.ledger.Close()
	p.store = Store{}
}

func (p *process) follow(a *App) {
	defer runningApp.Store(a) // once its store is in use
	p.current.Store(a)
	p.ledger.Resize(cmp.Or(a.MaxClients, ledger.DefaultMaxClients))
	p.tally.SetAnonymize(a.Anonymize)
	p.tally.SetNetworks(a.networks)
	if a.Store == p.store {
		return
	}
	// Provision has tried the settings, but the certificates that a Redis URL names may have gone since.
	store, err := a.Store.open(p.logger)
	if err != nil {
		p.logger.Error("the store's settings cannot be used; the gate keeps the store that it has", "error", err)
		return
	}
	p.store = a.Store
	p.ledger.Use(store)
}

// Load implements verify.Storage.
func (p *process) Load(ctx context.Context, key string) ([]byte, error) {
	return p.current.Load().storage.Load(ctx, key)
}

// Store implements verify.Storage.
func (p *process) Store(ctx context.Context, key string, value []byte) error {
	return p.current.Load().storage.Store(ctx, key, value)
}

// Remember implements verify.Memory.
func (p *process) Remember(claim string, until time.Time) {
	// Rounded, so that a re-check every few minutes is not a write every few minutes.
	p.ledger.Mark(ledger.Verified, ledger.ClaimKey(claim), until.Truncate(time.Hour))
}

// Recall implements verify.Memory.
func (p *process) Recall(claim string, now time.Time) bool {
	return p.ledger.Marked(ledger.Verified, ledger.ClaimKey(claim), now)
}

// Forget implements verify.Memory.
func (p *process) Forget(claim string) { p.ledger.Unmark(ledger.Verified, ledger.ClaimKey(claim)) }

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
