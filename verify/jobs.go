package verify

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

const maxWaiters = 2048

// jobs owns every goroutine of a Verifier, and counts the callers that wait for them.
type jobs struct {
	timeout time.Duration
	waiters atomic.Int32

	mu      sync.Mutex // orders start before close
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// job is a look-up or a download. Its patience ends when it does, or when it has run for
// the timeout, so a job that hangs holds callers up once and not one after another.
type job struct{ patience context.Context }

// awaitable returns nil for a job that is overdue. One that has ended has left news to look at.
func (j *job) awaitable() *job {
	if j == nil || errors.Is(j.patience.Err(), context.DeadlineExceeded) {
		return nil
	}
	return j
}

// start runs work until it returns or the Verifier closes. After that it returns nil.
func (j *jobs) start(work func(context.Context)) *job {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.ctx.Err() != nil {
		return nil
	}
	patience, release := context.WithTimeout(j.ctx, j.timeout)
	j.running.Go(func() {
		defer release()
		work(j.ctx)
	})
	return &job{patience}
}

// await calls look, which must not block, and again after each job that it returns, until ctx ends
// or the timeout has passed. Where look returns nil at once, it neither allocates nor reads the clock.
func (j *jobs) await(ctx context.Context, look func() *job) {
	next := look()
	if next == nil {
		return
	}
	defer j.waiters.Add(-1)
	if j.waiters.Add(1) > maxWaiters {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	for ; next != nil && ctx.Err() == nil && j.ctx.Err() == nil; next = look() {
		select {
		case <-next.patience.Done():
		case <-ctx.Done():
		}
	}
}

func (j *jobs) close() {
	j.mu.Lock()
	j.cancel()
	j.mu.Unlock()
	j.running.Wait()
}
