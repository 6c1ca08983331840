package redisstore

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	networkTimeout = 2 * time.Second
	poolSize       = 4
)

// connection is a client that is made on first use. It is safe for concurrent use.
type connection struct {
	target *target
	logger *slog.Logger

	once   sync.Once
	client redis.UniversalClient
}

// run's errors name the server, and hold no password.
func (c *connection) run(ctx context.Context, script *redis.Script, keys []string, args ...any) ([]string, error) {
	reply, err := script.Run(ctx, c.open(), keys, args...).StringSlice()
	if err != nil {
		return nil, c.explain(err)
	}
	return reply, nil
}

func (c *connection) open() redis.UniversalClient {
	c.once.Do(func() {
		redis.SetLogger(debugLog{c.logger})
		t := c.target
		c.client = redis.NewUniversalClient(&redis.UniversalOptions{
			Addrs: t.addrs, DB: t.db, MasterName: t.master, IsClusterMode: t.topology == cluster, TLSConfig: t.tls,
			Username: t.user, Password: t.password, SentinelUsername: t.sentinelUser, SentinelPassword: t.sentinelPassword,

			DialTimeout: networkTimeout, ReadTimeout: networkTimeout, WriteTimeout: networkTimeout, ContextTimeoutEnabled: true,
			// The ledger tries again at its next sync.
			MaxRetries: -1, DialerRetries: 1,
			PoolSize: poolSize, Protocol: 2, DisableIdentity: true,
			MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		})
	})
	return c.client
}

// debugLog takes go-redis's own lines, which would go to stderr: one for each failed dial. The ledger logs an outage once.
type debugLog struct{ *slog.Logger }

func (l debugLog) Printf(ctx context.Context, format string, args ...any) {
	l.DebugContext(ctx, fmt.Sprintf(format, args...))
}

// explain keeps only an error's text. A server that does not know a command
// repeats its arguments, and those of HELLO and AUTH hold the password.
func (c *connection) explain(err error) error {
	message, _, _ := strings.Cut(err.Error(), ", with args beginning with")
	for _, secret := range []string{c.target.password, c.target.sentinelPassword} {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, "[password]")
		}
	}
	if strings.HasPrefix(message, "MOVED ") {
		message += "; this is a cluster, so begin the URL with redis+cluster://"
	}
	return fmt.Errorf("redis at %s: %s", strings.Join(c.target.addrs, ","), message)
}
