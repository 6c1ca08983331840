package accesslog

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"
)

// cursor is a log's place in a merge.
type cursor struct {
	path      string
	pull      func() (*Entry, bool)
	err       error     // once pull has ended
	next      *Entry    // nil until the log's turn comes
	start, at time.Time // of the first entry, and of the next
}

// compare breaks a tie for the log that began first, as of two rotated files.
func (c *cursor) compare(other *cursor) int {
	return cmp.Or(c.at.Compare(other.at), c.start.Compare(other.start), cmp.Compare(c.path, other.path))
}

// merge interleaves logs by time. A file is opened only when its first request is
// the next one due, so that of any number of rotated files one or two are open.
func (r *reader) merge(ctx context.Context, logs []*logFile, each func(*Entry)) error {
	var queue []*cursor
	for _, f := range logs {
		c := &cursor{path: f.path}
		// A look at the file's beginning also refuses a wrong one before any work is done.
		if !f.isPipe() && len(logs) > 1 {
			err := (&reader{Options: r.Options}).read(ctx, f, func(first *Entry) bool {
				c.start, c.at = first.Time, first.Time
				return false
			})
			if err != nil {
				return err
			}
		}
		pull, stop := iter.Pull(func(yield func(*Entry) bool) { c.err = r.read(ctx, f, yield) })
		defer stop()
		c.pull = pull
		queue = append(queue, c)
	}
	slices.SortFunc(queue, (*cursor).compare)
	for len(queue) > 0 {
		c := queue[0]
		if c.next != nil {
			each(c.next)
		}
		if c.next, _ = c.pull(); c.err != nil {
			return c.err
		}
		if c.next == nil {
			queue = queue[1:]
			continue
		}
		c.at = c.next.Time
		for i := 1; i < len(queue) && queue[i].compare(c) < 0; i++ {
			queue[i-1], queue[i] = queue[i], c
		}
	}
	return nil
}
