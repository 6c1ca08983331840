package plugin

import (
	"context"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
)

// routeTable lists every route of the servers that have a gate or a dashboard.
type routeTable struct {
	once    sync.Once
	servers []*caddyhttp.Server
	paths   []routePath                    // in Caddy's order
	hosts   map[*caddyhttp.Server][]string // the patterns of all host matchers
}

// routePath is a route, after those that lead to it.
type routePath struct {
	server *caddyhttp.Server
	routes []*caddyhttp.Route
	later  caddyhttp.RouteList // what follows the last route in its block
}

func (p routePath) last() *caddyhttp.Route { return p.routes[len(p.routes)-1] }

// watchRoutes is called while Caddy provisions a server. Caddy has no hook for when the routes are
// whole and not yet in use, so its first connection waits for the table, if this app has not made it by then.
func (a *App) watchRoutes(server *caddyhttp.Server) {
	if slices.Contains(a.routeTable.servers, server) {
		return
	}
	a.routeTable.servers = append(a.routeTable.servers, server)
	server.RegisterConnContext(func(ctx context.Context, _ net.Conn) context.Context {
		a.routes()
		return ctx
	})
}

// routes makes the table on its first call. It must not be called during provisioning.
func (a *App) routes() *routeTable {
	t := &a.routeTable
	t.once.Do(func() {
		for _, server := range t.servers {
			t.addAll(routePath{server: server}, server.Routes)
			if server.Errors != nil {
				t.addAll(routePath{server: server}, server.Errors.Routes)
			}
		}
		t.hosts = map[*caddyhttp.Server][]string{}
		for _, path := range t.paths {
			t.hosts[path.server] = append(t.hosts[path.server], HostsOf(path.last().MatcherSets...)...)
			a.warnOfDoubleGate(path)
			for _, dashboard := range handlersOf[*Dashboard](path) {
				dashboard.guards = dashboard.findGuards(path)
			}
			for _, proxy := range handlersOf[*reverseproxy.Handler](path) {
				spareHealthChecks(proxy)
			}
		}
	})
	return t
}

func (t *routeTable) addAll(outer routePath, routes caddyhttp.RouteList) {
	for i := range routes {
		t.add(outer, &routes[i], routes[i+1:])
	}
}

func (t *routeTable) add(outer routePath, route *caddyhttp.Route, later caddyhttp.RouteList) {
	if route == nil || slices.Contains(outer.routes, route) { // a named route may be missing, or invoke itself
		return
	}
	path := routePath{outer.server, append(slices.Clip(outer.routes), route), later}
	t.paths = append(t.paths, path)
	for _, handler := range route.Handlers {
		switch handler := handler.(type) {
		case *caddyhttp.Subroute:
			t.addAll(path, handler.Routes)
			if handler.Errors != nil {
				t.addAll(path, handler.Errors.Routes)
			}
		case *caddyhttp.Invoke:
			t.add(path, path.server.NamedRoutes[handler.Name], nil)
		case *reverseproxy.Handler:
			for _, response := range handler.HandleResponse {
				t.addAll(path, response.Routes)
			}
		}
	}
}

// handlersOf returns the handlers of one type in the path's last route.
func handlersOf[T caddyhttp.MiddlewareHandler](path routePath) (found []T) {
	for _, handler := range path.last().Handlers {
		if handler, ok := handler.(T); ok {
			found = append(found, handler)
		}
	}
	return found
}

// HostsOf returns the patterns of the sets' host matchers.
func HostsOf(sets ...caddyhttp.MatcherSet) (patterns []string) {
	for _, matcher := range slices.Concat(sets...) {
		if hosts, ok := matcher.(*caddyhttp.MatchHost); ok {
			patterns = append(patterns, *hosts...)
		}
	}
	return patterns
}

// hostMatch is how closely routes name a host.
type hostMatch uint8

const (
	otherHost hostMatch = iota
	anyHost
	byWildcard
	byName
)

// match goes by the host matchers alone.
func (p routePath) match(host string) hostMatch {
	r := (&http.Request{Host: host}).WithContext(context.WithValue(context.Background(), caddy.ReplacerCtxKey, caddy.NewReplacer()))
	closest := anyHost
	for _, route := range p.routes {
		found := otherHost
		for _, set := range route.MatcherSets {
			found = max(found, matchHost(HostsOf(set), r))
		}
		if found == otherHost && len(route.MatcherSets) > 0 {
			return otherHost
		}
		closest = max(closest, found)
	}
	return closest
}

func matchHost(patterns []string, r *http.Request) (found hostMatch) {
	if len(patterns) == 0 {
		return anyHost
	}
	for _, pattern := range patterns {
		if (caddyhttp.MatchHost{pattern}).Match(r) {
			if !strings.Contains(pattern, "*") {
				return byName
			}
			found = byWildcard
		}
	}
	return found
}
