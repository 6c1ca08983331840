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

// OwnFetch marks our request for a site's robots.txt. It travels in the context, which no client can set.
type OwnFetch struct {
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

// fetcher asks a server for a site's robots.txt within the process, through all
// its routes, so that the answer is what a crawler would get. It never dials.
type fetcher struct {
	server http.Handler
	local  net.Addr
	own    *OwnFetch
}

// Source gets a site's robots.txt. One that reads a file also sends the site a request if probe is
// set, to learn whether clients' requests for /robots.txt pass the gate.
type Source func(ctx context.Context, probe bool) Answer

// Ask returns the source that asks server for a site's robots.txt, or reads it from
// file if that is set. It keeps nothing of r, which is gone by the time it runs.
func Ask(server http.Handler, r *http.Request, name string, https bool, file string) Source {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	f := fetcher{server: server, local: local, own: &OwnFetch{probe: file != ""}}
	start := &url.URL{Scheme: "http", Host: name, Path: Path}
	if https {
		start.Scheme = "https"
	}
	return func(ctx context.Context, probe bool) (answer Answer) {
		if f.own.probe {
			if probe {
				probeCtx, cancel := context.WithTimeout(ctx, overdueWait)
				_, _ = f.get(probeCtx, start)
				cancel()
			}
			body, err := ReadFile(file)
			if answer = Served(body); err != nil {
				answer = Failed(err)
			}
		} else {
			answer = f.follow(ctx, start)
		}
		answer.metNoGate, answer.plainHTTP = !f.own.sawGate.Load(), !https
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

func (f fetcher) follow(ctx context.Context, target *url.URL) Answer {
	name := target.Host
	for range maxRedirects + 1 {
		got, err := f.get(ctx, target)
		if err != nil {
			return Failed(err)
		}
		answer := got.answer()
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

func (f fetcher) get(ctx context.Context, target *url.URL) (*capture, error) {
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, ownFetchKey{}, f.own))
	defer cancel(nil)
	if f.local != nil {
		ctx = context.WithValue(ctx, http.LocalAddrContextKey, f.local)
	}
	r := (&http.Request{
		Method: http.MethodGet, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Body: http.NoBody,
		Host: target.Host, RemoteAddr: FetchAddr, RequestURI: target.RequestURI(),
		URL:    &url.URL{Path: target.Path, RawPath: target.RawPath, RawQuery: target.RawQuery},
		Header: http.Header{"User-Agent": {FetchAgent}, "Accept": {"text/plain, */*"}, "Accept-Encoding": {"identity"}},
	}).WithContext(ctx)
	if target.Scheme == "https" {
		// Made afresh, since the client's own state may hold its certificate.
		r.TLS = &tls.ConnectionState{Version: tls.VersionTLS13, HandshakeComplete: true, ServerName: target.Hostname()}
	}
	got := &capture{header: http.Header{}, enough: func() { cancel(errEnough) }}
	return got, f.serve(got, r)
}

var errEnough = errors.New("the rest of the file is not read")

// unfinished counts the requests that a handler still holds. FastCGI's ignores
// their context, so one ends only when its upstream answers or hangs up.
var unfinished = make(chan struct{}, 1024)

// serve returns when the request's context ends, even if its handler does not.
func (f fetcher) serve(got *capture, r *http.Request) error {
	select {
	case unfinished <- struct{}{}:
	default:
		return errors.New("too many earlier requests for robots.txt are still unanswered")
	}
	ended := make(chan error, 1)
	go func() {
		defer func() {
			<-unfinished
			// abort and reverse_proxy end a response with a panic, which net/http would have caught.
			if cause := recover(); cause != nil {
				ended <- fmt.Errorf("the site broke off its answer: %v", cause)
			}
			close(ended)
		}()
		f.server.ServeHTTP(got, r)
	}()
	ctx := r.Context()
	select {
	case err := <-ended:
		if ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
	}
	if cause := context.Cause(ctx); !errors.Is(cause, errEnough) {
		return fmt.Errorf("the site did not answer in time: %w", cause)
	}
	return nil
}
