package replay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/directory"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/network"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/plugin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// config is the part of a Caddy config that says which gate a request meets, and
// where a site's robots.txt lies. Only matchers are loaded; no handler ever runs.
type config struct {
	app     plugin.App
	servers [][]route // nil for the default gate
	guards  []*guard
	hosts   []string
	proxies []netip.Prefix // that any of its servers trusts

	Directory *directory.Directory
	networks  *network.DB
	ctx       caddy.Context
	cancel    context.CancelFunc
}

type route struct {
	Match    caddyhttp.RawMatcherSets `json:"match" caddy:"namespace=http.matchers"`
	Handle   []json.RawMessage        `json:"handle"`
	Group    string                   `json:"group"`
	Terminal bool                     `json:"terminal"`

	matchers caddyhttp.MatcherSets
	steps    []step
}

// step is a handler, with the fields of those kinds that matter here.
type step struct {
	Handler string  `json:"handler"`
	Routes  []route `json:"routes"` // subroute
	Name    string  `json:"name"`   // invoke
	Root    string  `json:"root"`   // vars, file_server
	Body    string  `json:"body"`   // static_response

	guard *guard
}

type httpServer struct {
	Routes      []route          `json:"routes"`
	NamedRoutes map[string]route `json:"named_routes"`
	// Only the static source has ranges; any other would have to be downloaded.
	TrustedProxies struct {
		Ranges []string `json:"ranges"`
	} `json:"trusted_proxies"`
}

// load takes nil for the default gate. The caller closes c, after an error too.
func (c *config) load(raw []byte, proof verify.Options) (err error) {
	if raw == nil {
		g := &guard{handler: new(plugin.Handler)}
		if g.policy, err = policy.New(policy.Options{}); err != nil {
			return err
		}
		c.guards = []*guard{g}
		c.Directory, err = c.app.NewDirectory(proof)
		return err
	}
	var whole struct {
		Apps struct {
			Gatekeeper json.RawMessage `json:"gatekeeper"`
			HTTP       struct {
				Servers map[string]httpServer `json:"servers"`
			} `json:"http"`
		} `json:"apps"`
	}
	if err := json.Unmarshal(raw, &whole); err != nil {
		return err
	}
	if whole.Apps.Gatekeeper != nil {
		if err := caddy.StrictUnmarshalJSON(whole.Apps.Gatekeeper, &c.app); err != nil {
			return fmt.Errorf("the gatekeeper app: %w", err)
		}
	}
	// An empty config, so that nothing of the owner's is opened, such as a log or a store.
	base, err := caddy.ProvisionContext(&caddy.Config{})
	if err != nil {
		return err
	}
	if c.networks, err = c.app.OpenNetworks(); err != nil {
		return err
	}
	if c.Directory, err = c.app.NewDirectory(proof); err != nil {
		return err
	}
	c.ctx, c.cancel = caddy.NewContext(plugin.WithSources(base, c.Directory, c.networks))
	for _, name := range slices.Sorted(maps.Keys(whole.Apps.HTTP.Servers)) {
		s := whole.Apps.HTTP.Servers[name]
		if err := errors.Join(c.loadRoutes(s.Routes, s.NamedRoutes, 0), c.trust(s.TrustedProxies.Ranges)); err != nil {
			return err
		}
		c.servers = append(c.servers, s.Routes)
	}
	if len(c.guards) == 0 {
		return errors.New("the config has no gatekeeper directive; add one, or use --robots alone for the default gate")
	}
	return nil
}

func (c *config) trust(ranges []string) error {
	for _, text := range ranges {
		prefix, err := caddyhttp.CIDRExpressionToPrefix(text)
		if err != nil {
			return fmt.Errorf("trusted_proxies: %w", err)
		}
		c.proxies = append(c.proxies, prefix)
	}
	return nil
}

func (c *config) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(c.proxies, func(proxy netip.Prefix) bool { return proxy.Contains(addr) })
}

func (c *config) close() {
	if c.cancel != nil {
		c.cancel()
	}
	if c.Directory != nil {
		c.Directory.Verifier.Close()
	}
}

func (c *config) loadRoutes(routes []route, named map[string]route, depth int) error {
	const maxDepth = 64
	if depth > maxDepth {
		return errors.New("the config's named routes invoke one another without end")
	}
	for i := range routes {
		r := &routes[i]
		loaded, err := c.ctx.LoadModule(r, "Match")
		if err == nil {
			err = r.matchers.FromInterface(loaded)
		}
		if err != nil {
			return fmt.Errorf("loading a matcher: %w", err)
		}
		guards := len(c.guards)
		for _, raw := range r.Handle {
			s, err := c.loadStep(raw, named, depth)
			if err != nil {
				return err
			}
			r.steps = append(r.steps, s)
		}
		if len(c.guards) > guards {
			c.noteHosts(r.matchers)
		}
	}
	return nil
}

func (c *config) loadStep(raw json.RawMessage, named map[string]route, depth int) (s step, err error) {
	// Another kind of handler may use these field names for other types; its name is still read.
	if err := json.Unmarshal(raw, &s); err != nil && s.Handler == "subroute" {
		return s, err
	}
	switch s.Handler {
	case "gatekeeper":
		s.guard = &guard{handler: new(plugin.Handler)}
		if err := json.Unmarshal(raw, s.guard.handler); err != nil {
			return s, fmt.Errorf("a gatekeeper handler: %w", err)
		}
		c.guards = append(c.guards, s.guard)
		s.guard.policy, err = s.guard.handler.Prepare(c.ctx, c.app.Defaults)
	case "invoke":
		s.Routes = []route{named[s.Name]}
		fallthrough
	case "subroute":
		err = c.loadRoutes(s.Routes, named, depth+1)
	default:
		s.Routes = nil
	}
	return s, err
}

func (c *config) noteHosts(sets caddyhttp.MatcherSets) {
	for _, matcher := range slices.Concat(sets...) {
		if hosts, ok := matcher.(*caddyhttp.MatchHost); ok {
			for _, host := range *hosts {
				if host = strings.ToLower(host); !slices.Contains(c.hosts, host) {
					c.hosts = append(c.hosts, host)
				}
			}
		}
	}
}
