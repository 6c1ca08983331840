package accesslog

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"
)

// Options are the optional parts of a Read.
type Options struct {
	// Format is that of every line. Without it, only the known formats are read.
	Format *Format
	// Stdin is what the path "-" stands for.
	Stdin io.Reader
	// Progress is told the bytes read so far, before decompression. The total is
	// zero if a pipe is among the logs.
	Progress func(done, total int64)
}

const (
	parseAhead         = 64 // entries that may wait for the caller
	entriesPerProgress = 512
)

// reader is the state of one Read. Only bytesRead is safe for concurrent use.
type reader struct {
	Options
	summary
	bytesRead atomic.Int64
}

// Read calls each for every request in one or more logs, which it merges by time. Both
// each and opts.Progress run on the caller's goroutine, while another parses ahead.
// Cancelling does not wait for that one, since nothing can interrupt its read of
// a silent pipe; it ends when that read does.
//
// Time can still go backwards: where logs were concatenated, and for a request
// that was logged too long after it began for the reorder window to reach.
//
// It is an error if a log has lines and none can be read, or if the logs hold no
// request or no User-Agent. Some entries may have been delivered by then.
func Read(ctx context.Context, paths []string, opts Options, each func(*Entry)) (Stats, error) {
	r := &reader{Options: opts}
	logs, total, err := r.resolve(paths)
	if err != nil {
		return Stats{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	entries := make(chan *Entry, parseAhead)
	go func() {
		defer close(entries)
		w := window{release: func(e *Entry) {
			select {
			case entries <- e:
			case <-ctx.Done():
			}
		}}
		if err = r.merge(ctx, logs, w.add); err == nil {
			w.flush()
		}
	}()
	for n := 1; ctx.Err() == nil; n++ {
		select {
		case <-ctx.Done():
		case e, more := <-entries:
			if done := r.bytesRead.Load(); r.Progress != nil && (!more || n%entriesPerProgress == 0) {
				r.Progress(min(done, cmp.Or(total, done)), total) // a live log grows while it is read
			}
			if !more {
				return r.Stats, cmp.Or(err, r.check(logs))
			}
			each(e)
		}
	}
	return Stats{}, ctx.Err()
}
