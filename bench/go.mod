module github.com/caddygatekeeper/caddy-gatekeeper/bench

go 1.26.8

require (
	github.com/caddygatekeeper/caddy-gatekeeper v0.0.0
	github.com/temoto/robotstxt v1.1.2
)

replace github.com/caddygatekeeper/caddy-gatekeeper => ../
