package replay

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/plugin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// request rebuilds as much of a request as Caddy's matchers read.
func (c *config) request(ctx context.Context, v *visit.Visit, host string) *http.Request {
	target, err := url.ParseRequestURI(v.Target)
	if err != nil {
		target = &url.URL{Path: v.Target}
	}
	r := &http.Request{
		Method: v.Method, URL: target, RequestURI: v.Target, Host: host, Header: headerOf(v),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, RemoteAddr: netip.AddrPortFrom(v.Peer, 1).String(),
	}
	if v.HTTPS {
		r.TLS = &tls.ConnectionState{HandshakeComplete: true, ServerName: host}
	}
	r = caddyhttp.PrepareRequest(r.WithContext(ctx), caddy.NewReplacer(), nil, new(caddyhttp.Server))
	plugin.ShowToMatchers(r, v)
	return r
}

// walk calls found with each handler that r meets, in Caddy's order, until it returns true.
func walk(routes []route, r *http.Request, groups *[]string, found func(*step) bool) (ended bool, err error) {
	for i := range routes {
		route := &routes[i]
		if route.Group != "" && slices.Contains(*groups, route.Group) {
			continue
		}
		if match, err := route.matchers.AnyMatchWithError(r); err != nil {
			return true, err
		} else if !match {
			continue
		}
		if route.Group != "" {
			*groups = append(*groups, route.Group)
		}
		for j := range route.steps {
			if found(&route.steps[j]) {
				return true, nil
			}
			if ended, err := walk(route.steps[j].Routes, r, groups, found); ended {
				return true, err
			}
		}
		if route.Terminal {
			return true, nil
		}
	}
	return false, nil
}

// serverFor returns the routes of the first server on which r meets a gate, and that gate.
func (c *config) serverFor(r *http.Request) (routes []route, g *guard, err error) {
	for _, routes := range c.servers {
		_, err := walk(routes, r, new([]string), func(s *step) bool {
			g = s.guard
			return g != nil
		})
		if g != nil || err != nil {
			return routes, g, err
		}
	}
	return nil, nil, nil
}

// robotsFor finds a site's robots.txt where the config alone can tell: in
// robots_file, under file_server's root, or in a respond directive.
func (c *config) robotsFor(ctx context.Context, g *guard, host string, https bool) (*site.Robots, error) {
	if g.handler.RobotsFile != "" {
		body, err := os.ReadFile(g.handler.RobotsFile)
		return site.NewRobots(body), err
	}
	v := &visit.Visit{Request: visit.Request{
		Method: http.MethodGet, Target: "/robots.txt", Header: http.Header{}, HTTPS: https, Peer: netip.MustParseAddr("192.0.2.1"),
	}}
	r := c.request(ctx, v, host)
	repl := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	servers := c.servers
	if routes, _, _ := c.serverFor(r); routes != nil {
		servers = [][]route{routes}
	}
	for _, routes := range servers {
		root, source, rewritten := "", new(step), false
		_, err := walk(routes, r, new([]string), func(s *step) bool {
			if s.Handler == "vars" || s.Handler == "file_server" {
				root = cmp.Or(repl.ReplaceAll(s.Root, ""), root)
				caddyhttp.SetVar(r.Context(), "root", root)
			}
			source, rewritten = s, rewritten || s.Handler == "rewrite"
			return s.Handler == "file_server" || s.Handler == "static_response" || s.Handler == "reverse_proxy"
		})
		switch {
		case err != nil:
			return nil, err
		case source.Handler == "static_response":
			return site.NewRobots([]byte(source.Body)), nil
		case source.Handler == "file_server":
			// Where there is no such file, a rewrite may hand the request to PHP, which makes one up.
			if _, err := os.Stat(filepath.Join(root, "robots.txt")); err == nil || !rewritten {
				return robotsUnder(cmp.Or(root, "."))
			}
		}
	}
	return nil, fmt.Errorf("the config does not hold the robots.txt of %s, which only the running site can serve; give a copy with --robots", host)
}

// robotsUnder tells a site without the file from a root that is not on this machine.
func robotsUnder(root string) (*site.Robots, error) {
	if _, err := os.Stat(root); err != nil {
		return nil, fmt.Errorf("the site's root cannot be read (%w); give its robots.txt with --robots", err)
	}
	body, err := os.ReadFile(filepath.Join(root, "robots.txt"))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return site.NewRobots(body), err
}

// headerOf gives matchers the User-Agent, which most logs keep apart from the other headers.
func headerOf(v *visit.Visit) http.Header {
	header := http.Header{}
	if v.UserAgent != "" {
		header.Set(string(visit.UserAgent), v.UserAgent)
	}
	maps.Copy(header, v.Header)
	return header
}
