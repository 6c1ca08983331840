package site

import (
	"context"
	"sync/atomic"
	"time"
)

// task is work in the background that requests may wait for. It holds nil unless the work is under way.
type task struct{ atomic.Pointer[run] }

type run struct {
	done    chan struct{}
	started time.Time // by the real clock, as timers go by that
}

// start runs work, which must end with c.ctx, unless the cache is closed.
func (c *Cache) start(t *task, work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return
	}
	this := &run{done: make(chan struct{}), started: time.Now()}
	t.Store(this)
	c.tasks.Go(func() {
		work()
		t.CompareAndSwap(this, nil)
		close(this.done)
	})
}

// await waits for t until limit after its start. So work that hangs delays
// the requests of one moment, not every request.
func (t *task) await(ctx context.Context, limit time.Duration) {
	if this := t.Load(); this != nil && time.Since(this.started) < limit {
		select {
		case <-this.done:
		case <-ctx.Done():
		case <-time.After(limit - time.Since(this.started)):
		}
	}
}
