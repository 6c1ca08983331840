// Package plugin holds the Caddy modules: the app, the handler, the matcher, the
// dashboard and the admin routes. It is only glue: it hands Caddy's requests to
// package gate, and turns verdicts into placeholders, logs, metrics and events.
package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"github.com/caddyserver/certmagic"
	"golang.org/x/time/rate"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/directory"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/lru"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/pass"
)

// App holds what all gates share. A config need not mention it.
type App struct {
	// Options for every gate. A site's own lists add to these, and its other options override them.
	Defaults GateOptions `json:"defaults,omitzero"`

	ProofOptions

	// An ASN database in MaxMind's format, which is read again when it changes. With it
	// reports name networks, and the matcher gatekeeper_network works.
	NetworkDB string `json:"network_db,omitempty"`

	// Where bans and the like are kept. Default: a file in Caddy's data directory.
	Store Store `json:"store,omitzero"`

	// Sizes the tables of addresses, each of which holds a share of this many. Past that
	// the least recently seen are forgotten; bans stay. Default: 250000.
	MaxClients int `json:"max_clients,omitempty"`

	// Sends the traffic report on a schedule.
	Report Report `json:"report,omitzero"`

	// Truncates people's addresses in this module's logs and reports.
	Anonymize bool `json:"anonymize,omitempty"`

	ctx          caddy.Context
	log          *logbook
	storage      certmagic.Storage
	events       *caddyevents.App
	process      *process
	directory    *directory.Directory
	admin        *admin.Service
	networks     *network.DB // nil without NetworkDB
	board        *finding.Board
	key          atomic.Pointer[pass.Key]
	keyAttempts  rate.Sometimes
	routeTable   routeTable
	trusted      *lru.Table[trustQuestion, bool] // which addresses Caddy's servers trust
	ownAddresses []netip.Addr

	started sync.Once
	stop    func() // nil until it has started
}

// CaddyModule returns the Caddy module information.
func (*App) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "gatekeeper", New: func() caddy.Module { return new(App) }}
}

// Check says what is wrong with the settings, short of their placeholders' values and the files that they name.
func (a *App) Check() error {
	const mostClients = 100_000_000
	if a.MaxClients < 0 || a.MaxClients > mostClients {
		return fmt.Errorf("bad max_clients; accepted: a whole number from 1 to %d", mostClients)
	}
	if a.Report != (Report{}) && a.Report.To == "" && a.Report.Webhook == "" {
		return errors.New("report has nowhere to go; accepted: to DIR, webhook URL, or both")
	}
	if err := a.Defaults.Check(); err != nil {
		return fmt.Errorf("defaults: %w", err)
	}
	return cmp.Or(a.Store.check(), a.Report.Check(), a.checkDirectory())
}

// Provision checks the config. It opens nothing and starts nothing, because
// `caddy validate` runs it beside a live server.
func (a *App) Provision(ctx caddy.Context) error {
	a.ctx, a.log, a.storage = ctx, newLogbook(ctx.Logger()), ctx.Storage()
	a.trusted, a.ownAddresses, a.keyAttempts.Interval = newTrustTable(), ownAddresses(), time.Minute
	a.board = finding.NewBoard(a.log.sampled)
	err := cmp.Or(
		expand("store file", &a.Store.Path), expand("store redis", &a.Store.URL),
		expand("report to", &a.Report.To), expand("report webhook", &a.Report.Webhook),
	)
	if err := cmp.Or(err, a.Check()); err != nil {
		return err
	}
	if a.Store, err = a.Store.resolve(); err != nil {
		return err
	}
	if a.networks, err = a.OpenNetworks(); err != nil {
		return err
	}
	events, err := ctx.App("events")
	if err != nil {
		return fmt.Errorf("getting the events app: %w", err)
	}
	a.events = events.(*caddyevents.App)
	if err := a.inherit(runningApp.Load()); err != nil {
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

// OpenNetworks reads the file that NetworkDB names. Without one it returns nil.
func (a *App) OpenNetworks() (*network.DB, error) {
	if err := expand("network_db", &a.NetworkDB); err != nil || a.NetworkDB == "" {
		return nil, err
	}
	db, err := network.Open(a.NetworkDB)
	if err != nil {
		return nil, fmt.Errorf("network_db: %w", err)
	}
	return db, nil
}

func hasPlaceholder(s string) bool {
	return caddy.NewEmptyReplacer().ReplaceAll(s, "") != s
}

// expand fills in global placeholders. Its error names an empty one, never the value around it.
func expand(option string, value *string) (err error) {
	if *value, err = caddy.NewReplacer().ReplaceOrErr(*value, true, false); err != nil {
		return fmt.Errorf("%s: %w", option, err)
	}
	return nil
}

var (
	_ caddy.App          = (*App)(nil)
	_ caddy.Provisioner  = (*App)(nil)
	_ caddy.CleanerUpper = (*App)(nil)
)
