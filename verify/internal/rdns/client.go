package rdns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
)

// Client asks recursive resolvers. It is safe for concurrent use, caches
// nothing, and holds one socket for each call in progress.
type Client struct {
	servers  []string // nil for the system's
	patience time.Duration
	// preferred is the server that answered last, so that a dead one delays one
	// look-up and not each of them.
	preferred atomic.Pointer[string]
}

// NewClient returns a client for the given resolvers, or for the system's if
// there are none. It moves on to the next resolver after waiting for patience.
func NewClient(resolvers []string, patience time.Duration) (*Client, error) {
	c := &Client{patience: patience}
	for _, resolver := range resolvers {
		server, err := hostPort(resolver)
		if err != nil {
			return nil, err
		}
		c.servers = append(c.servers, server)
	}
	return c, nil
}

// query returns a reply that is either an answer or a clear denial.
func (c *Client) query(ctx context.Context, name string, kind uint16) (*dns.Msg, error) {
	servers := c.servers
	if servers == nil {
		servers = systemServers()
	}
	first := 0
	if preferred := c.preferred.Load(); preferred != nil {
		first = max(0, slices.Index(servers, *preferred))
	}
	failure := errors.New("the system has no resolver")
	// The second round is for lost packets and slow zones, so it waits longer.
	for _, patience := range [...]time.Duration{c.patience, 3 * c.patience} {
		silence := false
		for i := range servers {
			at := (first + i) % len(servers)
			reply, err := ask(ctx, servers[at], name, kind, patience)
			if err == nil {
				c.preferred.Store(&servers[at])
				return reply, nil
			}
			if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() || ctx.Err() != nil {
				silence, err = true, errors.New("no answer in time")
			}
			failure = fmt.Errorf("resolver %s: %w", servers[at], err)
			if ctx.Err() != nil {
				return nil, failure
			}
		}
		if !silence {
			break
		}
	}
	return nil, failure
}

func ask(ctx context.Context, server, name string, kind uint16, patience time.Duration) (*dns.Msg, error) {
	// With EDNS, a name that has many addresses needs no TCP. This size avoids IP fragmentation on nearly every path.
	query := new(dns.Msg).SetQuestion(name, kind).SetEdns0(1232, false)
	reply, err := exchange(ctx, "udp", server, query, patience)
	if err == nil && reply.Rcode == dns.RcodeFormatError {
		// Some home routers do not know EDNS.
		query.Extra = nil
		reply, err = exchange(ctx, "udp", server, query, patience)
	}
	// A reply that was cut inside a record comes with an error.
	if reply != nil && reply.Truncated {
		reply, err = exchange(ctx, "tcp", server, query, patience)
	}
	if err != nil {
		return nil, err
	}
	return reply, conclusive(query, reply)
}

func exchange(ctx context.Context, network, server string, query *dns.Msg, patience time.Duration) (*dns.Msg, error) {
	client := dns.Client{Net: network, Timeout: patience}
	conn, err := client.DialContext(ctx, server)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	// The library's read obeys a deadline, but not a cancellation.
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	reply, _, err := client.ExchangeWithConnContext(ctx, query, conn)
	return reply, err
}

// conclusive rejects each reply that would look like a denial without being one.
func conclusive(query, reply *dns.Msg) error {
	asked := query.Question[0]
	switch {
	case reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError:
		return fmt.Errorf("it answered %s (%d)", dns.RcodeToString[reply.Rcode], reply.Rcode)
	case !reply.Response || len(reply.Question) != 1 ||
		reply.Question[0].Qtype != asked.Qtype || !strings.EqualFold(reply.Question[0].Name, asked.Name):
		return errors.New("its reply does not match the question")
	case reply.Truncated:
		return errors.New("its reply is cut off")
	case reply.Rcode == dns.RcodeSuccess && len(reply.Answer) == 0 && !reply.RecursionAvailable && !reply.Authoritative:
		return errors.New("it is not a recursive resolver")
	}
	return nil
}
