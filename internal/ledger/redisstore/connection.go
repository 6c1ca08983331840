package redisstore

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const networkTimeout = 2 * time.Second

func (s *Store) newClient() redis.UniversalClient {
	redis.SetLogger(debugLog{s.logger})
	o := s.config.UniversalOptions
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout, o.ContextTimeoutEnabled = networkTimeout, networkTimeout, networkTimeout, true
	o.MaxRetries, o.DialerRetries = -1, 1 // the ledger tries again at its next sync
	o.PoolSize, o.Protocol, o.DisableIdentity = 4, 2, true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewUniversalClient(&o)
}

// run gives a script the version's key, and then the named ones. The prefix is their
// hash tag, which puts them on one node of a cluster, where a script can reach them all.
func (s *Store) run(ctx context.Context, script *redis.Script, names []string, args ...any) ([]string, error) {
	keys := []string{"{" + s.config.prefix + "}:layout"}
	for _, name := range names {
		keys = append(keys, "{"+s.config.prefix+"}:"+keySpace+":"+name)
	}
	reply, err := script.Run(ctx, s.client(), keys, args...).StringSlice()
	if err != nil {
		return nil, s.explain(err.Error())
	}
	return reply, nil
}

// debugLog takes go-redis's own lines, which would go to stderr: one for each failed dial. The ledger logs an outage once.
type debugLog struct{ *slog.Logger }

func (l debugLog) Printf(ctx context.Context, format string, args ...any) {
	l.DebugContext(ctx, fmt.Sprintf(format, args...))
}

// explain makes an error that names the server, and holds no password. A server that does
// not know a command repeats its arguments, and those of HELLO and AUTH hold the password.
func (s *Store) explain(message string) error {
	message, _, _ = strings.Cut(message, ", with args beginning with")
	for _, secret := range []string{s.config.Password, s.config.SentinelPassword} {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, "[password]")
		}
	}
	if strings.HasPrefix(message, "MOVED ") {
		message += "; this is a cluster, so begin the URL with redis+cluster://"
	}
	return fmt.Errorf("redis at %s: %s", strings.Join(s.config.Addrs, ","), message)
}
