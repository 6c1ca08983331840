package verify

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"
)

const (
	storedVersion = 1
	// storedSkew allows for servers that share a storage and not quite a clock.
	storedSkew = time.Hour
)

// storedCopy is the last good copy of a document, as Storage holds it.
type storedCopy struct {
	Version int       `json:"version"`
	Source  string    `json:"source"` // only for people who look into the storage
	Fetched time.Time `json:"fetched"`
	validators
	Content string `json:"content"`
}

func (s *source[T]) storageKey() string {
	sum := sha256.Sum256([]byte(s.URL + "\n" + s.Filter))
	return fmt.Sprintf("gatekeeper/%s/%x.json", s.folder, sum[:16])
}

func (s *source[T]) restore(ctx context.Context, now time.Time) error {
	// The other half of a caller's wait is left for the download.
	ctx, cancel := context.WithTimeout(ctx, s.v.opts.Timeout/2)
	defer cancel()
	data, err := s.v.opts.Storage.Load(ctx, s.storageKey())
	if err != nil {
		return err
	}
	var stored storedCopy
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	if stored.Version != storedVersion {
		return fmt.Errorf("its format has version %d, not %d", stored.Version, storedVersion)
	}
	// A date in the future would keep the copy fresh until then.
	if stored.Fetched.IsZero() || stored.Fetched.After(now.Add(storedSkew)) {
		return fmt.Errorf("its date, %v, cannot be right", stored.Fetched)
	}
	value, err := s.parse([]byte(stored.Content), "")
	if err == nil {
		s.keep(value, stored.validators, stored.Fetched)
	}
	return err
}

func (s *source[T]) save(ctx context.Context) {
	// A reload should not lose a copy that has only just arrived.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.v.opts.Timeout)
	defer cancel()
	state := s.state.Load()
	data, err := json.Marshal(storedCopy{storedVersion, s.label(), state.fetched, state.validators, string(s.encode(state.value))})
	if err == nil {
		err = s.v.opts.Storage.Store(ctx, s.storageKey(), data)
	}
	if err != nil {
		s.v.opts.Logger.Warn("could not store the "+s.noun+"; it will be downloaded again after a restart",
			"key", s.storageKey(), "error", err)
	}
}
