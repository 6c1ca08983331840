package accesslog

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// cursor is a log's place in a merge.
type cursor struct {
	*input
	stream    *stream   // nil until the log's turn comes
	next      *Entry    // likewise
	start, at time.Time // of the first entry, and of the next
}

// compare breaks a tie for the log that began first, as of two rotated files.
func (c *cursor) compare(other *cursor) int {
	return cmp.Or(c.at.Compare(other.at), c.start.Compare(other.start), cmp.Compare(c.path, other.path))
}

// merge interleaves logs by time. A file is opened only when its first request is
// the next one due, so that of any number of rotated files one or two are open.
func (r *reader) merge(ctx context.Context, inputs []*input, each func(*Entry)) error {
	logs, err := r.cursors(ctx, inputs)
	if err != nil {
		return err
	}
	defer func() {
		for _, c := range logs {
			if c.stream != nil {
				c.stream.close()
			}
		}
	}()
	for len(logs) > 0 {
		c := logs[0]
		if c.stream != nil {
			each(c.next)
		} else if c.stream, err = r.open(c.input); err != nil {
			return err
		}
		if c.next, err = c.stream.next(ctx); err != nil {
			return err
		}
		if c.next == nil {
			c.stream.close()
			logs = logs[1:]
			continue
		}
		c.at = c.next.Time
		for i := 1; i < len(logs) && logs[i].compare(c) < 0; i++ {
			logs[i-1], logs[i] = logs[i], c
		}
	}
	return nil
}

// cursors looks at the beginning of each file, which also refuses a wrong one before any work is done.
func (r *reader) cursors(ctx context.Context, inputs []*input) (logs []*cursor, err error) {
	for _, in := range inputs {
		c := &cursor{input: in}
		if in.regular() && len(inputs) > 1 {
			if c.start, err = (&reader{Options: r.Options}).firstTime(ctx, in); err != nil {
				return nil, err
			}
		}
		c.at = c.start
		logs = append(logs, c)
	}
	slices.SortFunc(logs, (*cursor).compare)
	return logs, nil
}

func (r *reader) firstTime(ctx context.Context, in *input) (time.Time, error) {
	s, err := r.open(in)
	if err != nil {
		return time.Time{}, err
	}
	defer s.close()
	first, err := s.next(ctx)
	if first == nil {
		return time.Time{}, err
	}
	return first.Time, nil
}
