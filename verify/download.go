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

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSHandshakeTimeout:    downloadTimeout,
		MaxResponseHeaderBytes: 64 << 10,
		// Downloads are hours apart.
		DisableKeepAlives: true,
	}
}

// get asks for the document, unless it is still the one that held describes.
func (r *remote[T]) get(ctx context.Context, held validators) (response, error) {
	if r.format.local {
		return readFile(r.url, r.format.maxSize, held)
	}
	// The owner's URLs are few, and must not queue behind built-in ones that a
	// firewall swallows.
	if !r.custom {
		select {
		case r.v.downloads <- struct{}{}:
			defer func() { <-r.v.downloads }()
		case <-ctx.Done():
			return response{}, ctx.Err()
		}
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	reply, err := r.fetch(ctx, held)
	// The wrapper quotes the URL, which may hold a secret.
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	return reply, err
}

func (r *remote[T]) fetch(ctx context.Context, held validators) (response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return response{}, err
	}
	if req.URL.Scheme != "https" && !r.custom {
		return response{}, errors.New("a built-in URL must be HTTPS")
	}
	req.Header.Set("User-Agent", userAgent)
	if r.format.accept != "" {
		req.Header.Set("Accept", r.format.accept)
	}
	if held.ETag != "" {
		req.Header.Set("If-None-Match", held.ETag)
	}
	if held.LastModified != "" {
		req.Header.Set("If-Modified-Since", held.LastModified)
	}
	client := http.Client{Transport: r.v.opts.transport, CheckRedirect: r.checkRedirect}
	resp, err := client.Do(req)
	if err != nil {
		return response{}, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNotModified && held != (validators{}) {
		return response{unchanged: true}, nil
	}
	if resp.StatusCode != http.StatusOK {
		return response{}, fmt.Errorf("the server answered with status %d", resp.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, r.format.maxSize+1))
	if err != nil {
		return response{}, fmt.Errorf("the answer was cut off: %w", err)
	}
	if int64(len(body)) > r.format.maxSize {
		return response{}, fmt.Errorf("the answer is larger than %s", humanize.IBytes(uint64(r.format.maxSize)))
	}
	return response{body: body, validators: validators{resp.Header.Get("ETag"), resp.Header.Get("Last-Modified")}}, nil
}

func (r *remote[T]) checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > r.format.redirects {
		return http.ErrUseLastResponse
	}
	if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("the server redirects from HTTPS to plain HTTP")
	}
	// The previous URL may hold a secret.
	next.Header.Del("Referer")
	return nil
}
