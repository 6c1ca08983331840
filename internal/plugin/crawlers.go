package plugin

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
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
	Crawlers []agent.Amendment `json:"crawlers,omitempty"`

	// Files or URLs that list more bots, in the built-in catalogue's TOML or as ai.robots.txt's robots.json.
	// They add names, and no proof. A URL is read again daily, and a file when it changes.
	CatalogSources []string `json:"catalog,omitempty"`

	// If false, the built-in crawlers' address lists and keys, and the CDNs' ranges,
	// are never fetched. Those that Crawlers and CatalogSources name still are. Default: true.
	CatalogDownloads *bool `json:"catalog_downloads,omitempty"`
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
	_, err := agent.NewCatalog(a.Crawlers...)
	return err
}

const acceptedLists = "accepted: http:// or https:// URLs, or paths of files"

func isSource(s string) bool { return text.IsWebURL(s) || s != "" && !strings.Contains(s, "://") }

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
	catalog, err := agent.NewCatalog(a.Crawlers...)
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
