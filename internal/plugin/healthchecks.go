package plugin

import (
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
)

// spareHealthChecks keeps the gate's own requests out of a proxy's passive health checks.
func spareHealthChecks(proxy *reverseproxy.Handler) {
	if _, done := proxy.LoadBalancing.SelectionPolicy.(uncountedSelector); done || proxy.HealthChecks == nil || proxy.HealthChecks.Passive == nil {
		return
	}
	balancing := *proxy.LoadBalancing
	balancing.SelectionPolicy = uncountedSelector{balancing.SelectionPolicy}
	proxy.LoadBalancing = &balancing
}

// uncountedSelector gives the gate's own request a copy of the upstream, with counters of
// failures and requests that nobody reads. Other requests get what the owner's policy picks.
type uncountedSelector struct{ reverseproxy.Selector }

func (s uncountedSelector) Select(pool reverseproxy.UpstreamPool, r *http.Request, w http.ResponseWriter) *reverseproxy.Upstream {
	upstream := s.Selector.Select(pool, r, w)
	if site.OwnFetchOf(r) == nil || len(pool) == 0 {
		return upstream
	}
	if upstream == nil {
		// All are full or held to be down, and a busy site needs its rules most.
		upstream = pool[0]
	}
	return &reverseproxy.Upstream{Host: new(reverseproxy.Host), Dial: upstream.Dial}
}
