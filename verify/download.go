package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	userAgent       = "caddy-gatekeeper/1 (+https://github.com/caddygatekeeper/caddy-gatekeeper)"
	maxDownloads    = 8
	downloadTimeout = 30 * time.Second
)

// downloader makes every HTTP request of a Verifier.
type downloader struct {
	transport http.RoundTripper
	own       *http.Transport // nil if the transport is the caller's
	slots     chan struct{}
}

type request struct {
	url, accept string
	custom      bool
	maxSize     int64
	redirects   int
	validators  validators
}

// validators let a server answer that the copy at hand is still current.
type validators struct {
	ETag         string `json:"etag,omitempty"`
	LastModified string `json:"last_modified,omitempty"`
}

type response struct {
	body       []byte
	validators validators
	unchanged  bool
}

func newDownloader(transport http.RoundTripper) *downloader {
	d := &downloader{transport: transport, slots: make(chan struct{}, maxDownloads)}
	if transport == nil {
		d.own = &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			TLSHandshakeTimeout:    downloadTimeout,
			MaxResponseHeaderBytes: 64 << 10,
			// Downloads are hours apart.
			DisableKeepAlives: true,
		}
		d.transport = d.own
	}
	return d
}

// close ends the dials that net/http continues after their request was cancelled.
func (d *downloader) close() {
	if d.own != nil {
		d.own.CloseIdleConnections()
	}
}

func (d *downloader) get(ctx context.Context, r request) (response, error) {
	// The owner's URLs are few, and must not queue behind built-in ones that a
	// firewall swallows.
	if !r.custom {
		select {
		case d.slots <- struct{}{}:
			defer func() { <-d.slots }()
		case <-ctx.Done():
			return response{}, ctx.Err()
		}
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	reply, err := d.fetch(ctx, r)
	// The wrapper quotes the URL, which may hold a secret.
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	return reply, err
}

func (d *downloader) fetch(ctx context.Context, r request) (response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return response{}, err
	}
	if req.URL.Scheme != "https" && !r.custom {
		return response{}, errors.New("a built-in URL must be HTTPS")
	}
	req.Header.Set("User-Agent", userAgent)
	if r.accept != "" {
		req.Header.Set("Accept", r.accept)
	}
	if r.validators.ETag != "" {
		req.Header.Set("If-None-Match", r.validators.ETag)
	}
	if r.validators.LastModified != "" {
		req.Header.Set("If-Modified-Since", r.validators.LastModified)
	}
	client := http.Client{Transport: d.transport, CheckRedirect: r.checkRedirect}
	resp, err := client.Do(req)
	if err != nil {
		return response{}, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNotModified && r.validators != (validators{}) {
		return response{unchanged: true}, nil
	}
	if resp.StatusCode != http.StatusOK {
		return response{}, fmt.Errorf("the server answered with status %d", resp.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, r.maxSize+1))
	if err != nil {
		return response{}, fmt.Errorf("the answer was cut off: %w", err)
	}
	if int64(len(body)) > r.maxSize {
		return response{}, fmt.Errorf("the answer is larger than %s", humanize.IBytes(uint64(r.maxSize)))
	}
	return response{body: body, validators: validators{resp.Header.Get("ETag"), resp.Header.Get("Last-Modified")}}, nil
}

func (r request) checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > r.redirects {
		return http.ErrUseLastResponse
	}
	if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("the server redirects from HTTPS to plain HTTP")
	}
	// The previous URL may hold a secret.
	next.Header.Del("Referer")
	return nil
}
