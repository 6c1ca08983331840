package rig

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

// Handler is what serves a site.
type Handler uint8

// The handlers.
const (
	Respond Handler = iota // "ok"
	Files                  // HTML pages, from files
	Proxy                  // the same pages, from the rig's upstream
)

// Config is a Caddy whose sites serve a robots.txt, and pages.
// The zero value is bare Caddy with one site.
type Config struct {
	Serves  Handler
	TLS     bool
	Gated   bool
	Cgit    *Cgit    // serves the pages, in place of Serves
	Instead string   // a directive to run where the gate would, if there is none
	Global  string   // lines for the gate's global block
	Site    string   // lines for each site's gate
	Hosts   []string // one site each; default: traffic.Host
	Robots  string   // default: traffic.Robots
	Env     []string
}

// Bare is the same Caddy without the gate.
func (c Config) Bare() Config {
	c.Gated = false
	return c
}

const globalOptions = `{
	admin unix/%s
	persist_config off
	auto_https off
	default_bind 127.0.0.1
	servers {
		protocols h1
		trusted_proxies static 127.0.0.1/32
		trusted_proxies_strict
	}
	%s
}
`

func (r *Rig) caddyfile(c Config, adminSocket, port string) string {
	app, gate := "", c.Instead
	if c.Gated {
		app = fmt.Sprintf("gatekeeper {\nresolvers %s\ncatalog_downloads off\n%s\n}", r.Resolver.server.PacketConn.LocalAddr(), c.Global)
		if gate = "gatekeeper"; c.Site != "" {
			gate += " {\n" + c.Site + "\n}"
		}
	}
	if c.Hosts == nil {
		c.Hosts = []string{traffic.Host}
	}
	var file strings.Builder
	fmt.Fprintf(&file, globalOptions, adminSocket, app)
	scheme, handlers := "http", [...]string{
		Respond: "respond /robots.txt `" + cmp.Or(c.Robots, traffic.Robots) + "`\nrespond ok",
		Files:   "root " + r.Site.root + "\nfile_server",
		Proxy:   "reverse_proxy " + r.Site.upstream.Listener.Addr().String(),
	}[c.Serves]
	if c.Cgit != nil {
		handlers = c.Cgit.handlers(r.Site.root)
	}
	if c.TLS {
		scheme, handlers = "https", handlers+"\ntls "+r.Site.pem+" "+r.Site.pem
	}
	for _, host := range c.Hosts {
		fmt.Fprintf(&file, "%s://%s:%s {\n%s\n%s\n}\n", scheme, host, port, gate, handlers)
	}
	return file.String()
}

// JSON is a config in Caddy's own format, for code that runs without a server.
func (r *Rig) JSON(c Config) ([]byte, error) {
	cmd := r.Caddy("adapt", "--adapter", "caddyfile", "--config", "-")
	cmd.Stdin = strings.NewReader(r.caddyfile(c, r.Dir+"/admin", "8080"))
	return Output(cmd)
}
