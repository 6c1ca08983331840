package plugin

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/caddyauth"
)

// findGuards picks what may refuse a request from the rest of the dashboard's block. The dashboard is ordered
// before respond and handle, so that a site's catch-all does not hide it; but owners guard it with the same directives.
func (d *Dashboard) findGuards(path routePath) (guards caddyhttp.RouteList) {
	own := path.last()
	rest := caddyhttp.RouteList{{Handlers: own.Handlers[slices.Index(own.Handlers, caddyhttp.MiddlewareHandler(d))+1:]}}
	if !own.Terminal {
		rest = append(rest, path.later...)
	}
	for _, route := range rest {
		guard := caddyhttp.Route{Group: route.Group, MatcherSets: route.MatcherSets}
		for _, handler := range route.Handlers {
			// A terminal route is another site block.
			if !route.Terminal && (len(route.MatcherSets) > 0 && diverts(handler) || holdsRefusal(path.server, handler)) {
				guard.Handlers = append(guard.Handlers, handler)
			}
		}
		_ = guard.ProvisionHandlers(d.ctx, nil) // it has no module to load, and only chains the handlers
		guards = append(guards, guard)
	}
	return guards
}

// diverts reports whether a handler is a guard if it has a matcher, whatever it answers.
func diverts(handler caddyhttp.MiddlewareHandler) bool {
	switch handler.(type) {
	case *caddyhttp.StaticResponse, *caddyhttp.Subroute, *caddyhttp.Invoke:
		return true
	}
	return false
}

func holdsRefusal(server *caddyhttp.Server, handler caddyhttp.MiddlewareHandler) bool {
	var inner routeTable
	inner.add(routePath{server: server}, &caddyhttp.Route{Handlers: []caddyhttp.MiddlewareHandler{handler}}, nil)
	return slices.ContainsFunc(inner.paths, func(path routePath) bool { return slices.ContainsFunc(path.last().Handlers, refuses) })
}

func refuses(handler caddyhttp.MiddlewareHandler) bool {
	switch handler := handler.(type) {
	case *caddyhttp.StaticError, *caddyauth.Authentication:
		return true
	case *caddyhttp.StaticResponse:
		status, _ := strconv.Atoi(string(handler.StatusCode)) // the default is 200
		return handler.Abort || status >= http.StatusBadRequest
	}
	return false
}
