// Package gatekeeper makes a site's robots.txt binding, for a Go program without Caddy. See [Middleware].
package gatekeeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/felixge/httpsnoop"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/directory"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/gate"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/optout"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/pass"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/proxychain"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// Config configures [Middleware]. The zero value is the default gate. A field
// that is named like one of the Caddy module's options means the same.
type Config struct {
	// Observe refuses nobody, and only logs what would have been refused.
	Observe bool
	// Strict sets every reason to block.
	Strict bool
	// On sets single reasons to "block", "flag" or "off", such as {"heavy": "block"}.
	On map[string]string
	// Traps are paths that ban whoever asks for them; * stands for any text.
	Traps []string
	// OptOut closes the site to the known bots of these purposes, such as "ai-training", in robots.txt too.
	OptOut []string
	// Allow, if set, picks the requests that are served whatever else applies.
	Allow func(*http.Request) bool

	// RobotsFile holds the rules. Default: what the handler serves at /robots.txt.
	RobotsFile string
	// Contact and FeedURL are shown in refusals.
	Contact, FeedURL string

	// TrustedProxies may name their client in X-Forwarded-For, and its scheme in X-Forwarded-Proto.
	TrustedProxies []netip.Prefix
	// Resolvers are the DNS servers to ask, as IP or IP:port. Default: the system's.
	Resolvers []string
	// NoCatalogDownloads keeps the built-in crawlers' address lists and keys from being fetched.
	NoCatalogDownloads bool

	// Logger is told of refusals, bans, swarms, overloads and faults in the set-up. Default: slog.Default().
	Logger *slog.Logger
}

