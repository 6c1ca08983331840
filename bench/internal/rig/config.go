package rig

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

// Config is a Caddy whose sites serve a robots.txt, and "ok" everywhere else.
// The zero value is bare Caddy with one site.
type Config struct {
	Gated   bool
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
	for _, host := range c.Hosts {
		fmt.Fprintf(&file, "http://%s:%s {\n%s\nrespond /robots.txt `%s`\nrespond ok\n}\n", host, port, gate, cmp.Or(c.Robots, traffic.Robots))
	}
	return file.String()
}

// JSON is a config in Caddy's own format, for code that runs without a server.
func (r *Rig) JSON(c Config) ([]byte, error) {
	cmd := r.Caddy("adapt", "--adapter", "caddyfile", "--config", "-")
	cmd.Stdin = strings.NewReader(r.caddyfile(c, r.Dir+"/admin", "8080"))
	return Output(cmd)
}
