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

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/plugin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// request rebuilds as much of a request as Caddy's matchers read.
func request(ctx context.Context, v *visit.Visit, host string) *http.Request {
	target, err := url.ParseRequestURI(v.Target)
	if err != nil {
		target = &url.URL{Path: v.Target}
	}
	r := &http.Request{
		Method: v.Method, URL: target, RequestURI: v.Target, Host: host, Header: http.Header{},
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, RemoteAddr: netip.AddrPortFrom(v.Peer, 1).String(),
	}
	if v.UserAgent != "" { // most logs keep it apart from the other headers
		r.Header.Set(string(visit.UserAgent), v.UserAgent)
	}
	maps.Copy(r.Header, v.Header)
	if v.HTTPS {
		r.TLS = &tls.ConnectionState{HandshakeComplete: true, ServerName: host}
	}
	r = caddyhttp.PrepareRequest(r.WithContext(ctx), caddy.NewReplacer(), nil, new(caddyhttp.Server))
	plugin.ShowToMatchers(r, v)
	return r
}

// walk calls found with each handler that req meets, in Caddy's order, until it returns true.
func (n *node) walk(req *http.Request, groups map[string]bool, found func(*node) bool) (ended bool, err error) {
	if groups[n.route.Group] {
		return false, nil
	}
	if match, err := n.route.MatcherSets.AnyMatchWithError(req); err != nil || !match {
		return err != nil, err
	}
	if n.route.Group != "" {
		groups[n.route.Group] = true
	}
	if n.Handler != "" && found(n) {
		return true, nil
	}
	for _, child := range n.children {
		if ended, err := child.walk(req, groups, found); ended {
			return true, err
		}
	}
	return n.route.Terminal, nil
}

// serverFor returns the first server on which req meets a gate, and that gate.
func (r *Runner) serverFor(req *http.Request) (server *node, g *guard, err error) {
	for _, server := range r.servers {
		_, err := server.walk(req, map[string]bool{}, func(handler *node) bool {
			g = handler.guard
			return g != nil
		})
		if g != nil || err != nil {
			return server, g, err
		}
	}
	return nil, nil, nil
}

// robotsFor finds a site's robots.txt, if none was given, where the config alone can tell:
// in robots_file, under file_server's root, or in a respond directive.
func (r *Runner) robotsFor(ctx context.Context, g *guard, host string, https bool) (*site.Robots, error) {
	if r.robots != nil {
		return r.robots, nil
	}
	if g.handler.RobotsFile != "" {
		body, err := os.ReadFile(g.handler.RobotsFile)
		return site.NewRobots(body), err
	}
	v := &visit.Visit{Request: visit.Request{
		Method: http.MethodGet, Target: "/robots.txt", Header: http.Header{}, HTTPS: https, Peer: netip.MustParseAddr("192.0.2.1"),
	}}
	req := request(ctx, v, host)
	repl := req.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	servers := r.servers
	if server, _, _ := r.serverFor(req); server != nil {
		servers = []*node{server}
	}
	for _, server := range servers {
		root, source, rewritten := "", new(node), false
		_, err := server.walk(req, map[string]bool{}, func(s *node) bool {
			if s.Handler == "vars" || s.Handler == "file_server" {
				root = cmp.Or(repl.ReplaceAll(s.Root, ""), root)
				caddyhttp.SetVar(req.Context(), "root", root)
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
