package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/filestore"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/redisstore"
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

// check says what is wrong with the settings, short of their placeholders' values.
func (s *Store) check() error {
	switch {
	case s.Type == RedisStore && s.URL != "" && s.Path == "":
		if hasPlaceholder(s.URL) {
			return nil
		}
		return s.resolve()
	case (s.Type == FileStore || s.Type == "") && s.URL == "", *s == Store{Type: MemoryStore}:
		return nil
	}
	return errors.New("bad store; accepted: file [PATH], memory, redis URL")
}

// resolve applies the defaults, and tries the settings. Making a store only reads those.
func (s *Store) resolve() (err error) {
	if s.Type = cmp.Or(s.Type, FileStore); s.Type == FileStore {
		s.Path, err = filepath.Abs(cmp.Or(s.Path, filepath.Join(caddy.AppDataDir(), "gatekeeper", "ledger.db")))
		return err
	}
	_, err = s.open(slog.New(slog.DiscardHandler))
	return err
}

// open returns nil for the memory store.
func (s *Store) open(logger *slog.Logger) (ledger.Store, error) {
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
