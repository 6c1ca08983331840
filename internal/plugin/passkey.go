package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/caddyserver/certmagic"
	"go.uber.org/zap"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/pass"
)

const (
	passKeyName   = "gatekeeper/pass-key.json"
	passKeyLock   = "gatekeeper_pass_key"
	passKeyFormat = 1
)

type storedKey struct {
	Format int    `json:"format"`
	Key    []byte `json:"key"`
}

// standInKey lets people in while the storage fails. Its passes end with the process.
var standInKey = sync.OnceValue(pass.NewKey)

// passKey reads the key from Caddy's storage on first use, and until that works, once a minute.
func (a *App) passKey() *pass.Key {
	if key := a.key.Load(); key != nil {
		return key
	}
	a.keyAttempts.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		key, err := loadOrMakeKey(ctx, a.storage)
		if err != nil {
			a.log.every.Error("the pass key cannot be had from Caddy's storage; until it can, passes last only as long as this process",
				zap.String("key", passKeyName), zap.Error(err))
		}
		a.key.Store(key)
	})
	return cmp.Or(a.key.Load(), standInKey())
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
