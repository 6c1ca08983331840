package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/directory"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

const defaultVerifyTimeout = 2 * time.Second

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

// Amendment checks the crawler's settings and gives them in the catalogue's terms.
func (c Crawler) Amendment() (agent.Amendment, error) {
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

// Catalog returns the built-in catalogue with the app's crawlers.
func (a *App) Catalog() (*agent.Catalog, error) {
	amendments := make([]agent.Amendment, len(a.Crawlers))
	for i, crawler := range a.Crawlers {
		for _, earlier := range a.Crawlers[:i] {
			if strings.EqualFold(earlier.Name, crawler.Name) {
				return nil, fmt.Errorf("crawler %s is given twice; accepted: one block for each name", crawler.Name)
			}
		}
		var err error
		if amendments[i], err = crawler.Amendment(); err != nil {
			return nil, err
		}
	}
	return agent.NewCatalog(amendments...)
}

// CheckCatalogSource says why source cannot follow the catalog option.
func CheckCatalogSource(source string) error {
	if source == "" || strings.Contains(source, "://") && !hasPlaceholder(source) && !policy.IsWebURL(source) {
		return fmt.Errorf("bad catalog %q; %s", source, acceptedLists)
	}
	return nil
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
	catalog, err := a.Catalog()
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
		source, err := expand("catalog", written)
		if err := cmp.Or(err, CheckCatalogSource(source)); err != nil {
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

// directories lets a reload that leaves the proof settings alone keep the DNS answers and lists.
var directories = caddy.NewUsagePool()

type pooledDirectory struct{ *directory.Directory }

func (d pooledDirectory) Destruct() error {
	d.Verifier.Close()
	return nil
}

func (a *App) joinDirectory() error {
	settings, err := json.Marshal(&App{
		Resolvers: a.Resolvers, VerifyTimeout: a.VerifyTimeout, Crawlers: a.Crawlers,
		CatalogSources: a.CatalogSources, CatalogDownloads: a.CatalogDownloads,
	})
	if err != nil {
		return err
	}
	pooled, _, err := directories.LoadOrNew(string(settings), func() (caddy.Destructor, error) {
		p := a.process
		made, err := a.newDirectory(verify.Options{Storage: p, Memory: verifiedAddresses{p.ledger}, Logger: p.logger})
		return pooledDirectory{made}, err
	})
	if err != nil {
		return err
	}
	a.directory, a.directoryKey = pooled.(pooledDirectory).Directory, string(settings)
	return nil
}
