package plugin

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// MatchList matches a client whose address is in published lists, such as a cloud's
// ranges or a blocklist. It works with or without a gate.
type MatchList struct {
	// The lists: HTTP or HTTPS URLs, or paths of files. They are kept up to date. A file that
	// cannot be read fails the load. A URL is downloaded on first use, and matches nobody until that works.
	Sources []string `json:"sources,omitempty"`

	networks *verify.Networks
	proxies  *trustedProxies
}

// CaddyModule returns the Caddy module information.
func (*MatchList) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.matchers.gatekeeper_list", New: func() caddy.Module { return new(MatchList) }}
}

// Provision implements caddy.Provisioner.
func (m *MatchList) Provision(ctx caddy.Context) (err error) {
	if len(m.Sources) == 0 {
		return errors.New("no list is named; " + acceptedLists)
	}
	sources := make([]string, len(m.Sources))
	for i, written := range m.Sources {
		if sources[i], err = resolveSource("gatekeeper_list", written); err != nil {
			return err
		}
		if _, err := clientip.ParseRange(sources[i]); err == nil {
			return fmt.Errorf("%s is an address, not a list of them; use the client_ip matcher", written)
		}
	}
	app, err := appOf(ctx)
	if err != nil {
		return err
	}
	m.networks, m.proxies = app.directory.Verifier.Networks(sources...), &app.proxies
	return m.networks.ReadFiles(ctx, time.Now())
}

const acceptedLists = "accepted: http:// or https:// URLs, or paths of files"

func isSource(s string) bool { return policy.IsWebURL(s) || s != "" && !strings.Contains(s, "://") }

// resolveSource fills in the placeholders of a list's URL or path.
func resolveSource(option, written string) (string, error) {
	source := written
	if err := expand(option, &source); err != nil || isSource(source) {
		return source, err
	}
	return "", fmt.Errorf("bad %s %q; %s", option, written, acceptedLists)
}

// Cleanup implements caddy.CleanerUpper.
func (m *MatchList) Cleanup() error {
	if m.networks != nil {
		m.networks.Close()
	}
	return nil
}

// sharedAddressVar is set while deny and challenge judge a request whose address may be a proxy's, and so every reader's.
// Blocklists hold private ranges and CDNs. An error, unlike false, keeps `not` from matching too.
const sharedAddressVar = "gatekeeper.shared_address"

var errSharedAddress = errors.New("the listed address is not the client's own")

func (in *inbound) matchIfOwnAddress(listed bool) (bool, error) {
	if listed && in.vars[sharedAddressVar] != nil {
		return false, errSharedAddress
	}
	return listed, nil
}

// MatchWithError implements caddyhttp.RequestMatcherWithError.
func (m *MatchList) MatchWithError(r *http.Request) (bool, error) {
	in, now := inboundOf(r, nil), time.Now()
	addr, _ := m.proxies.client(&in, now)
	// The gate fetches robots.txt from a reserved address, which blocklists hold.
	return in.matchIfOwnAddress(addr.IsValid() && in.ownFetch() == nil && m.networks.Contains(r.Context(), addr, now))
}

// UnmarshalCaddyfile reads
//
//	gatekeeper_list URL_OR_FILE...
func (m *MatchList) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	for d.Next() {
		sources := d.RemainingArgs()
		if len(sources) == 0 || d.NextBlock(d.Nesting()) {
			return d.Err("gatekeeper_list takes its lists on the same line; " + acceptedLists)
		}
		m.Sources = append(m.Sources, sources...)
	}
	return nil
}

var (
	_ caddy.Provisioner                 = (*MatchList)(nil)
	_ caddy.CleanerUpper                = (*MatchList)(nil)
	_ caddyfile.Unmarshaler             = (*MatchList)(nil)
	_ caddyhttp.RequestMatcherWithError = (*MatchList)(nil)
)
