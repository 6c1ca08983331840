package site

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"

	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

const (
	// Path is where a site serves its rules.
	Path = "/robots.txt"
	// FetchAgent is the User-Agent of our own request.
	FetchAgent = "caddy-gatekeeper/1 (+https://github.com/caddygatekeeper/caddy-gatekeeper)"
	// FetchAddr is its address. A documentation address opens no route for local clients, and is nobody's rate limit.
	FetchAddr    = "192.0.2.1:1"
	maxRedirects = 5
	// One byte more than is used, so that the parser can warn of the rest.
	maxRobots = rules.MaxSize + 1
)

// OwnFetch asks a server for a site's robots.txt within the process, through all its routes, so that the
// answer is what a crawler would get. It never dials. It travels in its requests' context, which no client can set.
type OwnFetch struct {
	server  http.Handler
	local   net.Addr
	probe   bool // it only asks whether /robots.txt passes through a gate
	sawGate atomic.Bool
}

type ownFetchKey struct{}

// OwnFetchOf returns nil for a client's request.
func OwnFetchOf(r *http.Request) *OwnFetch {
	own, _ := r.Context().Value(ownFetchKey{}).(*OwnFetch)
	return own
}

// MeetGate notes that the request has come to a gate, and reports whether it should go on to the site.
func (own *OwnFetch) MeetGate(w http.ResponseWriter) (goOn bool) {
	own.sawGate.Store(true)
	if own.probe {
		w.WriteHeader(http.StatusNoContent)
	}
	return !own.probe
}

// Source gets a site's robots.txt. One that reads a file also sends the site a request if probe is
// set, to learn whether clients' requests for /robots.txt pass the gate.
type Source func(ctx context.Context, probe bool) Answer

// Ask returns the source that asks server for a site's robots.txt, or reads it from
// file if that is set. It keeps nothing of r, which is gone by the time it runs.
func Ask(server http.Handler, r *http.Request, name string, https bool, file string) Source {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	own := &OwnFetch{server: server, local: local, probe: file != ""}
	start := &url.URL{Scheme: "http", Host: name, Path: Path}
	if https {
		start.Scheme = "https"
	}
	return func(ctx context.Context, probe bool) (answer Answer) {
		if file == "" {
			answer = own.follow(ctx, start)
		} else if body, err := ReadFile(file); err != nil {
			answer = Failed(err)
		} else {
			answer = Served(body)
		}
		if file != "" && probe {
			ctx, cancel := context.WithTimeout(ctx, overdueWait)
			defer cancel()
			_, _ = own.get(ctx, start) // all that matters is whether it meets a gate
		}
		answer.metNoGate, answer.plainHTTP = !own.sawGate.Load(), !https
		return answer
	}
}

// ReadFile reads as much of a robots.txt as is used.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxRobots))
}

func (own *OwnFetch) follow(ctx context.Context, target *url.URL) Answer {
	name := target.Host
	for range maxRedirects + 1 {
		got, err := own.get(ctx, target)
		if err != nil {
			return Failed(err)
		}
		answer := got.answer(got.status)
		if answer.outcome != moved {
			return answer
		}
		// A Location that cannot be parsed leads nowhere on this host either.
		if target, _ = target.Parse(got.location); target == nil || Canonical(target.Host) != name {
			return none(moved, "it redirects to another host")
		}
	}
	return none(moved, "it redirects more than five times")
}

var errAnswered = errors.New("the answer is complete, or as long as is read")

// unfinished counts the requests that a handler still holds. FastCGI's ignores
// their context, so one ends only when its upstream answers or hangs up.
var unfinished = make(chan struct{}, 1024)

// get returns when ctx ends, even if the handler does not.
func (own *OwnFetch) get(ctx context.Context, target *url.URL) (*capture, error) {
	select {
	case unfinished <- struct{}{}:
	default:
		return nil, errors.New("too many earlier requests for robots.txt are still unanswered")
	}
	ctx, end := context.WithCancelCause(ctx)
	got := &capture{header: http.Header{}, overflow: func([]byte) (int, error) {
		end(errAnswered)
		return 0, io.ErrShortWrite
	}}
	go func() {
		defer func() {
			<-unfinished
			// abort and reverse_proxy end a response with a panic, which net/http would have caught.
			if cause := recover(); cause != nil {
				end(fmt.Errorf("the site broke off its answer: %v", cause))
			}
			end(errAnswered) // only the first cause counts
		}()
		own.server.ServeHTTP(got, own.request(ctx, target))
	}()
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, errAnswered) {
		return nil, err
	}
	return got, nil
}

func (own *OwnFetch) request(ctx context.Context, target *url.URL) *http.Request {
	r := &http.Request{
		Method: http.MethodGet, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Body: http.NoBody,
		Host: target.Host, RemoteAddr: FetchAddr, RequestURI: target.RequestURI(),
		URL:    &url.URL{Path: target.Path, RawPath: target.RawPath, RawQuery: target.RawQuery},
		Header: http.Header{"User-Agent": {FetchAgent}, "Accept": {"text/plain, */*"}, "Accept-Encoding": {"identity"}},
	}
	if target.Scheme == "https" {
		// Made afresh, since the client's own state may hold its certificate.
		r.TLS = &tls.ConnectionState{Version: tls.VersionTLS13, HandshakeComplete: true, ServerName: target.Hostname()}
	}
	ctx = context.WithValue(ctx, http.LocalAddrContextKey, own.local)
	return r.WithContext(context.WithValue(ctx, ownFetchKey{}, own))
}
