package replay

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/plugin"
)

// config is the part of a Caddy config that says which gate a request meets, and where a site's robots.txt lies.
type config struct {
	Apps struct {
		Gatekeeper json.RawMessage
		HTTP       struct{ Servers map[string]server }
	}
}

type server struct {
	Routes      []json.RawMessage
	NamedRoutes map[string]json.RawMessage `json:"named_routes"`
	// Only the static source has ranges; any other would have to be downloaded.
	TrustedProxies struct{ Ranges []string } `json:"trusted_proxies"`
}

// node is a server, a route or a handler. Only matchers are loaded; no handler ever runs.
type node struct {
	route    caddyhttp.Route // empty for the other two, and so matches every request
	children []*node
	guard    *guard

	// The fields of those kinds of handler that matter here.
	Handler string
	Routes  []json.RawMessage // subroute
	Name    string            // invoke
	Root    string            // vars, file_server
	Body    string            // static_response
}

func (r *Runner) loadServers(servers map[string]server) error {
	// An empty config, so that nothing of the owner's is opened, such as a log or a store.
	base, err := caddy.ProvisionContext(&caddy.Config{})
	if err != nil {
		return err
	}
	r.modules, r.unload = caddy.NewContext(plugin.WithSources(base, r.Directory, r.networks))
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		s, root := servers[name], new(node)
		if err := r.loadChildren(root, s.Routes, &s, 0); err != nil {
			return err
		}
		r.servers = append(r.servers, root)
		for _, text := range s.TrustedProxies.Ranges {
			prefix, err := caddyhttp.CIDRExpressionToPrefix(text)
			if err != nil {
				return fmt.Errorf("trusted_proxies: %w", err)
			}
			r.proxies = append(r.proxies, prefix)
		}
	}
	if len(r.guards) == 0 {
		return errors.New("the config has no gatekeeper directive; add one, or use --robots alone for the default gate")
	}
	return nil
}

func (r *Runner) loadChildren(parent *node, children []json.RawMessage, s *server, depth int) error {
	const maxDepth = 128
	if depth > maxDepth {
		return errors.New("the config's named routes invoke one another without end")
	}
	guards := len(r.guards)
	for _, raw := range children {
		n := new(node)
		below, err := r.loadNode(n, raw, s)
		if err == nil {
			err = r.loadChildren(n, below, s, depth+1)
		}
		if err != nil {
			return err
		}
		parent.children = append(parent.children, n)
	}
	if len(r.guards) > guards {
		r.noteHosts(parent.route.MatcherSets)
	}
	return nil
}

// loadNode returns the node's children.
func (r *Runner) loadNode(n *node, raw json.RawMessage, s *server) ([]json.RawMessage, error) {
	// Another kind of handler may use these field names for other types; its name is still read.
	switch err := json.Unmarshal(raw, n); n.Handler {
	case "":
		if err := json.Unmarshal(raw, &n.route); err != nil {
			return nil, err
		}
		return n.route.HandlersRaw, n.route.ProvisionMatchers(r.modules)
	case "subroute":
		return n.Routes, err
	case "invoke":
		if named, ok := s.NamedRoutes[n.Name]; ok {
			return []json.RawMessage{named}, nil
		}
	case "gatekeeper":
		n.guard = &guard{handler: new(plugin.Handler)}
		if err := json.Unmarshal(raw, n.guard.handler); err != nil {
			return nil, fmt.Errorf("a gatekeeper handler: %w", err)
		}
		n.guard.policy, err = n.guard.handler.Prepare(r.modules, r.app.Defaults)
		r.guards = append(r.guards, n.guard)
		return nil, err
	}
	return nil, nil
}

func (r *Runner) noteHosts(sets caddyhttp.MatcherSets) {
	for _, host := range plugin.HostsOf(sets...) {
		if host = strings.ToLower(host); !slices.Contains(r.hosts, host) {
			r.hosts = append(r.hosts, host)
		}
	}
}
