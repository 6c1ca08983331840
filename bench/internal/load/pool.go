package load

import (
	"crypto/tls"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

// Connections is how many requests a Pool keeps in flight.
const Connections = 16

// Pool keeps a server busy from a single goroutine, by going round its connections.
type Pool struct {
	conns [Connections]Conn
	sent  int
}

// NewPool returns a pool that has not dialled yet.
func NewPool(addr string, config *tls.Config) *Pool {
	p := new(Pool)
	for i := range p.conns {
		p.conns[i] = Conn{Addr: addr, TLS: config}
	}
	return p
}

// Send sends the next n requests, and returns once all are answered. The pool is of no use after an error.
func (p *Pool) Send(source traffic.Source, n int) error {
	for i := range n + Connections {
		c := &p.conns[i%Connections]
		if i >= Connections {
			if err := c.receive(); err != nil {
				return err
			}
		}
		if i < n {
			if err := c.send(source(p.sent)); err != nil {
				return err
			}
			p.sent++
		}
	}
	return nil
}

// Served counts the answers with status 200 so far.
func (p *Pool) Served() (n int) {
	for i := range p.conns {
		n += p.conns[i].Served
	}
	return n
}

// Close hangs up.
func (p *Pool) Close() {
	for i := range p.conns {
		p.conns[i].Close()
	}
}
