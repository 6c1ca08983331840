package ledger

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// SyncEvery is how often bans are saved, and a shared store is asked for news.
	SyncEvery = 200 * time.Millisecond
	// lazyEvery is how often everything else is saved, and a failed file is tried again.
	lazyEvery = 2 * time.Second

	exchangeTimeout = 5 * time.Second
	loadTimeout     = 2 * time.Second
	closeTimeout    = 3 * time.Second
)

// syncer is the one goroutine that talks to a store.
type syncer struct {
	ledger  *Ledger
	store   Store
	flushes chan chan error
	stop    chan struct{}
	done    chan struct{}
	abort   context.CancelFunc

	batch   *Changes // that is being sent
	rest    Changes  // what follows it
	backlog backlog
	more    bool // the store has had more to tell, or has asked for a backlog, in this round
	lacking error
	failure atomic.Pointer[error] // of the last flush
	read    atomic.Bool           // the ledger has been told the stored bans
}

// Use saves to the store in use and closes it, then takes up store, or none if
// that is nil. The new store is sent all that the ledger knows and it lacks, so a
// change of store loses no ban. Use waits up to three seconds for the old store,
// and up to two for the new one's contents.
func (l *Ledger) Use(store Store) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old := l.syncer.Load(); old != nil {
		close(old.stop)
		giveUp := time.AfterFunc(closeTimeout, old.abort)
		<-old.done
		giveUp.Stop()
	}
	l.out.keeping.Store(store != nil)
	l.out.sharing.Store(store != nil && store.Shared())
	if store == nil {
		l.syncer.Store(nil)
		return
	}
	ctx, abort := context.WithCancel(context.Background())
	s := &syncer{
		ledger: l, store: store, abort: abort, flushes: make(chan chan error), stop: make(chan struct{}), done: make(chan struct{}),
		batch: new(Changes), // nothing is sent until it is known what the store lacks
	}
	l.syncer.Store(s)
	go s.run(ctx)
	loading, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	_ = l.Sync(loading) // a failure is logged, and tried again
}

// Close saves to the store and closes it. The ledger goes on from memory.
func (l *Ledger) Close() { l.Use(nil) }

// Shared reports whether other servers use the same store.
func (l *Ledger) Shared() bool { return l.out.sharing.Load() }

// StoreError returns why the store did not take the latest changes, or nil.
func (l *Ledger) StoreError() error {
	if s := l.syncer.Load(); s != nil {
		if err := s.failure.Load(); err != nil {
			return *err
		}
	}
	return nil
}

// Loaded returns an error if the store's bans have not been read, and cannot be
// now. Until they have, the ledger's lists are not the whole truth.
func (l *Ledger) Loaded(ctx context.Context) error {
	s := l.syncer.Load()
	if s == nil || s.read.Load() {
		return nil
	}
	if err := l.Sync(ctx); !s.read.Load() {
		return err
	}
	return nil
}

// Sync returns once the store has all changes made so far, and the ledger has the store's.
func (l *Ledger) Sync(ctx context.Context) error {
	result := make(chan error, 1)
	for s := l.syncer.Load(); s != nil; {
		select {
		case s.flushes <- result:
			select {
			case err := <-result:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		case <-s.done:
			// A reload is changing the store, and holds the lock until the next is in place.
			l.mu.Lock()
			s = l.syncer.Load()
			l.mu.Unlock()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *syncer) run(ctx context.Context) {
	defer close(s.done)
	defer s.abort()
	ticker := time.NewTicker(SyncEvery)
	defer ticker.Stop()
	for last := time.Now(); ; {
		select {
		case <-ticker.C:
			urgent := s.store.Shared() || s.failure.Load() == nil && !s.ledger.out.bans.empty()
			if !urgent && time.Since(last) < lazyEvery {
				continue
			}
			s.report(s.flush(ctx))
		case result := <-s.flushes:
			err := s.flush(ctx)
			s.report(err)
			result <- err
		case <-s.stop:
			if err := errors.Join(s.flush(ctx), s.store.Close()); err != nil {
				s.ledger.logger.Error("the store was closed without the latest changes", "error", err)
			}
			return
		}
		last = time.Now()
	}
}

// flush goes on until the ledger and the store agree. Each round begins with what
// has gathered since the last, so a new ban does not wait behind a long backlog.
func (s *syncer) flush(ctx context.Context) error {
	if err := s.send(ctx); err != nil {
		return err
	}
	for l := s.ledger; ; {
		caughtUp := !s.more
		s.more, s.rest = false, l.out.drain()
		s.rest.Notes = l.notes.find("")
		s.backlog.strike(&s.rest)
		if caughtUp {
			s.rest.Refusals = l.refusals.takeUnsent()
			s.backlog.move(&s.rest, s.store.Shared())
		}
		// In order, each batch rewrites few of a file's pages.
		slices.SortFunc(s.rest.Bans, func(a, b *Ban) int { return a.Prefix.Compare(b.Prefix) })
		s.batch = s.rest.take()
		if err := s.send(ctx); err != nil {
			return err
		}
		if caughtUp && !s.more && len(s.backlog.bans)+len(s.backlog.marks) == 0 {
			s.backlog, s.rest = backlog{}, Changes{} // emptied, they keep their memory
			return s.lacking
		}
	}
}

// send sends the batch in hand, even an empty one, and then the rest.
func (s *syncer) send(ctx context.Context) error {
	for s.batch != nil {
		if err := s.exchange(ctx, s.batch); err != nil {
			return err
		}
		s.ledger.notes.release(s.batch.Notes)
		if s.batch = s.rest.take(); s.batch.Empty() {
			s.batch = nil
		}
	}
	return nil
}

func (s *syncer) exchange(ctx context.Context, out *Changes) error {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	in, err := s.store.Exchange(ctx, out)
	if in == nil {
		return err
	}
	if in.Resend {
		s.backlog = s.ledger.newBacklog()
		s.ledger.refusals.resend()
	}
	s.more, s.lacking = s.more || in.More || in.Resend, in.Lacking
	s.backlog.strike(in)
	s.ledger.apply(in)
	// A file on a full disk is read, although it cannot be written.
	if !in.More && (err == nil || len(in.Bans) > 0) {
		s.read.Store(true)
	}
	return err
}

// report logs an outage when it begins and when it ends.
func (s *syncer) report(err error) {
	switch {
	case err != nil && s.failure.Swap(&err) == nil:
		s.ledger.logger.Error("the store is unavailable; the gate goes on from memory and will catch up", "error", err)
	case err == nil && s.failure.Swap(nil) != nil:
		s.ledger.logger.Info("the store is available again, and has caught up")
	}
}
