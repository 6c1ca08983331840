// Command caddy is a standard Caddy with the gatekeeper module built in.
package main

import (
	_ "time/tzdata" // as in Caddy's own program, for systems and images that have no zone files

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/caddygatekeeper/caddy-gatekeeper"
)

func main() {
	caddycmd.Main()
}
