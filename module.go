// Package caddygatekeeper makes a site's robots.txt binding in Caddy.
// Importing it registers the modules, the Caddyfile directives and the commands.
package caddygatekeeper

import (
	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"

	_ "github.com/caddygatekeeper/caddy-gatekeeper/caddyfile" // registers the directives
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/cli"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/plugin"
)

func init() {
	caddy.RegisterModule(new(plugin.App))
	caddy.RegisterModule(new(plugin.Handler))
	caddy.RegisterModule(new(plugin.Dashboard))
	caddy.RegisterModule(new(plugin.MatchBot))
	caddy.RegisterModule(new(plugin.MatchList))
	caddy.RegisterModule(new(plugin.MatchNetwork))
	caddy.RegisterModule(plugin.MatchHandshake{})
	caddy.RegisterModule(plugin.Admin{})
	caddycmd.RegisterCommand(cli.Command())
}
