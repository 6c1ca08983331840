module github.com/caddygatekeeper/caddy-gatekeeper/bench

go 1.26.8

require (
	github.com/miekg/dns v1.1.73
	github.com/caddygatekeeper/caddy-gatekeeper v0.0.0
	github.com/temoto/robotstxt v1.1.2
	golang.org/x/sys v0.50.0
)

require (
	github.com/stretchr/testify v1.12.1 // indirect
	golang.org/x/net v0.60.0 // indirect
)

replace github.com/caddygatekeeper/caddy-gatekeeper => ../
