// Package load sends requests over TCP or TLS and checks every answer. The client
// of net/http costs as much as the server does, and could not keep it busy.
package load

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

const patience = 30 * time.Second

// ErrWrongAnswer marks a complete response that is not the one wanted.
var ErrWrongAnswer = errors.New("wrong answer")

// Conn is a keep-alive connection that dials when it has to. It is for one goroutine.
type Conn struct {
	Addr string
	TLS  *tls.Config // nil for plain HTTP
	// Patience is how long an answer may take. Default: 30 seconds.
	Patience time.Duration
	// Served counts the answers with status 200.
	Served int

	socket  net.Conn
	in      *bufio.Reader
	out     []byte
	pending traffic.Request
}

// Do sends a request and checks its answer. As a browser does, it sends it again
// if the server closes a connection that was idle, which a reload does.
func (c *Conn) Do(r traffic.Request) error {
	reused := c.socket != nil
	err := c.send(r)
	if err == nil {
		_, err = c.in.Peek(1)
	}
	if err == nil {
		return c.receive()
	}
	c.Close()
	if timeout, ok := errors.AsType[net.Error](err); !reused || ok && timeout.Timeout() {
		return err
	}
	return c.Do(r)
}

// Close hangs up. The next request dials again.
func (c *Conn) Close() {
	if c.socket != nil {
		c.socket.Close()
		c.socket = nil
	}
}

func (c *Conn) send(r traffic.Request) error {
	if c.socket == nil {
		socket, err := net.DialTimeout("tcp", c.Addr, patience)
		if err != nil {
			return err
		}
		if c.TLS != nil {
			socket = tls.Client(socket, c.TLS)
		}
		c.socket, c.in = socket, bufio.NewReader(socket)
	}
	if err := c.socket.SetDeadline(time.Now().Add(cmp.Or(c.Patience, patience))); err != nil {
		return err
	}
	c.pending, c.out = r, r.AppendHTTP(c.out[:0])
	_, err := c.socket.Write(c.out)
	return err
}

func (c *Conn) receive() error {
	got, err := readResponse(c.in)
	if err != nil || got.last {
		c.Close()
	}
	if got.status == http.StatusOK {
		c.Served++
	}
	if r := &c.pending; err == nil && !r.Want.Accepts(got.status, got.reason) {
		return fmt.Errorf("%w: %d %q, not %+v, to %q at %s for %s%.60s",
			ErrWrongAnswer, got.status, got.reason, r.Want, r.Agent, r.Address, r.Host, r.Target)
	}
	return err
}
