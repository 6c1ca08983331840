package plugin

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/filestore"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/redisstore"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
)

// StoreType is a kind of store.
type StoreType string

// The kinds of store.
const (
	FileStore   StoreType = "file"
	MemoryStore StoreType = "memory"
	RedisStore  StoreType = "redis"
)

// Store says where bans and the like are kept.
type Store struct {
	// "file", "memory" or "redis". Default: file.
	Type StoreType `json:"type,omitempty"`

	// The file. Default: gatekeeper/ledger.db in Caddy's data directory.
	Path string `json:"path,omitempty"`

	// The Redis or Valkey server. Placeholders such as {env.REDIS_URL} are filled in.
	URL string `json:"url,omitempty"`
}

// Check says what is wrong with the settings, short of their placeholders' values.
func (s Store) Check() error {
	switch {
	case s.Type == RedisStore && s.URL != "" && s.Path == "":
		if hasPlaceholder(s.URL) {
			return nil
		}
		_, err := s.open(slog.New(slog.DiscardHandler))
		return err
	case (s.Type == FileStore || s.Type == "") && s.URL == "", s == Store{Type: MemoryStore}:
		return nil
	}
	return errors.New("bad store; accepted: file [PATH], memory, redis URL")
}

func (s *Store) resolve() (resolved Store, err error) {
	if s != nil {
		resolved = *s
	}
	if err := resolved.Check(); err != nil {
		return resolved, err
	}
	switch resolved.Type {
	case RedisStore:
		resolved.URL, err = expand("store redis", resolved.URL)
	case FileStore, "":
		resolved.Type = FileStore
		if resolved.Path == "" {
			resolved.Path = filepath.Join(caddy.AppDataDir(), "gatekeeper", "ledger.db")
		} else if resolved.Path, err = expand("store file", resolved.Path); err != nil {
			return resolved, err
		}
		resolved.Path, err = filepath.Abs(resolved.Path)
	}
	return resolved, err
}

// open returns nil for the memory store.
func (s Store) open(logger *slog.Logger) (ledger.Store, error) {
	switch s.Type {
	case FileStore:
		return filestore.New(s.Path, time.Now, logger), nil
	case RedisStore:
		store, err := redisstore.New(s.URL, time.Now, logger)
		if err != nil {
			return nil, fmt.Errorf("store redis: %w", err)
		}
		return store, nil
	default:
		return nil, nil
	}
}

// Report sends the traffic report on a schedule, to a folder, a webhook or both.
type Report struct {
	// How often. Default: 24h.
	Every policy.Duration `json:"every,omitempty"`

	// The folder to write it to.
	To string `json:"to,omitempty"`

	// The URL to post its JSON form to.
	Webhook string `json:"webhook,omitempty"`
}

// Check says what is wrong with the settings, short of their placeholders' values.
func (r Report) Check() error {
	switch {
	case r.To == "" && r.Webhook == "":
		return errors.New("report has nowhere to go; accepted: to DIR, webhook URL, or both")
	case r.Every != 0 && time.Duration(r.Every) < time.Second:
		return errors.New("report: every is too short; accepted: 1s or more")
	case r.Webhook != "" && !hasPlaceholder(r.Webhook) && !isWebURL(r.Webhook):
		// The URL is left out, as a webhook's is often a secret.
		return errors.New("report: bad webhook; accepted: an http:// or https:// URL")
	}
	return nil
}

func (r *Report) resolve() (resolved Report, err error) {
	if r == nil {
		return resolved, nil
	}
	resolved = *r
	if resolved.To, err = expand("report to", r.To); err != nil {
		return resolved, err
	}
	if resolved.Webhook, err = expand("report webhook", r.Webhook); err != nil {
		return resolved, err
	}
	return resolved, resolved.Check()
}

// CheckMaxClients says why n cannot be max_clients.
func CheckMaxClients(n int) error {
	const least, most = 1, 100_000_000
	if n < least || n > most {
		return fmt.Errorf("bad max_clients; accepted: a whole number from %d to %d", least, most)
	}
	return nil
}

func isWebURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

func hasPlaceholder(s string) bool {
	return caddy.NewEmptyReplacer().ReplaceAll(s, "") != s
}

// expand fills in global placeholders. Its error names an empty one, never the value around it.
func expand(option, value string) (string, error) {
	expanded, err := caddy.NewReplacer().ReplaceOrErr(value, true, false)
	if err != nil {
		return "", fmt.Errorf("%s: %w", option, err)
	}
	return expanded, nil
}
