// Package plugin holds the Caddy modules: the app, the handler, the matcher, the
// dashboard and the admin routes. It is only glue: it hands Caddy's requests to
// package gatekeeper, and turns verdicts into placeholders, logs, metrics and events.
package plugin

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"github.com/caddyserver/certmagic"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/directory"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
)

// App holds what all gates share. A config need not mention it.
type App struct {
	// Options for every gate. A site's own lists add to these, and its other options override them.
	Defaults *GateOptions `json:"defaults,omitempty"`

	// The DNS servers to ask, as IP or IP:port. Default: the system's.
	Resolvers []string `json:"resolvers,omitempty"`

	// How long a request may be held for DNS, or for a list that is not here yet.
	// Past it the proof is unknown, which is never punished. Default: 2s.
	VerifyTimeout policy.Duration `json:"verify_timeout,omitempty"`

	// Crawlers to add to the catalogue, or amendments to built-in ones.
	Crawlers []Crawler `json:"crawlers,omitempty"`

	// Files or URLs that list more bots, in the built-in catalogue's TOML or as ai.robots.txt's robots.json.
	// They add names, and no proof. A URL is read again daily, and a file when it changes.
	CatalogSources []string `json:"catalog,omitempty"`

	// If false, the built-in crawlers' address lists and keys, and the CDNs' ranges,
	// are never fetched. Those that Crawlers and CatalogSources name still are. Default: true.
	CatalogDownloads *bool `json:"catalog_downloads,omitempty"`

	// An ASN database in MaxMind's format, which is read again when it changes. With it
	// reports name networks, and the matcher gatekeeper_network works.
	NetworkDB string `json:"network_db,omitempty"`

	// Where bans and the like are kept. Default: a file in Caddy's data directory.
	Store *Store `json:"store,omitempty"`

	// Sizes the tables of addresses, each of which holds a share of this many. Past that
	// the least recently seen are forgotten; bans stay. Default: 250000.
	MaxClients int `json:"max_clients,omitempty"`

	// Sends the traffic report on a schedule.
	Report *Report `json:"report,omitempty"`

	// Truncates people's addresses in this module's logs and reports.
	Anonymize bool `json:"anonymize,omitempty"`

	ctx          caddy.Context
	log          *logbook
	storage      certmagic.Storage
	events       *caddyevents.App
	process      *process
	directory    *directory.Directory
	directoryKey string // set only once the pool has counted this app
	store        Store  // with its placeholders filled in
	schedule     Report // likewise
	admin        *admin.Service
	networks     *network.DB // nil without NetworkDB
	board        *finding.Board
	keys         keyring
	routeTable   routeTable
	proxies      trustedProxies
	ownAddresses []netip.Addr

	started, stopped sync.Once
	cancel           context.CancelFunc
	background       sync.WaitGroup
}

// CaddyModule returns the Caddy module information.
func (*App) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "gatekeeper", New: func() caddy.Module { return new(App) }}
}

// Provision checks the config. It opens nothing and starts nothing, because
// `caddy validate` runs it beside a live server.
func (a *App) Provision(ctx caddy.Context) error {
	a.ctx, a.log, a.storage = ctx, newLogbook(ctx.Logger()), ctx.Storage()
	a.ownAddresses = ownAddresses()
	a.board = finding.NewBoard(a.log.sampled)
	if err := a.resolve(); err != nil {
		return err
	}
	events, err := ctx.App("events")
	if err != nil {
		return fmt.Errorf("getting the events app: %w", err)
	}
	a.events = events.(*caddyevents.App)
	a.process = joinProcess(a)
	if err := a.joinDirectory(); err != nil {
		return err
	}
	a.admin = &admin.Service{
		Ledger: a.process.ledger, Now: time.Now, Edge: a.directory.Verifier.Edge,
		Began: a.announceBan, Ended: a.announceUnban, HostName: a.directory.Verifier.HostName, Gates: a.gatesOn,
	}
	if registry := ctx.GetMetricsRegistry(); registry != nil {
		return a.process.metrics.register(registry)
	}
	return nil
}

func (a *App) resolve() (err error) {
	if a.MaxClients != 0 {
		if err := CheckMaxClients(a.MaxClients); err != nil {
			return err
		}
	}
	if a.Defaults != nil {
		if _, err := policy.New(a.Defaults.Options); err != nil {
			return fmt.Errorf("defaults: %w", err)
		}
	}
	if a.networks, err = a.OpenNetworks(); err != nil {
		return err
	}
	if a.schedule, err = a.Report.resolve(); err != nil {
		return err
	}
	if a.store, err = a.Store.resolve(); err != nil {
		return err
	}
	// Making a store only reads its settings.
	_, err = a.store.open(slog.New(slog.DiscardHandler))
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
	a.cancel = cancel
	a.directory.Verifier.Refresh(ctx, time.Now())
	a.background.Go(func() { a.runMaintenance(ctx) })
	a.background.Go(func() { a.emitEvents(ctx) })
	if a.Report != nil {
		a.background.Go(func() { a.sendReports(ctx) })
	}
}

// Stop ends the background work. Requests that are still running go on from memory.
func (a *App) Stop() error {
	a.stopped.Do(func() {
		// From here on, a late request cannot start it.
		a.started.Do(func() {})
		if a.cancel != nil {
			a.cancel()
			a.background.Wait()
			a.process.deactivate(a)
		}
	})
	return nil
}

// Cleanup lets go of the shared state. Caddy also calls it after a failed Provision.
func (a *App) Cleanup() error {
	err := a.Stop()
	if a.directoryKey != "" {
		_, _ = directories.Delete(a.directoryKey) // its Destruct cannot fail
	}
	if a.process != nil {
		leaveProcess()
	}
	return err
}

var (
	_ caddy.App          = (*App)(nil)
	_ caddy.Provisioner  = (*App)(nil)
	_ caddy.CleanerUpper = (*App)(nil)
)
