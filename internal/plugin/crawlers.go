package plugin

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/directory"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

const defaultVerifyTimeout = 2 * time.Second

// ProofOptions say which bots are known, and how their names are checked.
type ProofOptions struct {
	// The DNS servers to ask, as IP or IP:port. Default: the system's.
	Resolvers []string `json:"resolvers,omitempty"`

	// How long a request may be held for DNS, or for a list that is not here yet.
	// Past it the proof is unknown, which is never punished. Default: 2s.
	VerifyTimeout policy.Duration `json:"verify_timeout,omitempty"`

	// Crawlers to add to the catalogue, or amendments to built-in ones.
	Crawlers []Crawler `json:"crawlers,omitempty"`

	// Files or URLs that list more bots, in the built-in catalogue's TOML or as ai.robots.txt's robots.json.
	// They add names, and no proof. A URL is read again daily, and a file when it changes.
	CatalogSources []string `json:"catalog,omitempty"`

	// If false, the built-in crawlers' address lists and keys, and the CDNs' ranges,
	// are never fetched. Those that Crawlers and CatalogSources name still are. Default: true.
	CatalogDownloads *bool `json:"catalog_downloads,omitempty"`
}

// Crawler adds a crawler to the catalogue, or adds to a built-in one of the same name.
type Crawler struct {
	// Its name in robots.txt, logs and reports.
	Name string `json:"name"`

	// The words that name it in a User-Agent. Default: the name.
	Tokens []string `json:"tokens,omitempty"`

	// What it is for. Default: other.
	Purpose agent.Purpose `json:"purpose,omitempty"`

	// Domains under which its reverse DNS names lie.
	DNS []string `json:"dns,omitempty"`

	// Its addresses or CIDR ranges.
	Addresses []string `json:"addresses,omitempty"`

	// URLs of lists of its addresses. They may be plain HTTP, and local.
	AddressLists []string `json:"address_lists,omitempty"`

	// The origin or key directory that signs its requests.
	SignatureAgent string `json:"signature_agent,omitempty"`
}

var domainName = regexp.MustCompile(`^([a-z0-9_]([a-z0-9_-]*[a-z0-9])?\.)+[a-z][a-z0-9-]*$`)

// Check says what is wrong with the crawler's settings.
func (c *Crawler) Check() error {
	_, err := c.amendment()
	return err
}

// amendment gives the settings in the catalogue's terms.
func (c *Crawler) amendment() (agent.Amendment, error) {
	a := agent.Amendment{Name: c.Name, Tokens: c.Tokens, Purpose: c.Purpose, Lists: c.AddressLists, SignatureAgent: c.SignatureAgent}
	for _, written := range c.DNS {
		domain := strings.Trim(strings.TrimPrefix(strings.ToLower(written), "*."), ".")
		if !domainName.MatchString(domain) {
			return a, fmt.Errorf("crawler %s: bad dns %q; accepted: a domain such as crawl.example.com", c.Name, written)
		}
		a.DNS = append(a.DNS, domain)
	}
	for _, written := range c.Addresses {
		prefix, err := netip.ParsePrefix(written)
		if addr, addrErr := netip.ParseAddr(written); addrErr == nil {
			prefix, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		if err != nil || prefix.Addr().Is4In6() {
			return a, fmt.Errorf("crawler %s: bad address %q; accepted: an IP address or a CIDR range, such as 192.0.2.0/24", c.Name, written)
		}
		a.Addresses = append(a.Addresses, prefix.Masked())
	}
	for _, list := range c.AddressLists {
		if !policy.IsWebURL(list) {
			return a, fmt.Errorf("crawler %s: bad address_list %q; accepted: an http:// or https:// URL", c.Name, list)
		}
	}
	if c.SignatureAgent != "" && !policy.IsWebURL(c.SignatureAgent) {
		return a, fmt.Errorf("crawler %s: bad signature_agent %q; accepted: an http:// or https:// URL", c.Name, c.SignatureAgent)
	}
	return a, nil
}

// catalog returns the built-in catalogue with the app's crawlers.
func (a *App) catalog() (*agent.Catalog, error) {
	amendments := make([]agent.Amendment, len(a.Crawlers))
	for i, crawler := range a.Crawlers {
		for _, earlier := range a.Crawlers[:i] {
			if strings.EqualFold(earlier.Name, crawler.Name) {
				return nil, fmt.Errorf("crawler %s is given twice; accepted: one block for each name", crawler.Name)
			}
		}
		var err error
		if amendments[i], err = crawler.amendment(); err != nil {
			return nil, err
		}
	}
	return agent.NewCatalog(amendments...)
}

func (a *App) checkDirectory() error {
	for _, source := range a.CatalogSources {
		if !hasPlaceholder(source) && !isSource(source) {
			return fmt.Errorf("bad catalog %q; %s", source, acceptedLists)
		}
	}
	if len(a.Resolvers) > 0 {
		verifier, err := verify.New(verify.Options{Resolvers: a.Resolvers})
		if err != nil {
			return fmt.Errorf("resolvers: %w", err)
		}
		verifier.Close()
	}
	_, err := a.catalog()
	return err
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

// NewDirectory builds the catalogue, with its sources read once, and a verifier, which
// the caller must close. It is for dry runs. The app's settings are laid over opts.
func (a *App) NewDirectory(opts verify.Options) (*directory.Directory, error) {
	d, err := a.newDirectory(opts)
	if err == nil {
		d.Verifier.Refresh(context.Background(), time.Now())
	}
	return d, err
}

func (a *App) newDirectory(opts verify.Options) (*directory.Directory, error) {
	catalog, err := a.catalog()
	if err != nil {
		return nil, err
	}
	opts.Resolvers, opts.Timeout = a.Resolvers, a.VerifyTimeout.Or(defaultVerifyTimeout)
	opts.NoCatalogDownloads = a.CatalogDownloads != nil && !*a.CatalogDownloads
	verifier, err := verify.New(opts)
	if err != nil {
		return nil, err
	}
	log := cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	for n, written := range a.CatalogSources {
		source, err := resolveSource("catalog", written)
		if err != nil {
			verifier.Close()
			return nil, err
		}
		verifier.Follow(source, func(body []byte) error {
			summary, err := catalog.LoadSource(n, body)
			if err == nil {
				level := slog.LevelInfo
				if len(summary.Unfit)+len(summary.Unproved) > 0 {
					level = slog.LevelWarn
				}
				// The source goes by its place, since a URL may hold a secret.
				log.Log(context.Background(), level, "read a catalogue", "source", n+1, "added", summary.Added,
					"unfit_names", text.Loggable(strings.Join(summary.Unfit, ", ")), "proof_ignored", text.Loggable(strings.Join(summary.Unproved, ", ")))
			}
			return err
		})
	}
	return directory.New(catalog, verifier), nil
}
