package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	userAgent       = "caddy-gatekeeper/1 (+https://github.com/caddygatekeeper/caddy-gatekeeper)"
	downloadTimeout = 30 * time.Second
)

// validators tell whether the copy at hand is still current. A file's ETag is its date and size.
type validators struct {
	ETag         string `json:"etag,omitempty"`
	LastModified string `json:"last_modified,omitempty"`
}

var errUnchanged = errors.New("it has not changed")

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSHandshakeTimeout:    downloadTimeout,
		MaxResponseHeaderBytes: 64 << 10,
		// Downloads are hours apart.
		DisableKeepAlives: true,
	}
}

// fetch returns the document, or errUnchanged if it is still the one that held describes.
func (s *source[T]) fetch(ctx context.Context, held validators) ([]byte, validators, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	open := s.openURL
	if s.file {
		open = s.openFile
	}
	content, current, err := open(ctx, held)
	// The wrapper quotes the URL, which may hold a secret.
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if err != nil {
		return nil, held, err
	}
	defer content.Close()
	body, err := io.ReadAll(io.LimitReader(content, s.maxSize+1))
	if err != nil {
		return nil, held, fmt.Errorf("it was cut off: %w", err)
	}
	if int64(len(body)) > s.maxSize {
		return nil, held, fmt.Errorf("it is larger than %s", humanize.IBytes(uint64(s.maxSize)))
	}
	return body, current, nil
}

func (s *source[T]) openFile(_ context.Context, held validators) (io.ReadCloser, validators, error) {
	info, err := os.Stat(s.URL)
	if err != nil {
		return nil, held, err
	}
	if !info.Mode().IsRegular() {
		return nil, held, errors.New("it is not a regular file")
	}
	current := validators{ETag: fmt.Sprint(info.ModTime().UnixNano(), info.Size())}
	if current == held {
		return nil, held, errUnchanged
	}
	file, err := os.Open(s.URL)
	return file, current, err
}

func (s *source[T]) openURL(ctx context.Context, held validators) (io.ReadCloser, validators, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL, nil)
	if err != nil {
		return nil, held, err
	}
	if req.URL.Scheme != "https" && !s.Custom {
		return nil, held, errors.New("a built-in URL must be HTTPS")
	}
	for name, value := range map[string]string{
		"User-Agent": userAgent, "Accept": s.accept, "If-None-Match": held.ETag, "If-Modified-Since": held.LastModified,
	} {
		if value != "" {
			req.Header.Set(name, value)
		}
	}
	client := http.Client{Transport: s.v.opts.transport, CheckRedirect: s.checkRedirect}
	resp, err := client.Do(req)
	if err != nil {
		return nil, held, err
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, validators{resp.Header.Get("ETag"), resp.Header.Get("Last-Modified")}, nil
	}
	resp.Body.Close()
	if resp.StatusCode == http.StatusNotModified && held != (validators{}) {
		return nil, held, errUnchanged
	}
	return nil, held, fmt.Errorf("the server answered with status %d", resp.StatusCode)
}

func (s *source[T]) checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > s.redirects {
		return http.ErrUseLastResponse
	}
	if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("the server redirects from HTTPS to plain HTTP")
	}
	// The previous URL may hold a secret.
	next.Header.Del("Referer")
	return nil
}