// Middleware puts the gate in front of next. Its bans and passes are kept in
// memory, and its background work ends with ctx.
func Middleware(ctx context.Context, next http.Handler, config Config) (http.Handler, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	p, err := config.policy()
	if err != nil {
		return nil, err
	}
	catalog, err := agent.NewCatalog()
	if err != nil {
		return nil, err
	}
	const verifyTimeout = 2 * time.Second
	verifier, err := verify.New(verify.Options{
		Resolvers: config.Resolvers, NoCatalogDownloads: config.NoCatalogDownloads, Timeout: verifyTimeout, Logger: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	memory, key := ledger.New(ledger.DefaultMaxClients, config.Logger), pass.NewKey()
	sites := site.NewCache(site.CacheOptions{
		Refresh: site.DefaultRefresh, File: config.RobotsFile, Amend: optout.For(catalog, p.OptOut), IgnoredTraps: p.IgnoredTraps,
		Wildcard: func(string) string { return site.AnyHost },
		Ledger:   memory, Board: finding.NewBoard(config.Logger), Now: time.Now, Logger: config.Logger,
	})
	g := gate.New(gate.Parts{
		Policy: p, Directory: directory.New(catalog, verifier), Ledger: memory, Sites: sites, Monitor: gate.NewMonitor(),
		PassKey: func() *pass.Key { return key }, VerifyTimeout: verifyTimeout, Episodes: config.logEpisode,
	})
	go func() {
		defer verifier.Close()
		defer sites.Close()
		for ticks := time.Tick(time.Second); ; {
			select {
			case now := <-ticks:
				g.Monitor.Tick(now, g.Episodes)
			case <-ctx.Done():
				return
			}
		}
	}()
	return &middleware{Config: config, next: next, gate: g}, nil
}

func (c *Config) logEpisode(stage episode.Stage, e episode.Episode) {
	switch stage {
	case episode.Began:
		c.Logger.Warn(string(e.Kind)+" began", "site", e.Site, "lane", e.Lane, "observed", e.Observed)
	case episode.Ended:
		c.Logger.Info(string(e.Kind)+" ended", "site", e.Site, "lane", e.Lane, "addresses", e.Addresses, "stopped", e.Stopped, "asked", e.Asked, "passed", e.Passed)
	default:
	}
}

func (c *Config) policy() (*policy.Policy, error) {
	optOut, err := policy.Parse[[]agent.Purpose](c.OptOut)
	if err != nil {
		return nil, fmt.Errorf("OptOut: %w", err)
	}
	options := policy.Options{Observe: c.Observe, Strict: c.Strict, Traps: c.Traps, OptOut: optOut, Contact: c.Contact, FeedURL: c.FeedURL}
	for why, action := range c.On {
		if err := options.SetAction(why, action); err != nil {
			return nil, err
		}
	}
	if c.RobotsFile != "" {
		if _, err := site.ReadFile(c.RobotsFile); err != nil {
			return nil, fmt.Errorf("RobotsFile: %w", err)
		}
	}
	return policy.New(options)
}

type middleware struct {
	Config
	next    http.Handler
	gate    *gate.Gate
	proxies proxychain.Watch
}

func (m *middleware) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if own := site.OwnFetchOf(r); own != nil {
		if own.MeetGate(w) {
			m.next.ServeHTTP(w, r)
		}
		return
	}
	v := &visit.Visit{Request: visit.Request{Time: time.Now(), Host: r.Host, Method: r.Method, UserAgent: r.UserAgent(), Header: r.Header}}
	m.findClient(r, v)
	v.SetConnection(r.TLS)
	v.SetTarget(r.RequestURI, r.URL)
	m.proxies.Mark(v, m.gate.Directory, m.gate.Ledger)
	_ = m.gate.Handle(&httpExchange{m, r}, w, r, v) // its only errors are the exchange's, and this one has none
}

func (m *middleware) findClient(r *http.Request, v *visit.Visit) {
	trusted := func(addr netip.Addr) bool {
		return slices.ContainsFunc(m.TrustedProxies, func(proxy netip.Prefix) bool { return proxy.Contains(addr) })
	}
	v.Peer = clientip.ParseAddr(r.RemoteAddr)
	if v.Proxied = trusted(v.Peer); v.Proxied {
		var found bool
		v.Peer, found = clientip.Forwarded(v.Peer, r.Header, []string{clientip.ForwardedFor}, trusted)
		v.UntrustedAddr = !found
	}
}

// httpExchange implements gate.Server.
type httpExchange struct {
	*middleware
	r *http.Request
}

func (x *httpExchange) Answering(*visit.Visit) error { return nil }

func (x *httpExchange) Robots(v *visit.Visit) site.Source {
	return site.Ask(x.middleware, x.r, v.Site.Name, v.HTTPS, x.RobotsFile)
}

func (x *httpExchange) Match(*visit.Visit) (gate.Matched, error) {
	if x.Allow != nil && x.Allow(x.r) {
		return gate.Matched{Override: decide.Allowed}, nil
	}
	return gate.Matched{}, nil
}

func (x *httpExchange) Decided(v *visit.Visit) {
	x.proxies.See(v, x.gate.Directory, func(proxies []netip.Addr) {
		if len(proxies) > 0 {
			x.Logger.Warn("requests come through proxies that TrustedProxies leaves out, so no client is judged by its address", "proxies", proxies)
		}
	})
	if v.Recorded {
		x.Logger.Info("request "+v.Outcome.String(), "site", v.Site.Name, "address", v.Peer, "reason", v.Reason.String(), "id", v.ID.String(),
			"uri", text.Loggable(v.ShownURL()), "user_agent", text.Loggable(v.UserAgent))
	}
	if ban := v.NewBan; ban != nil && ban.Origin == ledger.Automatic {
		x.Logger.Info("address banned", "address", clientip.String(ban.Prefix), "site", ban.Site, "until", ban.Until)
	}
}

func (x *httpExchange) Next(w http.ResponseWriter, r *http.Request, v *visit.Visit) error {
	sent := time.Now()
	write := func(next httpsnoop.WriteFunc) httpsnoop.WriteFunc {
		return func(p []byte) (int, error) {
			// This is the type that net/http will give a response whose handler names none, as many in Go programs do.
			if v.ContentType == "" {
				v.ContentType = http.DetectContentType(p)
			}
			v.FirstByte(http.StatusOK, w.Header(), sent)
			n, err := next(p)
			v.Bytes += int64(n)
			return n, err
		}
	}
	x.next.ServeHTTP(httpsnoop.Wrap(w, httpsnoop.Hooks{
		Write: write,
		WriteHeader: func(next httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc {
			return func(status int) {
				v.FirstByte(status, w.Header(), sent)
				next(status)
			}
		},
		ReadFrom: func(next httpsnoop.ReadFromFunc) httpsnoop.ReadFromFunc {
			return func(from io.Reader) (int64, error) {
				// The start goes through write. The rest keeps sendfile within reach.
				const sniffed = 512
				start, err := io.CopyN(writerFunc(write(w.Write)), from, sniffed)
				if errors.Is(err, io.EOF) {
					return start, nil
				} else if err != nil {
					return start, err
				}
				rest, err := next(from)
				v.Bytes += rest
				return start + rest, err
			}
		},
	}), r)
	v.Took = time.Since(v.Time)
	return nil
}

type writerFunc httpsnoop.WriteFunc

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
