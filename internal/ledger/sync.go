package ledger

import (
	"context"
	"errors"
	"time"
)

const (
	// SyncEvery is how often bans are saved, and a shared store is asked for news.
	SyncEvery = 200 * time.Millisecond
	// lazyEvery is how often everything else is saved, and a failed file is tried again.
	lazyEvery = 2 * time.Second

	exchangeTimeout = 5 * time.Second
	loadTimeout     = 2 * time.Second
)

// syncer is the one goroutine that talks to a store.
type syncer struct {
	ledger  *Ledger
	store   Store
	flushes chan chan error
	stop    chan struct{}
	loaded  chan struct{}
	done    chan struct{}

	unsaved *Changes
	resend  bool
	failing bool
}

// Use saves to the store in use and closes it, then takes up store, or none if
// that is nil. The new store is sent all that the ledger knows, so a change of
// store loses no ban. Use waits up to two seconds for the store's contents.
func (l *Ledger) Use(store Store) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old := l.syncer.Load(); old != nil {
		close(old.stop)
		<-old.done
	}
	l.out.keeping.Store(store != nil)
	l.out.sharing.Store(store != nil && store.Shared())
	if store == nil {
		l.syncer.Store(nil)
		return
	}
	s := &syncer{
		ledger: l, store: store, unsaved: l.everything(),
		flushes: make(chan chan error), stop: make(chan struct{}), loaded: make(chan struct{}), done: make(chan struct{}),
	}
	l.syncer.Store(s)
	go s.run()
	select {
	case <-s.loaded:
	case <-time.After(loadTimeout):
	}
}

// Close saves to the store and closes it. The ledger goes on from memory.
func (l *Ledger) Close() { l.Use(nil) }

// Shared reports whether other servers use the same store.
func (l *Ledger) Shared() bool { return l.out.sharing.Load() }

// Sync returns once the store has all changes made so far, and the ledger has the store's.
func (l *Ledger) Sync(ctx context.Context) error {
	s := l.syncer.Load()
	if s == nil {
		return nil
	}
	result := make(chan error, 1)
	select {
	case s.flushes <- result:
	case <-s.done:
		return errors.New("the store was closed")
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *syncer) run() {
	defer close(s.done)
	ticker := time.NewTicker(SyncEvery)
	defer ticker.Stop()
	s.report(s.flush())
	close(s.loaded)
	for last := time.Now(); ; {
		select {
		case <-ticker.C:
			urgent := s.store.Shared() || !s.failing && s.ledger.out.hasBans()
			if !urgent && time.Since(last) < lazyEvery {
				continue
			}
			s.report(s.flush())
		case result := <-s.flushes:
			err := s.flush()
			s.report(err)
			result <- err
		case <-s.stop:
			if err := errors.Join(s.flush(), s.store.Close()); err != nil {
				s.ledger.logger.Error("the store was closed without the latest changes", "error", err)
			}
			return
		}
		last = time.Now()
	}
}

// flush sends the batch that failed before, if any, then what has gathered
// since, then everything if the store asks for that.
func (s *syncer) flush() error {
	if s.unsaved != nil {
		if err := s.exchange(s.unsaved); err != nil {
			return err
		}
	}
	if err := s.exchange(s.ledger.out.drain()); err != nil || !s.resend {
		return err
	}
	s.resend = false
	return s.exchange(s.ledger.everything())
}

func (s *syncer) exchange(out *Changes) error {
	ctx, cancel := context.WithTimeout(context.Background(), exchangeTimeout)
	defer cancel()
	in, err := s.store.Exchange(ctx, out)
	if in != nil {
		s.ledger.apply(in)
		s.resend = s.resend || in.Resend
	}
	if err != nil {
		s.unsaved = out
		return err
	}
	s.unsaved = nil
	s.ledger.out.notes.saved(out.Notes)
	return nil
}

// report logs an outage when it begins and when it ends.
func (s *syncer) report(err error) {
	switch {
	case err != nil && !s.failing:
		s.ledger.logger.Error("the store is unavailable; the gate goes on from memory and will catch up", "error", err)
	case err == nil && s.failing:
		s.ledger.logger.Info("the store is available again, and has caught up")
	}
	s.failing = err != nil
}
