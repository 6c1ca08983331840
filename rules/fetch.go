package rules

import (
	"context"
	"fmt"
	"io"
	"net/http"
	neturl "net/url"
	"time"
)

const (
	userAgent    = "caddy-gatekeeper (+https://github.com/caddygatekeeper/caddy-gatekeeper)"
	maxRedirects = 5
	fetchTimeout = 30 * time.Second
)

// Fetched is a site's answer to a request for its robots.txt.
type Fetched struct {
	// File is what RFC 9309 tells a crawler to obey. It is never nil.
	File *File
	// Body is the site's file as far as it was read. It is empty if the site served none.
	Body []byte
	// URL is the last one that was asked for, after any redirects.
	URL string
	// Status is the last HTTP status, or 0 if there was no answer.
	Status int
	// Time is when the fetch began. RFC 9309 asks for a fresh copy after a day.
	Time time.Time
}

// Fetch gets /robots.txt from the site of url, which may be any HTTP or HTTPS
// URL of that site. A nil client means one that gives up after 30 seconds.
//
// As RFC 9309 prescribes:
//   - a 2xx answer is parsed, up to [MaxSize];
//   - after a 4xx answer, or more than five redirects, the site has no rules;
//   - after a 5xx answer or a network failure, everything is disallowed.
//
// In the last case Fetch returns an error as well as a result, so that a caller
// with an earlier copy can keep to that. The result is nil only for a bad url.
func Fetch(ctx context.Context, client *http.Client, url string) (*Fetched, error) {
	req, err := newRequest(ctx, url)
	if err != nil {
		return nil, fmt.Errorf("fetching robots.txt: %w", err)
	}
	fetched := &Fetched{URL: req.URL.Redacted(), Time: time.Now()}
	body, err := fetched.get(limitRedirects(client), req)
	if err != nil {
		fetched.File = Parse([]byte("User-agent: *\nDisallow: /"))
		return fetched, fmt.Errorf("fetching robots.txt: %w", err)
	}
	fetched.File, fetched.Body = Parse(body), body
	return fetched, nil
}

func newRequest(ctx context.Context, url string) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	site := req.URL
	if site.Scheme != "http" && site.Scheme != "https" || site.Hostname() == "" {
		return nil, fmt.Errorf("%q is not an http:// or https:// URL with a host", site.Redacted())
	}
	req.URL = &neturl.URL{Scheme: site.Scheme, User: site.User, Host: site.Host, Path: "/robots.txt"}
	req.Header.Set("User-Agent", userAgent)
	req.Header.Set("Accept", "text/plain, */*;q=0.1")
	return req, nil
}

// limitRedirects works on a copy, since the caller's client may be shared.
func limitRedirects(client *http.Client) *http.Client {
	limited := http.Client{Timeout: fetchTimeout}
	if client != nil {
		limited = *client
	}
	policy := limited.CheckRedirect
	limited.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		switch {
		case len(via) > maxRedirects:
			return http.ErrUseLastResponse
		case policy != nil:
			return policy(req, via)
		}
		return nil
	}
	return &limited
}

// get notes the answer's URL and status, and returns the file if there is one.
func (f *Fetched) get(client *http.Client, req *http.Request) ([]byte, error) {
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	f.Status = resp.StatusCode
	if resp.Request != nil {
		f.URL = resp.Request.URL.Redacted()
	}
	switch resp.StatusCode / 100 {
	case 2:
		return io.ReadAll(io.LimitReader(resp.Body, MaxSize+1))
	case 3, 4:
		return nil, nil
	}
	return nil, fmt.Errorf("%s answered with status %d", f.URL, resp.StatusCode)
}
