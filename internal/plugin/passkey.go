package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/certmagic"
	"go.uber.org/zap"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/pass"
)

const (
	passKeyName   = "gatekeeper/pass-key.json"
	passKeyLock   = "gatekeeper_pass_key"
	passKeyFormat = 1

	keyTimeout = 2 * time.Second
	keyRetry   = time.Minute
)

type storedKey struct {
	Format int    `json:"format"`
	Key    []byte `json:"key"`
}

// keyring holds the pass key once it has been read from Caddy's storage.
type keyring struct {
	key atomic.Pointer[pass.Key]

	mu       sync.Mutex
	failedAt time.Time
}

// standInKey lets people in while the storage fails. Its passes end with the process.
var standInKey = sync.OnceValue(pass.NewKey)

func (a *App) passKey() *pass.Key {
	k := &a.keys
	if key := k.key.Load(); key != nil {
		return key
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.key.Load() == nil && time.Since(k.failedAt) > keyRetry {
		ctx, cancel := context.WithTimeout(context.Background(), keyTimeout)
		defer cancel()
		key, err := loadOrMakeKey(ctx, a.storage)
		if err != nil && k.failedAt.IsZero() {
			a.log.every.Error("the pass key cannot be had from Caddy's storage; until it can, passes last only as long as this process",
				zap.String("key", passKeyName), zap.Error(err))
		}
		k.failedAt = time.Now()
		k.key.Store(key)
	}
	if key := k.key.Load(); key != nil {
		return key
	}
	return standInKey()
}

func loadOrMakeKey(ctx context.Context, storage certmagic.Storage) (*pass.Key, error) {
	if key, err := loadKey(ctx, storage); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := storage.Lock(ctx, passKeyLock); err != nil {
		return nil, err
	}
	// A lock that cannot be given back goes stale by itself.
	defer func() { _ = storage.Unlock(context.WithoutCancel(ctx), passKeyLock) }()
	// Another server of the cluster may have made it meanwhile.
	if key, err := loadKey(ctx, storage); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	key := pass.NewKey()
	value, err := json.Marshal(storedKey{passKeyFormat, key[:]})
	if err == nil {
		err = storage.Store(ctx, passKeyName, value)
	}
	if err != nil {
		return nil, err
	}
	return key, nil
}

func loadKey(ctx context.Context, storage certmagic.Storage) (*pass.Key, error) {
	value, err := storage.Load(ctx, passKeyName)
	if err != nil {
		return nil, err
	}
	var stored storedKey
	if json.Unmarshal(value, &stored) != nil || stored.Format != passKeyFormat || len(stored.Key) != len(pass.Key{}) {
		return nil, fmt.Errorf("it is damaged or not in format %d, and is left untouched; delete it to have a new one made", passKeyFormat)
	}
	return (*pass.Key)(stored.Key), nil
}
