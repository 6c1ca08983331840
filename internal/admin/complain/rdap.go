// Package complain drafts a note to the network that a misbehaving bot came from.
// It sends nothing but the query that finds whom to write to.
package complain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

// DefaultServer redirects each query to the registry that holds the address.
const DefaultServer = "https://rdap.org"

const (
	queryTimeout = 15 * time.Second
	maxAnswer    = 1 << 20
	maxRedirects = 5
)

// ErrNoContact means that the registry answered, and gave no e-mail address for abuse.
var ErrNoContact = errors.New("the registry names no abuse contact with an e-mail address")

// FindContact asks an RDAP server (RFC 9082) for an address's abuse contact. With ErrNoContact, the
// Contact may still name the network. An error may hold the server's words, so it must be quoted.
func FindContact(ctx context.Context, client *http.Client, server string, addr netip.Addr) (Contact, error) {
	base, err := url.Parse(server)
	if err != nil || base.Host == "" || base.Scheme != "https" && base.Scheme != "http" {
		return Contact{}, fmt.Errorf("the RDAP server must be a URL such as %s, not %q", DefaultServer, server)
	}
	addr = addr.Unmap().WithZone("")
	body, err := get(ctx, client, base.JoinPath("ip", addr.String()).String())
	if err != nil {
		return Contact{}, fmt.Errorf("asking %s about %s: %w", base.Host, addr, err)
	}
	return parseContact(body)
}

func get(ctx context.Context, client *http.Client, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/rdap+json, application/json")
	request.Header.Set("User-Agent", "caddy-gatekeeper (+https://github.com/caddygatekeeper/caddy-gatekeeper)")
	careful := *client
	careful.Timeout, careful.CheckRedirect = queryTimeout, checkRedirect
	response, err := careful.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the answer was %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if len(body) > maxAnswer {
		return nil, errors.New("the answer is larger than 1 MiB")
	}
	return body, err
}

// checkRedirect keeps the answer from being forged on the way: it decides who is sent the evidence.
func checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) > maxRedirects:
		return fmt.Errorf("more than %d redirects", maxRedirects)
	case via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("a redirect leads from HTTPS to plain HTTP")
	}
	return nil
}
