package accesslog

import (
	"cmp"
	"context"
	"io"
	"time"
)

// Options are the optional parts of a Read.
type Options struct {
	// Format is that of every line. Without it, only the known formats are read.
	Format *Format
	// Stdin is what the path "-" stands for.
	Stdin io.Reader
	// Progress is told now and then how many requests have been delivered, and the time of the last.
	Progress func(requests int, reached time.Time)
}

const (
	parseAhead         = 64 // entries that may wait for the caller
	entriesPerProgress = 10_000
)

// reader is the state of one Read.
type reader struct {
	Options
	summary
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
	logs, err := r.resolve(paths)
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
			if !more {
				return r.Stats, cmp.Or(err, r.check(logs))
			}
			if r.Progress != nil && n%entriesPerProgress == 0 {
				r.Progress(n, e.Time)
			}
			each(e)
		}
	}
	return Stats{}, ctx.Err()
}
