package plugin

import (
	"cmp"
	"errors"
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
func (s Store) check() (err error) {
	if !hasPlaceholder(s.URL) {
		_, err = s.resolve()
	}
	return err
}

// resolve applies the defaults, and tries the settings. Making a store only reads those.
func (s Store) resolve() (_ Store, err error) {
	if s.Type = cmp.Or(s.Type, FileStore); s.Type == FileStore {
		s.Path, err = filepath.Abs(cmp.Or(s.Path, filepath.Join(caddy.AppDataDir(), "gatekeeper", "ledger.db")))
	}
	if err == nil {
		_, err = s.open(slog.New(slog.DiscardHandler))
	}
	return s, err
}

// open returns nil for the memory store.
func (s Store) open(logger *slog.Logger) (ledger.Store, error) {
	switch {
	case s == Store{Type: MemoryStore}:
		return nil, nil
	case s.Type == FileStore && s.URL == "":
		return filestore.New(s.Path, time.Now, logger), nil
	case s.Type == RedisStore && s.URL != "" && s.Path == "":
		return redisstore.New(s.URL, time.Now, logger)
	}
	return nil, errors.New("bad store; accepted: file [PATH], memory, redis URL")
}
