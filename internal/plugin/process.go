package plugin

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/gate"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
)

// process is the state that outlives a reload. Caddy provisions the new config
// before it cleans up the old, so the count of users never falls to zero between them.
type process struct {
	ledger  *ledger.Ledger
	tally   *tally.Tally
	monitor *gate.Monitor
	metrics *metrics
	logger  *slog.Logger
	events  chan event

	// current lends its logger and storage, so that no config's are kept after it has gone.
	current atomic.Pointer[App]

	mu      sync.Mutex
	running []*App // oldest first
	store   Store
}

// processes holds at most one.
var processes = caddy.NewUsagePool()

type processKey struct{}

func joinProcess(a *App) *process {
	// The constructor cannot fail.
	pooled, _, _ := processes.LoadOrNew(processKey{}, func() (caddy.Destructor, error) {
		p := &process{tally: tally.New(), monitor: gate.NewMonitor(), events: make(chan event, maxQueuedEvents), store: Store{Type: MemoryStore}}
		p.current.Store(a)
		p.logger = slog.New(relay{p})
		p.ledger = ledger.New(ledger.DefaultMaxClients, p.logger)
		p.metrics = newMetrics(p.ledger, p.tally)
		return p, nil
	})
	return pooled.(*process)
}

func leaveProcess() { _, _ = processes.Delete(processKey{}) }

// Destruct has nothing left to do, as the last app to stop has closed the store.
func (*process) Destruct() error { return nil }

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
	p.store = Store{Type: MemoryStore}
}

func (p *process) follow(a *App) {
	defer runningApp.Store(a) // once its store is in use
	p.current.Store(a)
	p.ledger.Resize(cmp.Or(a.MaxClients, ledger.DefaultMaxClients))
	p.tally.SetAnonymize(a.Anonymize)
	p.tally.SetNetworks(a.networks)
	if a.store == p.store {
		return
	}
	store, err := a.store.open(p.logger)
	if err != nil {
		p.logger.Error("the store's settings cannot be used; the gate keeps the store that it has", "error", err)
		return
	}
	p.store = a.store
	p.ledger.Use(store)
}
