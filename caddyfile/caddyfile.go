// Package caddyfile turns the gatekeeper directives and global option into Caddy's JSON config.
// Importing it registers them; the module's root package does that.
package caddyfile

import "github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

func init() {
	httpcaddyfile.RegisterGlobalOption("gatekeeper", parseGlobal)

	// Before redirects, rewrites and authentication, so that it sees every request as it was sent.
	httpcaddyfile.RegisterDirective("gatekeeper", parseDirective)
	httpcaddyfile.RegisterDirectiveOrder("gatekeeper", httpcaddyfile.Before, "redir")

	// After authentication, and before a catch-all handle block can take the request.
	httpcaddyfile.RegisterHandlerDirective("gatekeeper_dashboard", parseDashboard)
	httpcaddyfile.RegisterDirectiveOrder("gatekeeper_dashboard", httpcaddyfile.Before, "templates")
}
